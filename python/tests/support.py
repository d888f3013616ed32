"""What the tests share. scripts/test-python.sh runs them."""

import os
import subprocess
import tempfile
import unittest
import warnings
from pathlib import Path
from unittest import mock

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
MPIRUN = os.environ.get("MPIRUN", "mpirun")
EXACT = {"tol": 1e-13, "precision": 64}


def rows(count=200, features=5, classes=2, seed=0):
    """Columns of unlike sizes, which rescaling would give another penalty."""
    draws = np.random.default_rng(seed)
    x = draws.normal(size=(count, features))
    y = (x @ draws.normal(size=(features, classes)) + draws.gumbel(size=(count, classes))).argmax(axis=1)
    return x * np.geomspace(0.02, 50, features) + 1, y


def program(*arguments, text=True):
    return subprocess.run([os.environ["LOCALSGD"], *map(str, arguments)], check=True, capture_output=True, text=text).stdout


class Case(unittest.TestCase):
    """Works in an empty directory, takes warnings for errors, and fails if anything is left behind."""

    def setUp(self):
        home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.files, self.temp, self.cwd = (home / name for name in ("files", "temp", "work dir"))
        for directory in (self.files, self.temp, self.cwd):
            directory.mkdir()
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.cwd)
        self.enterContext(mock.patch.object(tempfile, "tempdir", str(self.temp)))
        self.enterContext(mock.patch.dict(os.environ, TMPDIR=str(self.temp), OMPI_MCA_orte_tmpdir_base=str(self.files)))
        self.enterContext(warnings.catch_warnings())
        warnings.simplefilter("error", UserWarning)
        warnings.filterwarnings("error", module="localsgd")

    def left_behind(self):
        return [*self.temp.iterdir(), *self.cwd.iterdir()]

    def tearDown(self):
        self.assertEqual(self.left_behind(), [])

    def near(self, got, want, tolerance=1e-5):
        self.assertEqual(np.shape(got), np.shape(want))
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance, equal_nan=False)
