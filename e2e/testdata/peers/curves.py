"""Holds --smooth and numeric crosses to mgcv, SciPy, statsmodels and the functions that made the data."""

import json
import subprocess

import numpy as np
import pandas as pd
from common import BINARY, CASE, as_json, close, draws, localsgd, write_table


def train(flags, data="data.csv", ranks=0, out="run"):
    return as_json(f"train {data} --label y --out {out} --force {flags}", ranks)


def predict(columns, flags=""):
    write_table("new.csv", columns)
    return np.loadtxt(localsgd(f"predict run/model.npz new.csv {flags}").stdout.splitlines(), delimiter=",")


def curves(run="run"):
    table = json.loads(np.load(f"{run}/model.npz")["meta.json"])["table"]
    return {c["name"]: c["curve"] for c in table["columns"] if "curve" in c}


def additive(rows):
    """A wave, a logarithm of a skewed column, a line and nothing."""
    x = {"wave": draws.random(rows), "skewed": np.exp(draws.normal(size=rows)), "line": draws.random(rows), "idle": draws.random(rows)}
    return x, np.sin(7 * x["wave"]) + np.log1p(x["skewed"]) + x["line"] - 1.4


def rms(x):
    return np.sqrt(np.mean(x**2))


def mgcv():
    """The distance from the true function is about that of mgcv's REML, and so is the width of the bands."""
    (x, z), (new, truth) = additive(1500), additive(2000)
    for loss, family, y, link in [
        ("squared", "gaussian", z + draws.normal(size=1500) / 2, lambda mean: mean),
        ("poisson", "poisson", draws.poisson(np.exp(z)), np.log),
        ("logistic", "binomial", 1 * (z > draws.logistic(size=1500)), lambda p: np.log(p / (1 - p))),
    ]:
        write_table("data.csv", x | {"y": y})
        train(f"--smooth all --loss {loss} --std-errors")
        ours = link(predict(new, "--proba" * (loss == "logistic")))
        effects = pd.read_csv("run/effects.csv").query("column == 'wave'")
        write_table("grid.csv", dict.fromkeys(x, effects.value))
        script = f"""m = mgcv::gam(y ~ s(wave) + s(skewed) + s(line) + s(idle), {family}, read.csv('data.csv'), method = 'REML')
            cat(predict(m, read.csv('new.csv')), predict(m, read.csv('grid.csv'), type = 'terms', se.fit = TRUE)$se.fit[, 1])"""
        theirs = np.array(subprocess.run(["Rscript", "-e", script], capture_output=True, check=True).stdout.split(), dtype=float)
        widths = np.median((effects.high - effects.low) / (2 * 1.96) / theirs[2000:])
        print(loss, rms(ours - truth), rms(theirs[:2000] - truth), widths)
        assert rms(ours - truth) < 1.2 * rms(theirs[:2000] - truth) and 0.8 < widths < 1.2


def smoothing_spline():
    """The fit is near SciPy's, which has a knot at every value, under the penalty that the model states and under no other."""
    from scipy.interpolate import make_smoothing_spline

    x = np.linspace(0, 1, 801)
    y = 1.5 * np.exp(-np.abs(x - 0.6) * 12) + draws.normal(size=801)  # whose peak calls for the least order
    write_table("data.csv", {"x": x, "y": y})
    l2 = train("--smooth x --std-errors")["settings"]["l2"]
    penalty = 801 * l2 / curves()["x"]["scale"] ** 2
    distances = [rms(predict({"x": x}) - make_smoothing_spline(x, y, lam=factor * penalty)(x)) for factor in [0.5, 1, 2]]
    assert distances[1] < min(0.02, distances[0], distances[2]), distances


def every_loss():
    """Each finds the two curves, gains on held-out rows, and proves its optimum."""
    x, z = additive(4000)
    noisy = z + draws.logistic(size=4000) / 2
    labels = {
        "squared": noisy,
        "huber": z + draws.standard_cauchy(4000) / 4,
        "quantile --quantile 0.9": noisy,
        "logistic": 1 * (noisy > 0),
        "logistic --class-weight balanced": 1 * (noisy > 2),
        "logistic --no-intercept": 1 / (1 + np.exp(-noisy)),
        "squared-hinge": 1 * (noisy > 0),
        "hinge": 1 * (noisy > 0),
        "softmax": np.digitize(noisy, [-0.5, 0.5]),
        "poisson": draws.poisson(1e6 * np.exp(noisy / 2)),
        "gamma": np.exp(z) * draws.gamma(2, size=4000),
        "tweedie": draws.poisson(np.exp(z)) * draws.gamma(2, size=4000),
    }
    for loss, y in labels.items():
        write_table("data.csv", x | {"y": y})
        lines, bent = (train(f"--loss {loss} --holdout 0.3 {flag}") for flag in ["", "--smooth all"])
        print(loss, lines["test"]["loss"], bent["test"]["loss"], {name: c["levels"] for name, c in curves().items()})
        assert "wave" in curves() and bent["gap_bound"] <= bent["settings"]["tol"] and not bent.get("warnings")
        assert bent["test"]["loss"] < 0.98 * lines["test"]["loss"]


def lines_and_far_values():
    x = {f"x{k}": draws.normal(size=3000) for k in range(40)}
    write_table("data.csv", x | {"y": sum(x.values()) / 6 + x["x0"] ** 2 + draws.normal(size=3000)})
    train("--smooth all")
    assert "x0" in curves() and len(curves()) <= 5, curves().keys()
    low, high = x["x0"].min(), x["x0"].max()
    far = predict({name: np.zeros(4) for name in x} | {"x0": [low, -1e12, high, 1e12]})
    close("beyond the data", far[1::2], far[::2], 1e-5)


def hard():
    """Labels that a curve separates or fits exactly, and a line that a column in large units would hide."""
    x, u = draws.random(2000), draws.normal(size=2000)
    for y, flags, most in [(1 * (np.abs(x - 0.5) < 0.2), "", 0.03), (x**2 + u, "", 1e-10), (np.sin(6 * x) + u, "--scale none", 1e-5)]:
        write_table("data.csv", {"x": x, "u": u, "large": 1000 * draws.normal(size=2000), "y": y})
        summary = train(f"--smooth all --holdout 0.2 {flags}")
        assert summary["converged"] and summary["test"]["loss"] < most and "x" in curves(), (summary["test"], curves())


def wide():
    """Beside thousands of categories the rows stay sparse, on any number of ranks."""
    x, z = additive(20000)
    shop = draws.integers(0, 5000, 20000)
    y = z + draws.normal(size=5000)[shop] / 2 + draws.normal(size=20000) / 2
    write_table("data.csv", x | {"shop": [f"s{k}" for k in shop], "y": y})
    lines, bent = train("--holdout 0.2"), train("--holdout 0.2 --smooth all")
    assert bent["data"]["storage"] == "sparse" and bent["converged"] and {"wave", "skewed"} <= curves().keys()
    assert bent["test"]["loss"] < 0.6 * lines["test"]["loss"]
    close("three ranks", train("--holdout 0.2 --smooth all", ranks=3, out="ranks")["objective"], bent["objective"], 2e-4)
    assert curves("ranks") == curves()


def same_curves():
    """They come from a sample here. Ranks and threads change nothing, and the l2 that was chosen repeats the model."""
    x, z = additive(70000)
    write_table("data.csv", x | {"y": 1 * (z > 4 + draws.logistic(size=70000))})
    first = train("--smooth all --holdout 0.1 --workers 3")
    assert "in a sample of" in " ".join(first["notes"]) and {"wave", "skewed"} <= curves().keys()
    for ranks, flags in [(3, ""), (0, f"--threads 1 --l2 {first['settings']['l2']}")]:
        again = train(f"--smooth all --holdout 0.1 --workers 3 {flags}", ranks=ranks, out="again")
        assert curves("again") == curves()
        close("objective", again["objective"], first["objective"], 1e-6)


def bounded():
    """The slope keeps its bounds at every value, and the fit is nearly the best that does."""
    from sklearn.isotonic import IsotonicRegression

    x, grid = 10 * draws.random(4000), np.linspace(-1, 11, 2401)
    y = np.tanh(2 * (x - 3)) - np.exp(-((x - 7) ** 2)) / 2 + draws.normal(size=4000) / 4
    isotonic = rms(IsotonicRegression().fit_transform(x, y) - y)
    for sign, flag, low, high in [(1, "monotone x:up", 0, np.inf), (-1, "monotone x:down", 0, np.inf), (1, "bounds x:-0.1:0.5", -0.1, 0.5),
                                  (1, "bounds x:0.05:", 0.05, np.inf), (1, "bounds x::0.5", -np.inf, 0.5), (1, "bounds x:0.1:3", 0.1, 3)]:
        write_table("data.csv", {"x": x, "y": sign * y})
        assert train(f"--smooth x --{flag}", ranks=3 * (sign < 0))["gap_bound"] <= 1e-4
        slopes = np.diff(sign * predict({"x": grid})) / np.diff(grid)
        inside = slopes[(grid[:-1] > x.min()) & (grid[1:] < x.max())]
        print(flag, inside.min(), inside.max(), rms(sign * predict({"x": x}) - y), isotonic)
        assert low - 1e-9 <= inside.min() and inside.max() <= high + 1e-9 and np.ptp(inside) > 0.4
        if flag.startswith("monotone"):
            assert slopes.min() >= -1e-9 and rms(sign * predict({"x": x}) - y) < 1.05 * isotonic


def crosses():
    import statsmodels.formula.api as smf

    table = pd.DataFrame({"g": draws.choice(["a", "b", "c"], 500), "x": 30 + 5 * draws.normal(size=500), "u": draws.random(500)})
    table["y"] = table.x * (1 + (table.g == "b") + table.u) + 3 * draws.normal(size=500)
    table.to_csv("data.csv", index=False)
    train("--cross g:x --cross x:u --std-errors", ranks=3)
    theirs = smf.ols("y ~ g + x + u + g:x + center(x):center(u)", table).fit()
    close("predictions", predict(table.to_dict("list")), theirs.fittedvalues, 1e-8)
    ours = pd.read_csv("run/coefficients.csv", index_col=0)
    for name, their_name in {"x": "x", "g=b:x": "g[T.b]:x", "g=c:x": "g[T.c]:x", "x:u": "center(x):center(u)"}.items():
        close(name, ours.loc[name, ["coef", "std_error"]], [theirs.params[their_name], theirs.bse[their_name]], 1e-5)
    assert ours.std_error.notna().all() and len(ours) == 8


def effects():
    """effects.csv says what predict --reasons does."""
    x, z = additive(2000)
    town = draws.choice(["Oslo", "Rio", "Lima"], 2000, p=[0.6, 0.3, 0.1])
    write_table("data.csv", x | {"town": town, "y": z + (town == "Rio") + draws.normal(size=2000)})
    train("--smooth wave --log skewed", ranks=3)
    table = pd.read_csv("run/effects.csv")
    assert table.column.iloc[0] == "wave" and set(table.column) == {*x, "town"} and table.low.isna().all()
    for name, points in table.groupby("column"):
        at = points.level if name == "town" else points.value
        write_table("new.csv", {other: [0.5] * len(at) for other in x} | {"town": ["Oslo"] * len(at), name: at})
        rows = subprocess.run([BINARY, "predict", "run/model.npz", "new.csv", "--reasons", "5"], capture_output=True, text=True, check=True)
        reasons = [line.split(",") for line in rows.stdout.splitlines()[1:]]
        np.testing.assert_allclose(
            [float(cells[cells.index(name) + 1]) if name in cells else 0 for cells in reasons], points.effect, atol=1e-5
        )


globals()[CASE]()
