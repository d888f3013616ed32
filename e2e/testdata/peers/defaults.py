"""What train does without flags, against what a careful user of scikit-learn and statsmodels would do."""

import csv
import datetime

import numpy as np
import statsmodels.api as sm
from common import CASE, as_json, close, draws, localsgd, write_table
from scipy import special
from sklearn import datasets, metrics
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def real_tables():
    """Two tables that come with scikit-learn, on three splits each."""
    for name in ["breast_cancer", "diabetes"]:
        table = getattr(datasets, "load_" + name)()
        x, y, classes = table.data, table.target, name != "diabetes"
        ours = theirs = 0
        for _ in range(3):
            test = draws.random(len(y)) < 0.25
            for path, rows in ("train.csv", ~test), ("test.csv", test):
                write_table(path, {f"x{j}": column for j, column in enumerate(x[rows].T)} | {"y": y[rows]})
            loss = "cross-entropy" if classes else "squared"
            ours += as_json(f"train train.csv --test test.csv --force --out run --loss {loss}")["test"]["loss"]
            classifier = LogisticRegressionCV(Cs=np.logspace(-2, 3, 6), scoring="neg_log_loss", max_iter=500)
            linear = classifier if classes else RidgeCV(np.logspace(-3, 4, 22))
            peer = make_pipeline(StandardScaler(), linear).fit(x[~test], y[~test])
            if classes:
                theirs += metrics.log_loss(y[test], peer.predict_proba(x[test]))
            else:
                theirs += np.mean((peer.predict(x[test]) - y[test]) ** 2) / 2
        assert ours < 1.1 * theirs, (name, ours, theirs)


def agree(flags, peer):
    said = localsgd("train data.csv --std-errors --force --out run " + flags)
    with open("run/coefficients.csv") as file:
        rows = list(csv.DictReader(file))
    close("coefficients", [row["coef"] for row in rows], peer.params, 1e-5)
    close("errors", [row["std_error"] for row in rows], peer.bse, 1e-5)
    return said.stdout + said.stderr


def complete_rows():
    """If the missing half of x were filled in, z would stand in for it."""
    x = draws.normal(size=1000)
    z, y = x + draws.normal(size=1000) / 2, x + draws.normal(size=1000)
    x[::2] = np.nan
    write_table("data.csv", {"x": x, "z": z, "y": y})
    assert "500 row(s) have a missing cell" in agree("", sm.OLS(y, sm.add_constant(np.c_[x, z]), missing="drop").fit())


def overdispersion():
    x = draws.normal(size=500)
    y = draws.poisson(np.exp(2 + x / 2) * draws.gamma(2, 0.5, 500))
    write_table("data.csv", {"x": x, "y": y})
    peer = sm.GLM(y, sm.add_constant(x), sm.families.Poisson())
    assert "errors are corrected" in " ".join(agree("--loss poisson", peer.fit(scale="X2", tol=1e-12)).split())
    agree("--loss poisson --covariance model", peer.fit(tol=1e-12))


def drifting_clicks():
    """Ten days with a daily rhythm, a rate that rises, and ads that change and come and go."""
    rows, ads = 20000, draws.normal(size=300) / 2
    for day in range(10):
        ads += draws.normal(size=300) / 20
        seconds, ad = np.sort(draws.integers(0, 86400, rows)), draws.integers(10 * day, 200 + 10 * day, rows)
        rates = special.expit(-2.2 + 0.03 * (day + seconds / 86400) + np.sin(2 * np.pi * seconds / 86400) + ads[ad])
        times = [datetime.datetime(2025, 3, 1 + day) + datetime.timedelta(seconds=int(s)) for s in seconds]
        write_table("today.csv", {"ts": times, "ad_id": 7000 + ad, "click": draws.binomial(1, rates)})
        if day:
            ratio = np.loadtxt(localsgd(f"predict {day - 1}/model.npz today.csv --proba").stdout.splitlines()).mean() / rates.mean()
            print(f"day {day}: predicted over true rate {ratio:.3f}")
            assert abs(ratio - 1) < 0.1, (day, ratio)
        localsgd(f"train today.csv --out {day}" + (f" --init {day - 1}/model.npz --anchor 1e-3" if day else ""))


globals()[CASE]()
