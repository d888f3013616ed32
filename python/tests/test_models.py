"""What is done with a fitted model: explaining, exporting, loading and continuing it."""

import io
import pickle
import sys
import types
import warnings
from unittest import mock

import numpy as np
import pandas as pd
import scipy.sparse
import scipy.stats
from sklearn.linear_model import LinearRegression, QuantileRegressor, Ridge
from sklearn.svm import SVC
from support import EXACT, Case, program, rows

import localsgd
from localsgd import LocalSGDClassifier, LocalSGDRegressor


def loans(count=300, seed=0, towns=("Oslo", "Rio", "Lima")):
    draws = np.random.default_rng(seed)
    x = pd.DataFrame({"debt": draws.normal(size=count), "town": draws.choice(towns, count), "=age": draws.uniform(2, 7, count)})
    return x, x["debt"] - x["=age"] / 4 + (x["town"] == "Rio") + draws.normal(size=count) + 1


X, Y = loans()
LATE = np.where(Y > 0, "late", "paid")


class Explaining(Case):
    def test_effects_are_measured_from_the_mean_row(self):
        model, encoded = LocalSGDRegressor(**EXACT).fit(X, Y), pd.get_dummies(X).astype(float)
        terms = (encoded - encoded.mean()) * Ridge().fit(encoded, Y).coef_
        got = model.explain(X[::-1])
        self.assertEqual((list(got), list(got.index)), (list(X), list(X.index[::-1])))
        self.near(got[::-1], np.column_stack([terms["debt"], terms.filter(like="town").sum(axis=1), terms["=age"]]))

    def test_reasons_are_those_of_the_command(self):
        model = LocalSGDClassifier().fit(X, np.digitize(Y, [0, 1]))
        model.save(self.files / "model.npz")
        X.to_csv(self.files / "new.csv", index=False)
        want = pd.read_csv(
            io.StringIO(program("predict", self.files / "model.npz", self.files / "new.csv", "--reasons", 2).replace("'", ""))
        )
        for x in (X, self.files / "new.csv"):
            pd.testing.assert_frame_equal(model.explain(x, reasons=2), want.drop(columns="prediction"), check_dtype=False)

    def test_arrays(self):
        x, y = rows()
        x[x < 1] = 0
        model = LocalSGDClassifier().fit(x, y)
        effects = (x - x.mean(axis=0)) * model.coef_[0]
        self.near(model.explain(x), effects)
        self.assertEqual(list(model.explain(scipy.sparse.csr_matrix(x), 1)["reason_1"]), [f"x{k}" for k in np.abs(effects).argmax(axis=1)])

    def test_the_table_of_standard_errors(self):
        want = scipy.stats.linregress(X["=age"], Y)
        for x, name in [(X[["=age"]], "=age"), (X[["=age"]].to_numpy(), "x0")]:
            got = pickle.loads(pickle.dumps(LocalSGDRegressor(std_errors=True).fit(x, Y))).coefficients_.set_index("feature")
            self.near(got.loc[name, ["coef", "std_error", "p"]], [want.slope, want.stderr, want.pvalue], 1e-7)
        model = LocalSGDClassifier(std_errors=True, l2=0).fit(X, np.array(["a", "b", "c"])[np.digitize(Y, [0, 1])])
        self.assertEqual(set(model.coefficients_["class"]), {"b", "c"})
        with self.assertRaisesRegex(AttributeError, "std_errors=True"):
            _ = model.set_params(std_errors=False, l2=1).fit(X, LATE).coefficients_

    def test_standard_errors_warn_only_of_a_penalty_that_was_given(self):
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            model = LocalSGDRegressor(std_errors=True, smooth="all").fit(X[["=age"]], Y + np.cos(X["=age"].rank(pct=True) * 6) * 5)
        self.assertGreater(len(model.coef_), 1)
        with self.assertWarnsRegex(UserWarning, "shrinks the coefficients"):
            self.near(LocalSGDRegressor(std_errors=True, l2="1/rows").fit(X[["=age"]], Y).l2_, 1 / len(Y))


class Files(Case):
    def test_onnx_is_the_commands_with_the_users_labels(self):
        model = LocalSGDClassifier().fit(X, LATE)
        model.save(self.files / "model.npz")
        graph = model.to_onnx(self.files / "model.onnx")
        self.assertEqual(
            {graph, (self.files / "model.onnx").read_bytes()}, {program("export", self.files / "model.npz", "--format=onnx", text=False)}
        )
        self.assertIn(b'["late","paid"]', graph)
        with self.assertRaisesRegex(ValueError, "town"):
            model.set_params(text="town").fit(X, LATE).to_onnx()

    def test_load(self):
        for model in (LocalSGDClassifier(l2=0.1).fit(X, LATE), LocalSGDRegressor(loss="tweedie", tweedie_power=1.2).fit(X, Y**2)):
            model.save(self.files / "model.npz")
            again = localsgd.load(self.files / "model.npz")
            self.assertEqual((type(again), again.l2, list(again.feature_names_in_)), (type(model), model.l2_, list(X)))
            np.testing.assert_array_equal(again.predict(X), model.predict(X))
        X.assign(late=LATE).to_csv(self.files / "loans.csv", index=False)
        program("train", self.files / "loans.csv", "--label=late", "--std-errors", "--out", self.files / "run")
        run = localsgd.load(self.files / "run")
        self.assertEqual((list(run.classes_), run.summary_["status"], len(run.coefficients_)), (["late", "paid"], "completed", 5))
        self.assertEqual(list(run.predict(X)), program("predict", self.files / "run/model.npz", self.files / "loans.csv").split())
        np.savez(self.files / "other.npz", X=[1])
        for name in ("loans.csv", "other.npz"):
            with self.assertRaisesRegex(ValueError, "not a localsgd model"):
                localsgd.load(self.files / name)


class Updating(Case):
    def test_an_anchor_pulls_towards_yesterdays_weights(self):
        yesterday, (x, y) = LocalSGDRegressor(**EXACT).fit(X, Y), loans(100, 1, ("Rio", "Bergen"))
        today = LocalSGDRegressor(l2=0, anchor=0.5, **EXACT).fit(x.iloc[:, ::-1], y, init=yesterday)
        self.assertEqual(set(today.coef_names_) - set(yesterday.coef_names_), {"town=Bergen"})
        encoded = pd.get_dummies(x, prefix_sep="=").reindex(columns=today.coef_names_, fill_value=0).astype(float)
        before = pd.Series(yesterday.coef_, yesterday.coef_names_).reindex(today.coef_names_, fill_value=0)
        self.near(today.coef_, before + Ridge(alpha=0.5 * len(x)).fit(encoded, y - encoded @ before).coef_)
        weights = np.arange(len(x)) % 3 + 1
        yesterday.set_params(l2=0, anchor=0.5).fit(x, y, weights, init=yesterday)
        self.near(yesterday.coef_, before + Ridge(alpha=0.5 * weights.sum()).fit(encoded, y - encoded @ before, weights).coef_)
        self.assertEqual(list(yesterday.explain(x)), list(X))

    def test_classes_are_kept_from_any_earlier_model(self):
        grades = np.array(["a", "b", "c"])[np.digitize(Y, [0, 1])]
        X.assign(grade=grades).to_csv(path := self.files / "loans.csv", index=False)
        program("train", path, "--label=grade", "--l2=0.01", "--scale=none", "--out", self.files / "run")
        first, later = LocalSGDClassifier(l2=0.01).fit(X, grades), grades != "a"
        for init in (first, self.files / "run"):
            for data in ((X[later], grades[later]), (path, "grade")):
                model = LocalSGDClassifier(l2=0, anchor=1e3).fit(*data, init=init)
                self.assertEqual(list(model.classes_), ["a", "b", "c"])
                self.near(model.coef_, first.coef_, 0.02)
        for pattern, data in [
            ("has the class 'z'", (X, np.where(later, grades, "z"))),
            ('lacks the column.* "debt"', (X.iloc[:, 1:], grades)),
        ]:
            with self.assertRaisesRegex(ValueError, pattern):
                first.fit(*data, init=first)
        self.assertEqual(len(first.predict(X)), len(X))


class Parameters(Case):
    def test_limits(self):
        numbers = X[["debt", "=age"]]
        want = LinearRegression(positive=True).fit(numbers, Y).coef_
        self.assertEqual(want[1], 0)
        for x, limits in [
            (numbers, {"monotone": {"=age": "up"}}), (numbers.to_numpy(), {"monotone": {1: 1}}), (numbers, {"bounds": {"all": (0, None)}}),
            (numbers.astype(pd.SparseDtype(float, 0)), {"bounds": {"=age": (0, np.inf)}}),
        ]:
            self.near(LocalSGDRegressor(l2=1e-6, tol=1e-10, precision=64, **limits).fit(x, Y).coef_, want, 1e-4)
        with self.assertRaisesRegex(ValueError, "give a dict"):
            LocalSGDRegressor(monotone=["debt"]).fit(X, Y)

    def test_curves(self):
        y = np.sin(2 * X["=age"]) + Y / 20
        for x, smooth in [(X, "all"), (X, ["=age"]), (X[["=age"]].to_numpy(), "all")]:
            self.assertGreater(LocalSGDRegressor(smooth=smooth).fit(x, y).score(x, y), 0.97)
        rising = LocalSGDRegressor(smooth="=age", monotone={"=age": "up"}).fit(X, y + X["=age"]).explain(X.sort_values("=age"))["=age"]
        self.assertGreaterEqual(rising.diff().min(), -1e-9)

    def test_a_cross_with_a_number_is_a_slope_for_each_category(self):
        y = X["debt"] * (X["town"] == "Rio")
        model = LocalSGDRegressor(cross=[("town", "debt")], l2=1e-6).fit(X, y)
        self.near(model.predict(X), y, 0.01)
        self.assertEqual(model.explain(X).columns[-1], "town:debt")

    def test_quantile_and_hinge(self):
        numbers = X[["debt", "=age"]].to_numpy()
        ours = LocalSGDRegressor(loss="quantile", quantile=0.8, l2=1e-6).fit(numbers, Y)
        self.near(ours.coef_, QuantileRegressor(quantile=0.8, alpha=0, solver="highs").fit(numbers, Y).coef_, 0.02)
        ours = LocalSGDClassifier(loss="hinge", tol=1e-5).fit(numbers, LATE)
        self.near(ours.coef_, SVC(kernel="linear", tol=1e-6).fit(numbers, LATE).coef_, 0.02)
        self.assertFalse(hasattr(ours, "predict_proba"))

    def test_an_array_becomes_a_table_where_a_parameter_needs_one(self):
        model = LocalSGDRegressor(log=[2], **EXACT).fit(X.to_numpy(), Y)
        self.assertEqual(model.coef_names_[-1], "log(x2)")
        self.near(model.predict(X.to_numpy()), LocalSGDRegressor(log="=age", **EXACT).fit(X, Y).predict(X))

    def test_a_notebook_gets_a_bar(self):
        shown = []

        def update(data, raw):
            shown.append(data["text/html"])
            if endless and "</progress> round" in shown[-1]:
                raise KeyboardInterrupt

        display = mock.Mock(return_value=types.SimpleNamespace(update=update))
        shell = types.SimpleNamespace(get_ipython=lambda: types.SimpleNamespace(kernel=None))
        self.enterContext(mock.patch.dict(sys.modules, {"IPython": shell, "IPython.display": types.SimpleNamespace(display=display)}))
        endless = False
        LocalSGDRegressor(verbose=True).fit(X.rename(columns={"town": "<b>"}), Y)
        self.assertRegex(shown[-1], r'(?s)^<progress value="1.0"></progress> objective .*&lt;b&gt;')
        endless = True
        with self.assertRaises(KeyboardInterrupt):
            LocalSGDRegressor(verbose=True, flags={"steps": 1e12, "schedule": 1000}).fit(X, Y)
        self.assertEqual((display.call_count, "</progress> stopped" in shown[-1]), (2, True))
