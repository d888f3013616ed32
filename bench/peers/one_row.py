"""The Python estimator beside a scikit-learn pipeline: predict_proba of a frame of one row, as a service would call it."""

import functools
import os
import statistics
import time
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from localsgd import LocalSGDClassifier
from measure import in_turns
from places import BINARY, size
from results import Section, quotients, ratio, spread

ROWS, CALLS = 20_000, 300
OURS, THEIRS = "LocalSGDClassifier", "`ColumnTransformer` and `LogisticRegression`"


def table(numbers: int, levels: list[int]) -> tuple[Any, Any]:
    draws = np.random.default_rng(1)
    x, codes = draws.normal(size=(ROWS, numbers)), [draws.integers(count, size=ROWS) for count in levels]
    score = x @ draws.normal(size=numbers) + sum(draws.normal(size=count)[each] for count, each in zip(levels, codes, strict=True))
    columns = {f"number {k}": x[:, k] for k in range(numbers)} | {
        f"kind {k}": [f"level {code}" for code in each] for k, each in enumerate(codes)
    }
    return pd.DataFrame(columns), score + draws.logistic(size=ROWS) > 0


def milliseconds(model: Any, frames: list[Any]) -> float:
    times = []
    for frame in frames:
        start = time.perf_counter()
        model.predict_proba(frame)
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def compare(out: Section) -> None:
    os.environ["LOCALSGD"] = str(BINARY)
    out.table("predict_proba of a pandas frame of one row", "columns", "model", "milliseconds", "over localsgd")
    for numbers, levels in [(6, [3, 10, 50, 2000]), (40, [5] * 10)]:
        x, y = table(numbers, levels)
        # The pipeline does the least that gives the same model: it neither scales nor fills in.
        encoder = ColumnTransformer([("kinds", OneHotEncoder(handle_unknown="ignore"), list(x.columns[numbers:]))], remainder="passthrough")
        models = {OURS: LocalSGDClassifier(tol=1e-7), THEIRS: make_pipeline(encoder, LogisticRegression(tol=1e-8, max_iter=5000))}
        ours, theirs = (model.fit(x, y).predict_proba(x) for model in models.values())
        if (apart := np.abs(ours - theirs).max()) > 0.01:
            raise RuntimeError(f"the two models' probabilities differ by {apart}")
        frames = [x[row : row + 1].copy() for row in range(size(CALLS))]
        runs = in_turns({name: functools.partial(milliseconds, model, frames) for name, model in models.items()})
        title = f"{numbers} of numbers, {len(levels)} of strings"
        for name, each in runs.items():
            out.row(title, name, spread(each), ratio(each, runs[OURS]))
        out.goal(f"One row in Python, {title}: the pipeline over {OURS}", quotients(runs[THEIRS], runs[OURS]), least=1)
