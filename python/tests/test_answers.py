"""Models against scikit-learn's, from every kind of array and from files."""

import datetime
import enum
import warnings

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.datasets import dump_svmlight_file, load_breast_cancer
from sklearn.linear_model import ElasticNet, GammaRegressor, LogisticRegression, PoissonRegressor, Ridge, TweedieRegressor
from sklearn.metrics import log_loss
from support import EXACT, Case, program, rows

from localsgd import LocalSGDClassifier, LocalSGDRegressor


def reference(x, y, weights=None, **parameters):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it runs until rounding stops it
        return LogisticRegression(solver="newton-cg", tol=1e-10, max_iter=200, **parameters).fit(x, y, weights)


class Answers(Case):
    def same(self, ours, theirs, x):
        self.near(ours.coef_, theirs.coef_)
        self.near(ours.intercept_, theirs.intercept_)
        for method in ("decision_function", "predict_proba", "predict"):
            if hasattr(theirs, method):
                self.near(getattr(ours, method)(x), getattr(theirs, method)(x))

    def test_the_default_is_logistic_regression_within_the_bound(self):
        x, y = load_breast_cancer(return_X_y=True)  # whose columns differ 200,000-fold
        ours = LocalSGDClassifier().fit(x, y)
        objectives = [log_loss(y, model.predict_proba(x)) + np.square(model.coef_).sum() / 2 / len(y) for model in (ours, reference(x, y))]
        self.assertTrue(-1e-7 <= objectives[0] / objectives[1] - 1 <= ours.gap_bound_ + 1e-7 <= 1.001e-4, (objectives, ours.gap_bound_))
        self.assertEqual(ours.l2_, 1 / len(y))

    def test_classes_and_weights(self):
        weights = np.random.default_rng(1).uniform(0, 9, 200)
        for classes, given, parameters in [
            (2, weights, {}), (3, weights, {}), (3, None, {"class_weight": "balanced"}), (3, weights, {"class_weight": {1: 4}}),
            (2, None, {"fit_intercept": False}),
        ]:
            with self.subTest(classes=classes, **parameters):
                x, y = rows(classes=classes)
                self.same(LocalSGDClassifier(**EXACT, **parameters).fit(x, y, given), reference(x, y, given, **parameters), x)

    def test_regressions(self):
        x, _ = rows()
        x, draws = x / x.std(axis=0).clip(1), np.random.default_rng(2)
        y, weights = draws.gamma(2, np.exp(x[:, 3] / 2)), draws.uniform(0, 9, 200)
        glm = {"alpha": 0.1, "solver": "newton-cholesky", "tol": 1e-10}
        for parameters, theirs in [
            ({}, Ridge()),
            ({"l1": 0.05, "l2": 0.05}, ElasticNet(alpha=0.1, tol=1e-12)),
            ({"loss": "poisson", "l2": 0.1}, PoissonRegressor(**glm)),
            ({"loss": "gamma", "l2": 0.1}, GammaRegressor(**glm)),
            ({"loss": "tweedie", "tweedie_power": 1.3, "l2": 0.1}, TweedieRegressor(power=1.3, **glm)),
        ]:
            with self.subTest(**parameters):
                self.same(ours := LocalSGDRegressor(**EXACT, **parameters).fit(x, y, weights), theirs.fit(x, y, weights), x)
                self.near(ours.score(x, y), theirs.score(x, y))

    def test_fractions_are_predicted_as_fractions(self):
        x, y = rows()
        self.near(LocalSGDRegressor(loss="logistic", **EXACT).fit(x, y).predict(x), reference(x, y).predict_proba(x)[:, 1])
        shares = np.random.default_rng(3).uniform(size=200)
        theirs = reference(np.vstack([x, x]), [1] * 200 + [0] * 200, np.r_[shares, 1 - shares])
        self.near(LocalSGDRegressor(loss="logistic", **EXACT).fit(x, shares).predict(x), theirs.predict_proba(x)[:, 1])
        with self.assertRaisesRegex(ValueError, "two classes"):
            LocalSGDRegressor(loss="logistic").fit(x, (y + 1) / 4)

    def test_every_kind_of_array_gives_one_model(self):
        x, y = rows()
        x = np.column_stack([np.abs(x).round(), np.zeros(200)])  # a sparse matrix must keep its empty last column
        theirs = reference(x, y)
        for name, given in {
            "bytes": x.astype(np.uint8), "big-endian": x.astype(">f4"), "long": x.astype(np.longdouble), "Fortran": np.asfortranarray(x),
            "strided": np.repeat(x, 2, axis=1)[:, ::2], "list": x.tolist(), "objects": x.astype(object),
            "frame": pd.DataFrame(x[:, :-1]).assign(z=0),
            "csr": scipy.sparse.csr_matrix(x), "csc": scipy.sparse.csc_array(x), "coo": scipy.sparse.coo_matrix(x.astype(int)),
        }.items():
            with self.subTest(name):
                ours = LocalSGDClassifier(**EXACT).fit(given, y)
                self.near(ours.coef_, theirs.coef_)
                self.near(ours.predict_proba(given), theirs.predict_proba(x))

    def test_nan_counts_as_its_columns_mean(self):
        x, y = rows(classes=3)
        gaps = np.random.default_rng(4).uniform(size=x.shape) < 0.1
        holed = np.where(gaps, np.nan, x)
        filled = np.where(gaps, np.nanmean(holed, axis=0), x)
        for given in (holed, np.ma.array(x, mask=gaps), scipy.sparse.csr_matrix(holed)):
            scores = LocalSGDClassifier(**EXACT).fit(given, y).decision_function(given)
            self.near(scores, reference(filled, y).decision_function(filled), 1e-4)

    def test_labels_of_any_type_come_back(self):
        x, y = rows(classes=3)
        want = reference(x, y).predict(x)
        colour = enum.Enum("colour", "red green blue")
        for labels in [
            np.array(["007", "7", "NA"]), np.array(["", "a", "A"], object), np.array([2**62, 2**62 + 1, -5]),
            np.array([1, "a", 2.5], object), np.array(list(colour)),
            np.array([datetime.date(2024, 1, day) for day in (3, 2, 1)]), np.array(["2024", "2021", "2022"], "M8[ns]"),
            pd.array([5, 3, 4], "Int64"), pd.Categorical(["c", "b", "a"], ["z", "c", "a", "b"]),
        ]:
            with self.subTest(labels=labels):
                self.assertEqual(list(LocalSGDClassifier(**EXACT).fit(x, labels[y]).predict(x)), list(labels[want]))
        self.assertEqual(LocalSGDClassifier().fit(x, pd.Series(y == 1, dtype="boolean")).predict(x).dtype, bool)

    def test_a_path_gives_the_model_of_its_rows(self):
        for classes in (2, 3):
            x, y = rows(classes=classes)
            dump_svmlight_file(x, 10 * y, str(path := self.files / "-rows.svm"))
            ours = LocalSGDClassifier(**EXACT).fit(path)
            self.same(ours, reference(x, 10 * y), x)
            self.near(ours.predict_proba(str(path)), ours.predict_proba(x))

        frame = pd.DataFrame(x, columns=list("abcde")).assign(kind=np.array(["p", "q", "r"])[y], w=np.arange(200) % 4)
        frame.to_csv(path := self.files / "rows.csv", index=False)
        ours = LocalSGDClassifier(**EXACT).fit(path, "kind", "w")
        self.assertEqual((list(ours.classes_), list(ours.feature_names_in_)), (["p", "q", "r"], list("abcde")))
        for given in (path, frame.iloc[:, ::-1]):
            self.near(ours.decision_function(given), reference(x, y, frame.w).decision_function(x))

    def test_a_saved_model_predicts_the_labels(self):
        x, y = rows(classes=3)
        frame = pd.DataFrame(x, columns=list("abcde"))
        frame.iloc[:, ::-1].to_csv(path := self.files / "new.csv", index=False)
        for labels in (np.array(["007", "NA", "yes"]), np.array([-1, 4, 9])):
            model = LocalSGDClassifier().fit(frame, labels[y])
            model.save(self.files / "model.npz")
            self.assertEqual(program("predict", self.files / "model.npz", path).split(), list(map(str, model.predict(frame))))

    def test_the_program_may_choose_the_penalty_or_the_method(self):
        x, y = rows()
        chosen = LocalSGDClassifier(l2=[0, 5], folds=3).fit(x, y)
        self.assertEqual((chosen.l2_, chosen.summary_["cross_validation"]["folds"]), (0, 3))
        self.assertIsNone(chosen.gap_bound_)
        self.assertEqual(LocalSGDClassifier(scale="auto", flags={"epochs": 20}).fit(x, y).summary_["method"], "sgd")
        self.assertFalse(hasattr(LocalSGDClassifier(loss="squared-hinge"), "predict_proba"))
