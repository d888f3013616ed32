"""What scripts/test-wheel.sh runs in the environment that has the wheel."""

import shutil
import sys
import unittest
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

import localsgd

X = pd.DataFrame({"size": np.arange(60) % 7, "town": ["Oslo", "Rio", "Lima"] * 20})
Y = X["size"] + 2 * (X["town"] == "Rio")
CHECK = unittest.TestCase()


def agrees(**parameters):
    model, encoded = localsgd.LocalSGDRegressor(tol=1e-12, precision=64, **parameters).fit(X, Y), pd.get_dummies(X)
    np.testing.assert_allclose(model.predict(X), Ridge().fit(encoded, Y).predict(encoded), atol=1e-4)
    return model.summary_


CHECK.assertTrue(Path(localsgd.__file__).is_relative_to(sys.prefix))
if sys.argv[1] == "alone":
    CHECK.assertEqual((shutil.which("localsgd"), shutil.which("mpirun")), (None, None))
    provenance = agrees()["provenance"]
    CHECK.assertEqual((provenance["mpi"], provenance["blas"].split()[0]), ("none", "OpenBLAS"))
    # A program that needs any library names the loader that is to find it.
    CHECK.assertNotIn(b"/ld-linux", (Path(localsgd.__file__).parent / "bin/localsgd").read_bytes()[:4096])
    with CHECK.assertRaisesRegex(FileNotFoundError, "built with this machine's MPI.*make install"):
        agrees(ranks=2)
else:
    CHECK.assertEqual((agrees(ranks=2)["ranks"], agrees()["provenance"]["mpi"]), (2, "none"))
