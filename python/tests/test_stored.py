"""Pickles, and the package's version."""

import io
import pickle
import tomllib

import numpy as np
import pandas as pd
from support import ROOT, Case, program, rows

from localsgd import LocalSGDClassifier, LocalSGDRegressor

NEW = pd.DataFrame({"town": ["NA", "Oslo", "Rio"], "age": [30, None, 50]})


class OnlyTheEstimator(pickle.Unpickler):
    def find_class(self, module, name):
        assert module == "localsgd", f"the pickle depends on {module}.{name}"
        return super().find_class(module, name)


class Stored(Case):
    def test_a_pickle_of_format_1_opens(self):
        model = pickle.loads((ROOT / "python/tests/testdata/v1/classifier.pickle").read_bytes())
        self.assertEqual((list(model.classes_), list(model.feature_names_in_), model.get_params()["l2"]),
                         (["no", "yes"], ["town", "age"], 0.1))
        with self.assertWarnsRegex(UserWarning, "1 cell.* a category that the training data lacks"):
            self.near(model.predict_proba(NEW)[:, 1], [0.606875, 0.523097, 0.643342])
        with self.assertRaisesRegex(ValueError, "no mean row"):
            model.explain(NEW)

    def test_a_pickle_holds_only_plain_values(self):
        x, y = rows(classes=3)
        frame = pd.DataFrame(x, columns=list("abcde"))
        for model in (LocalSGDClassifier().fit(frame, np.array(["p", "qq", "r"])[y]), LocalSGDRegressor(l2=np.float64(0.1)).fit(frame, y)):
            again = OnlyTheEstimator(io.BytesIO(pickle.dumps(model))).load()
            np.testing.assert_array_equal(again.predict(frame), model.predict(frame), strict=True)
            self.assertEqual((again.gap_bound_, again.get_params()), (model.gap_bound_, model.get_params()))

    def test_a_later_format_is_refused(self):
        with self.assertRaisesRegex(ValueError, "newer localsgd"):
            LocalSGDClassifier().__setstate__({"format": 2})

    def test_the_version_is_the_programs(self):
        self.assertIn(tomllib.loads((ROOT / "python/pyproject.toml").read_text())["project"]["version"], program("version").splitlines()[0])
