"""DataFrames, against an encoding that pandas makes."""

import datetime
import decimal

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import PoissonRegressor, Ridge
from support import EXACT, Case

from localsgd import LocalSGDClassifier, LocalSGDRegressor

COUNT = 120
DRAWS = np.random.default_rng(0)
Y = DRAWS.normal(size=COUNT)


def column(values, dtype=None):
    return pd.Series(values, dtype=dtype).take(DRAWS.permutation(COUNT) % len(values)).reset_index(drop=True)


CATEGORIES = {
    "words": column(["NA", "null", "None", "?", 'a, "b"', "# c", "Ünï", "two\nlines", None]),
    "codes": column(["007", "070", "012"]),
    "mixed": column(["NA", "x", "y", 1]),
    "strings": column(["x", "y", None], "string"),
    "numbers": column([10, 20, 2**60, 2**60 + 1], "category"),
    "floats": column([0.5, 1.0, np.nan], "category"),
    "truths": column([True, False], "category"),
    "unused": column(["p", "q", None], pd.CategoricalDtype(["z", "q", "p"])),
    "bins": pd.cut(column([1, 5, 9]), [0, 3, 6, 10]),
}
DAY = pd.Timedelta(days=1)
TIMES = column(["1970-01-02 06:00", "1970-02-01 00:00", "1969-12-01 12:00", None], "datetime64[ns]")
DAYS = (TIMES - pd.Timestamp(0)) / DAY
QUANTITIES = {
    "float32": column([0.25, 3, np.nan], "float32"),
    "uint8": column([1, 200], "uint8"),
    "uint64": column([1, 7], "uint64"),
    "bool": column([True, False, False]),
    "Int64": column([-3, 8, None], "Int64"),
    "Float64": column([1.234, 5.678, None], "Float64"),
    "boolean": column([True, False, None], "boolean"),
    "objects": column([1.234, 2, None], object),
    "decimals": column([decimal.Decimal("1.250"), decimal.Decimal("7.125"), None]),
    "sparse": column([0, 0, 4.0]).astype(pd.SparseDtype(float, 0)),
}
DATES = {
    "times": (TIMES, DAYS),
    "zoned": (TIMES.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"), DAYS),
    "dates": (TIMES.dt.date, np.floor(DAYS)),
    "periods": (TIMES.dt.to_period("D"), np.floor(DAYS)),
    "durations": (TIMES - pd.Timestamp(0), DAYS),
}
FRAME = pd.DataFrame(CATEGORIES | QUANTITIES | {name: given for name, (given, _) in DATES.items()})


def encoded():
    quantities = [*QUANTITIES.values(), *(days for _, days in DATES.values())]
    numbers = [np.array([np.nan if pd.isna(cell) else float(cell) for cell in cells]) for cells in quantities]
    indicators = [pd.get_dummies(cells.astype("category").cat.remove_unused_categories()).to_numpy(float) for cells in CATEGORIES.values()]
    return np.column_stack([*indicators, *(np.where(np.isnan(cells), np.nanmean(cells), cells) for cells in numbers)])


class Frames(Case):
    def test_every_dtype_is_read_as_what_it_is(self):
        ours, x = LocalSGDRegressor(mark_missing=False, missing="", numeric=list(DATES), **EXACT).fit(FRAME, Y), encoded()
        want = Ridge().fit(x, Y).predict(x)
        self.assertEqual((len(ours.coef_), len(ours.coef_names_), ours.n_features_in_), (x.shape[1], x.shape[1], FRAME.shape[1]))
        self.assertLessEqual({"words=NA", "codes=007", "numbers=10", "zoned"}, set(ours.coef_names_))
        self.near(ours.predict(FRAME), want)
        self.near(ours.predict(FRAME.iloc[::-1, ::-1].assign(extra=[[1]] * COUNT)), want[::-1])
        # A service builds its rows from plain values, and pandas then guesses other dtypes.
        for row in range(6):
            self.near(ours.predict(pd.DataFrame([{name: cells[row] for name, cells in FRAME.items()}])), want[row : row + 1])

    def test_dates_codes_and_missing_cells_are_read_as_the_command_reads_them(self):
        hours = np.arange(480)
        frame = pd.DataFrame({"when": pd.Timestamp("2025-03-03") + hours * DAY / 24, "ad_id": hours * 7 % 5,
            "x": np.where(hours % 7, 1, np.nan)})
        y = (hours % 24 == 9) + 2.0 * (frame.ad_id == 2) + 3 * frame.x.isna()
        ours = LocalSGDRegressor(l2="auto", scale="auto", time="when").fit(frame[:400], y[:400])
        self.assertLessEqual({"hour(when)=9", "weekday(when)=Monday", "ad_id=2", "x (missing)"}, set(ours.coef_names_))
        self.near(ours.predict(frame[400:]), y[400:], 0.01)

    def test_pages_and_rows_without_values(self):
        count = 20_001
        frame = pd.DataFrame({"n": pd.array(np.arange(count) % 7, "Int32"), "s": np.array(["a", "b", "c"], object)[np.arange(count) % 3]})
        y = (frame.n + (frame.s == "b")).to_numpy(float)
        frame.iloc[[0, 8192, count - 2, count - 1]] = None
        got, whole = LocalSGDRegressor().fit(frame, y).predict(frame), frame.n.notna().to_numpy()
        self.near(got[whole], y[whole], 0.01)
        self.assertEqual(len(set(got[~whole])), 1)

    def test_any_name_finds_its_own_column(self):
        names = ["# of rooms", 3, "1", "", "label", "(label)", "a,b", "a:b", "A_B", "ab", ("x", 1), "+2", " pad ", "--l2"]
        frame = pd.DataFrame(DRAWS.integers(3, size=(COUNT, len(names))), columns=pd.Index(names, tupleize_cols=False))
        ours = LocalSGDRegressor(categorical=[3, "a,b", ("x", 1)], ignore=["1", "--l2"], **EXACT).fit(frame, Y, np.ones(COUNT))
        x = np.column_stack([np.eye(3)[cells] if name in ours.categorical else cells
                             for name, cells in frame.items() if name not in ours.ignore])
        theirs = Ridge().fit(x, Y)
        self.near(ours.coef_, theirs.coef_)
        self.near(ours.predict(frame.iloc[:, ::-1]), theirs.predict(x))
        with self.assertRaisesRegex(ValueError, '^X: it lacks the column.* "ab"'):
            ours.predict(frame.drop(columns="ab"))
        with self.assertRaisesRegex(ValueError, "more than one column named 'a'"):
            ours.fit(pd.DataFrame(np.eye(2), columns=["a", "a "]), [1, 2])
        with self.assertRaisesRegex(ValueError, "log names the column 'size', which X lacks"):
            LocalSGDRegressor(log="size").fit(frame, Y)

    def test_parameters_overrule_dtypes(self):
        frame = pd.DataFrame({"a": column([1, 2]), "b": column(["u", "v"]), "n": column(["01", "2", "-9"])})
        frame = frame.assign(t=column(["Buy now", "now"]), c=column([1, 90]))
        ours = LocalSGDRegressor(
            cross=[("a", "b")], categorical="a", numeric="n", text=["t"], log="c", missing=[-9], mark_missing=True
        ).fit(frame, Y)
        self.assertEqual(
            list(ours.coef_names_),
            [
                "a=1",
                "a=2",
                "b=u",
                "b=v",
                "n",
                "n (missing)",
                "t=buy",
                "t=now",
                "t=buy now",
                "log(c)",
                "a:b=1:u",
                "a:b=1:v",
                "a:b=2:u",
                "a:b=2:v",
            ],
        )

    def test_an_exposure(self):
        frame = pd.DataFrame({"x": Y, "years": column([0.5, 1, 4])})
        counts = DRAWS.poisson(frame.years * np.exp(Y / 2))
        theirs = PoissonRegressor(alpha=COUNT * 0.1 / frame.years.sum(), solver="newton-cholesky", tol=1e-10)
        theirs.fit(frame[["x"]], counts / frame.years, frame.years)
        ours = LocalSGDRegressor(loss="poisson", exposure="years", l2=0.1, **EXACT).fit(frame, counts)
        self.near(ours.predict(frame), theirs.predict(frame[["x"]]) * frame.years)

    def test_dates_as_strings_are_dates(self):
        frame = pd.DataFrame({"day": [str(datetime.date(2025, 1, 6) + datetime.timedelta(day)) for day in range(COUNT)]})
        y = 3.0 * (np.arange(COUNT) % 7 == 0)
        self.near(LocalSGDRegressor(l2=1e-6).fit(frame[:100], y[:100]).predict(frame[100:]), y[100:], 0.01)

    def test_a_sparse_frame_keeps_its_zeros_and_stays_sparse(self):
        x = scipy.sparse.random(COUNT, 40, 0.05, "csr", random_state=0)
        frame, want = pd.DataFrame.sparse.from_spmatrix(x, columns=[f"w{k}" for k in range(40)]), Ridge().fit(x.toarray(), Y)
        ours = LocalSGDRegressor(**EXACT).fit(frame, Y)
        self.assertEqual((ours.summary_["data"]["storage"], list(ours.coef_names_)), ("sparse", list(frame)))
        mixed = frame.assign(w0=x[:, 0].toarray())
        for model in (ours, LocalSGDRegressor(**EXACT).fit(mixed, Y)):
            self.near(model.coef_, want.coef_)
            for new in (frame, mixed, pd.DataFrame(x.toarray(), columns=frame.columns)):
                self.near(model.predict(new.iloc[:, ::-1]), want.predict(x))

    def test_what_is_lost_or_merged_gets_a_warning(self):
        frame = pd.DataFrame({"town": ["Oslo", "Rio"] * 59 + ["Rio", "OSLO"], "x": Y})
        with self.assertWarnsRegex(UserWarning, '"OSLO" and "Oslo" count as one') as caught:
            model = LocalSGDRegressor().fit(frame, Y)
        with self.assertWarnsRegex(UserWarning, "^X: 120 cell.* a category that the training data lacks") as again:
            model.predict(frame.assign(town="Lima"))
        self.assertEqual({caught.filename, again.filename}, {__file__})
        with self.assertWarnsRegex(UserWarning, "^X: 1 row.* left out"):
            LocalSGDRegressor(l2=0, std_errors=True).fit(pd.DataFrame({"x": [np.nan, *Y[1:] ** 2]}), Y)
        with self.assertWarnsRegex(UserWarning, 'identifiers .* left out: "name"'):
            LocalSGDRegressor().fit(pd.DataFrame({"name": [f"n{k}" for k in range(COUNT)], "x": Y}), Y)

    def test_a_name_is_not_found_under_another_spelling(self):
        model = LocalSGDRegressor().fit(pd.DataFrame({"t-1": Y, "t": Y**2}), Y)
        with self.assertRaisesRegex(ValueError, 'lacks the column.* "t-1"'):
            model.predict(pd.DataFrame({"t1": Y, "t": Y}))

    def test_selectors_choose_whole_columns(self):
        frame = pd.DataFrame({"noise": DRAWS.normal(size=COUNT), "town": column(list("abc")), "kind": column(list("uv")), "x": Y})
        y = 2 * Y + 3 * (frame.town == "b")
        for model, labels in [(LocalSGDRegressor(), y), (LocalSGDClassifier(), y > 1)]:
            selector = SelectFromModel(model).fit(frame, labels)
            self.assertEqual((list(selector.get_feature_names_out()), selector.transform(frame).shape), (["town", "x"], (COUNT, 2)))
        # Three weights for three columns, which are not theirs in order.
        selector = SelectFromModel(LocalSGDRegressor(ignore="noise")).fit(frame[["noise", "x", "kind"]], Y)
        self.assertEqual((len(selector.estimator_.coef_), list(selector.get_feature_names_out())), (3, ["x"]))

    def test_a_column_that_is_left_out_gets_a_warning(self):
        with self.assertWarnsRegex(UserWarning, r"columns \['empty'\] have no values"):
            model = LocalSGDRegressor(ignore="id").fit(pd.DataFrame({"id": 1, "empty": np.nan, "x": Y}), Y)
        self.assertEqual(list(model.coef_names_), ["x"])

    def test_frames_and_arrays_meet_by_position_with_a_warning(self):
        frame = pd.DataFrame(DRAWS.normal(size=(COUNT, 2)), columns=["a", "b"])
        for trained, new in [(frame, frame.to_numpy()), (frame.to_numpy(), frame)]:
            model = LocalSGDRegressor().fit(trained, Y)
            with self.assertWarnsRegex(UserWarning, "by position"):
                self.near(model.predict(new), frame.to_numpy() @ model.coef_ + model.intercept_)
