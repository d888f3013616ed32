"""Frames of polars and Arrow. Debian has neither, so these are of make test-peers."""

import importlib.util
import unittest
from unittest import mock

import numpy as np
import pandas as pd
from support import EXACT, Case

from localsgd import LocalSGDClassifier, LocalSGDRegressor

if not importlib.util.find_spec("polars"):
    raise unittest.SkipTest("polars is not installed")
import polars as pl
import pyarrow as pa

from localsgd import _arrow

COUNT, DRAWS = 3000, np.random.default_rng(0)
WHEN = pd.Timestamp("2024-01-01") + pd.to_timedelta(DRAWS.integers(400 * 24, size=COUNT), "h")
TABLE = pd.DataFrame({
    "size": np.where(DRAWS.uniform(size=COUNT) < 0.1, np.nan, DRAWS.normal(size=COUNT)),
    "narrow": DRAWS.normal(size=COUNT).astype("float32"),
    "rooms": pd.array(DRAWS.choice([1, 2, 3, None], COUNT), "Int16"),
    "town": DRAWS.choice(["Oslo", "a town with a long name", "NA", None], COUNT),
    "zip": pd.Categorical(DRAWS.choice(["10001", "94110", None], COUNT)),
    "member": DRAWS.uniform(size=COUNT) < 0.5,
    "when": WHEN.tz_localize("UTC").tz_convert("Asia/Tokyo"),
    "written": (WHEN + pd.to_timedelta(DRAWS.integers(30, size=COUNT), "D")).strftime("%Y-%m-%d"),
    "waited": pd.to_timedelta(DRAWS.integers(100, size=COUNT), "h"),
    "home": [{"floor": floor, "kind": "ab"[floor % 2]} for floor in DRAWS.integers(9, size=COUNT).tolist()],
})
Y = TABLE["narrow"].to_numpy() + (TABLE["zip"] == "10001") + (WHEN.weekday == 0) + DRAWS.normal(size=COUNT)


class Libraries(Case):
    def test_one_table_gives_one_model(self):
        arrow, polars = pa.Table.from_pandas(TABLE), pl.from_pandas(TABLE)
        TABLE.assign(y=Y).to_parquet(pandas_file := self.files / "pandas.parquet")
        polars.with_columns(y=Y.to_numpy()).write_parquet(polars_file := self.files / "polars.parquet")
        want = LocalSGDRegressor(scale="auto", **EXACT).fit(pandas_file, "y")
        self.assertLessEqual({"zip=10001", "weekday(written)=Monday", "town (missing)", "home.floor"}, set(want.coef_names_))
        for name, x, y in [
            ("pandas", TABLE, Y),
            ("polars", polars, pl.Series(Y)),
            ("arrow", arrow, pa.chunked_array([Y])),
            ("its file", polars_file, "y"),
            ("chunks", pl.concat([polars[:7], polars[7:]], rechunk=False), Y),
            ("batch", arrow.combine_chunks().to_batches()[0], Y),
            ("arrow dtypes", arrow.to_pandas(types_mapper=pd.ArrowDtype), Y),
            ("index", pa.Table.from_pandas(TABLE, preserve_index=True), Y),
        ]:
            with self.subTest(name), mock.patch.object(_arrow, "BATCH_CELLS", 1):
                got = LocalSGDRegressor(scale="auto", **EXACT).fit(x, y)
                self.assertEqual(list(got.coef_names_), list(want.coef_names_))
                self.near(got.coef_, want.coef_, 1e-9)
                self.near(want.predict(x), got.predict(TABLE), 1e-9)

    def test_categories_of_numbers_are_categories_in_their_files_too(self):
        frame = pd.DataFrame({"grade": pd.Categorical(DRAWS.choice([3, 10, 20], COUNT)), "y": Y})
        frame.to_parquet(self.files / "a.parquet")
        frame.to_feather(self.files / "a.feather")
        for x, y in [(frame[["grade"]], Y), (self.files / "a.parquet", "y"), (self.files / "a.feather", "y")]:
            self.assertEqual(list(LocalSGDRegressor().fit(x, y).coef_names_), ["grade=3", "grade=10", "grade=20"])
            self.assertEqual(list(LocalSGDRegressor(numeric="grade").fit(x, y).coef_names_), ["grade"])

    def test_names_and_strings_are_kept(self):
        frame = TABLE[["narrow", "size", "town"]]
        want = LocalSGDClassifier().fit(frame, Y > 0)
        for x in (pl.from_pandas(frame), pa.Table.from_pandas(frame)):
            model = LocalSGDClassifier().fit(x, Y > 0)
            self.assertEqual(list(model.feature_names_in_), list(frame))
            self.near(model.predict_proba(x.select(["town", "size", "narrow"])), want.predict_proba(frame))
            for reasons in (None, 2):
                got = model.explain(x, reasons)
                self.assertIsInstance(got, type(x))
                pd.testing.assert_frame_equal(got.to_pandas(), want.explain(frame, reasons), check_dtype=False)
        with self.assertRaisesRegex(TypeError, r"X.collect\(\)"):
            want.predict(pl.from_pandas(frame).lazy())

    def test_without_pyarrow(self):
        frame = TABLE.drop(columns="home").astype({"town": object, "written": object, "zip": object}).astype({"zip": "category"})
        want, polars = LocalSGDRegressor(scale="auto", **EXACT).fit(frame, Y), pl.from_pandas(frame)
        with mock.patch("localsgd._frames.has_pyarrow", lambda: False), mock.patch("localsgd._handover.has_pyarrow", lambda: False):
            self.near(LocalSGDRegressor(scale="auto", **EXACT).fit(frame, Y).coef_, want.coef_, 1e-9)
            with self.assertRaisesRegex(ImportError, "pyarrow; install"):
                want.predict(polars)
