"""Log links, fractions and cross-validation, against scikit-learn and statsmodels."""

import csv
import json

import numpy as np
import statsmodels.api as sm
from common import CASE, as_json, close, draws, localsgd, write_table
from scipy.optimize import minimize
from scipy.sparse import csr_matrix
from scipy.special import expit, logsumexp, xlogy
from sklearn import linear_model, metrics

EXACT = "--scale none --precision 64 --force --out run"


def table(rows, categories):
    """Three numbers and a column of text. With many categories the rows are stored sparse."""
    numbers, kinds = draws.normal(size=(rows, 3)).round(3), draws.permutation(np.arange(rows) % categories)
    x = np.column_stack([numbers, np.eye(categories)[kinds]])
    columns = dict(zip("abc", numbers.T, strict=True)) | {"kind": [f"k{k:04}" for k in kinds]}
    return columns, x, x @ draws.normal(size=x.shape[1]) / 2, kinds


def scores(x):
    model = np.load("run/model.npz")
    return x @ model["coef"][0] + model["intercept"][0], model["coef"][0]


def predictions():
    return np.array(localsgd("predict run/model.npz data.csv").stdout.split(), dtype=float)


def check_gap(summary, objective, optimum):
    close("objective", summary["objective"], objective, 1e-7)
    assert summary["converged"] and objective / optimum - 1 <= summary["gap_bound"] + 1e-8 <= 1.001e-4, (summary["gap_bound"], objective / optimum - 1)


def log_links():
    """An exposure is a weight of exposure^(2 - power) on the rate, which is how scikit-learn takes it."""
    for power, loss, categories, ranks in ((1, "poisson", 4, 0), (1, "poisson", 60, 2), (2, "gamma", 60, 0), (1.3, "tweedie --tweedie-power 1.3", 4, 3)):
        columns, x, z, kinds = table(900, categories)
        years, bonus = draws.lognormal(size=len(z)), draws.normal(size=len(z))
        size = years * np.exp(bonus)
        y = draws.gamma(2, size * np.exp(z)) if power == 2 else draws.poisson(size * np.exp(z)) * (kinds > 0)
        write_table("data.csv", columns | {"years": years, "bonus": bonus, "y": y})
        weights = size ** (2 - power)
        peer = linear_model.TweedieRegressor(power=power, alpha=1e-3 / weights.mean(), solver="newton-cholesky", tol=1e-12).fit(x, y / size, weights)

        def objective(z, w, power=power, y=y, size=size):
            return metrics.mean_tweedie_deviance(y, size * np.exp(z), power=power) / 2 + 1e-3 / 2 * w @ w

        for steps in ("", "--method newton --schedule 900"):
            summary = as_json(f"train data.csv --loss {loss} --exposure years --offset bonus --l2 1e-3 {steps} {EXACT}", ranks)
            assert summary["data"]["storage"] == ("sparse" if categories == 60 else "dense")
            check_gap(summary, objective(*scores(x)), objective(x @ peer.coef_ + peer.intercept_, peer.coef_))
        close("predictions", predictions(), size * np.exp(scores(x)[0]))


def large_counts():
    """Counts in the millions and billions, with categories that have none. The optimum is by Newton's method in long doubles."""
    for level, rows, categories, ranks in ((15, 2000, 60, 2), (19, 2000, 60, 0), (15, 2200 * 3, 2200, 2)):
        columns, x, z, kinds = table(rows, categories)
        y = draws.poisson(np.exp(z + level)) * (kinds > 3)
        write_table("data.csv", columns | {"y": y})
        summary = as_json(f"train data.csv --loss poisson --l2 1e-4 {EXACT}", ranks)
        model = np.load("run/model.npz")
        w = np.append(model["coef"], model["intercept"]).astype(np.longdouble)
        x, ridge = csr_matrix(np.column_stack([x, np.ones(len(y))])), np.append(np.full(x.shape[1], 1e-4), 0)
        values = []
        for _ in range(4):
            mean = np.exp(x @ w)
            values.append(float(np.mean(y * np.log(np.maximum(y, 1) / mean) - y + mean) + ridge @ w**2 / 2))
            hessian = (x.T.multiply(mean.astype(float)) @ x).toarray() / len(y) + np.diag(ridge)
            w -= np.linalg.solve(hessian, (x.T @ (mean - y) / len(y) + ridge * w).astype(float))
        check_gap(summary, values[0], min(values))


def fractions_and_offsets():
    columns, x, z, _ = table(600, 1)
    del columns["kind"]
    x, trials, known = x[:, :3], draws.integers(1, 9, len(z)), draws.normal(size=len(z))
    for loss, y, family in (
        ("logistic", draws.binomial(trials, expit(z + known)) / trials, sm.families.Binomial()),
        ("logistic", draws.binomial(1, expit(z + 9 * known)), sm.families.Binomial()),
        ("squared", z + known + draws.normal(size=len(z)), sm.families.Gaussian()),
    ):
        write_table("data.csv", columns | {"known": known, "trials": trials, "y": y})
        summary = as_json(f"train data.csv --loss {loss} --offset known --weight trials --l2 0 --tol 1e-12 --test data.csv {EXACT}", 2)
        peer = sm.GLM(y, sm.add_constant(x), family, offset=known, var_weights=trials).fit(tol=1e-12)
        close("weights", scores(x)[1], peer.params[1:], 1e-4)
        close("objective", [summary["objective"], summary["test"]["loss"]], peer.deviance / 2 / trials.sum(), 1e-8)
        np.testing.assert_allclose(predictions(), peer.mu.round() if len(set(y)) == 2 else peer.mu, atol=1e-5)

    y = expit(z + draws.normal(size=len(z)))
    write_table("data.csv", columns | {"y": y})
    as_classes = np.vstack([x, x]), np.repeat([1, 0], len(y)), np.append(y, 1 - y)
    peer = linear_model.LogisticRegression(C=1 / (0.01 * len(y)), tol=1e-12).fit(*as_classes)

    def objective(z, w):
        return np.mean(xlogy(y, y / expit(z)) + xlogy(1 - y, (1 - y) / expit(-z))) + 0.01 / 2 * w @ w

    for method in ("newton", "sgd --tol 1e-4"):
        summary = as_json(f"train data.csv --loss logistic --l2 0.01 --method {method} {EXACT}")
        check_gap(summary, objective(*scores(x)), objective(peer.decision_function(x), peer.coef_[0]))


def compare_folds(columns, x, y, flags, fit, measure, ranks):
    """With as many groups as folds, the folds are known."""
    sites, weights = draws.choice(3, len(y), p=[0.2, 0.3, 0.5]), draws.integers(1, 4, len(y))
    write_table("data.csv", columns | {"site": [f"s{site}" for site in sites], "w": weights, "y": y})
    summary = as_json(f"train data.csv --group site --folds 3 --weight w --tol 1e-12 {flags} {EXACT}", ranks)
    with open("run/cv.csv") as file:
        rows = [{name: float(cell) for name, cell in row.items()} for row in csv.DictReader(file)]
    assert len(rows) >= 3 and summary["cross_validation"]["unconverged"] == 0, summary["cross_validation"]
    shares = np.bincount(sites, weights)
    for row in rows:
        folds = []
        for held in (sites == site for site in range(3)):
            folds.append(measure(fit(row, x[~held], y[~held], weights[~held]), x[held], y[held], weights[held]))
        mean = np.average(folds, weights=shares)
        close(f"{flags}: mean at {row}", row["mean"], mean, 1e-5)
        close(f"{flags}: error at {row}", row["std_error"], np.sqrt(np.average((folds - mean) ** 2, weights=shares) / 2), 2e-3)
        assert row["nonzero_weights"] == np.count_nonzero(fit(row, x, y, weights).coef_), row
    best = (max if "--metric" in flags else min)(rows, key=lambda row: row["mean"])
    for name in ("l1", "l2"):
        assert summary["settings"][name] == json.loads(np.load("run/model.npz")["meta.json"]).get(name, 0) == best[name]
    np.testing.assert_allclose(np.load("run/model.npz")["coef"].ravel(), fit(best, x, y, weights).coef_.ravel(), atol=1e-4)


def cross_validation():
    def logistic(row, x, y, w):
        return linear_model.LogisticRegression(C=1 / (row["l2"] * w.sum()), solver="newton-cg", tol=1e-9).fit(x, y, w)

    def poisson(row, x, y, w):
        return linear_model.PoissonRegressor(alpha=row["l2"], solver="newton-cholesky", tol=1e-12).fit(x, y, w)

    def loss(model, x, y, w):
        return metrics.log_loss(y, model.predict_proba(x), sample_weight=w)

    def auc(model, x, y, w):
        return metrics.roc_auc_score(y, model.decision_function(x), sample_weight=w)

    def deviance(model, x, y, w):
        return metrics.mean_poisson_deviance(y, model.predict(x), sample_weight=w) / 2

    for categories, ranks in ((5, 0), (50, 2)):
        columns, x, z, _ = table(400, categories)
        binary, classes = draws.binomial(1, expit(z)), np.digitize(z + draws.normal(size=len(z)), [-0.5, 0.5])
        compare_folds(columns, x, binary, "--l2 cv", logistic, loss, ranks)
        compare_folds(columns, x, binary, "--l2 1e-3,1,0.03 --metric auc", logistic, auc, ranks)
        compare_folds(columns, x, classes, "--l2 1,0.03,1e-3 --loss softmax --metric accuracy", logistic, lambda model, *held: model.score(*held), ranks)
        compare_folds(columns, x, draws.poisson(np.exp(z)), "--l2 1,0.03,1e-3 --loss poisson", poisson, deviance, ranks)


def lasso_path():
    def elastic_net(row, x, y, w):
        both = row["l1"] + row["l2"]
        return linear_model.ElasticNet(both, l1_ratio=row["l1"] / both, tol=1e-13, max_iter=10**6).fit(x, y, w)

    def loss(model, x, y, w):
        return metrics.mean_squared_error(y, model.predict(x), sample_weight=w) / 2

    x = draws.normal(size=(90, 30)).round(3)
    y = x[:, :4] @ [2, -1, 0.5, 0.2] + draws.normal(size=len(x))
    columns = {f"x{j}": column for j, column in enumerate(x.T)}
    compare_folds(columns, x, y, "--l1 cv --l2 0", elastic_net, loss, 2)
    compare_folds(columns, x, y, "--l1 0.3,0.1,0 --l2 0.01,0.1", elastic_net, loss, 0)
    compare_folds(columns, x, y, "--l1 0.1 --l2 cv", elastic_net, loss, 0)


def anchor():
    """The optimum is SciPy's, with each weight split in two parts that are not negative."""
    for classes, categories, l1, l2, ranks in ((2, 4, 0, 0, 0), (3, 60, 0, 1e-3, 2), (2, 60, 2e-3, 1e-3, 2), (2, 2200, 0, 1e-4, 3)):
        _, x, _, _ = table(max(500, categories), categories)
        outputs = classes if classes > 2 else 1
        x, days = csr_matrix(x), []
        for name in ("old.npz", "new.npz"):
            y = np.argmax(x @ draws.normal(size=(x.shape[1], classes)) + draws.gumbel(size=(x.shape[0], classes)), axis=1)
            np.savez(name, data=x.data, indices=x.indices, indptr=x.indptr, shape=x.shape, format=b"csr", y=y)
            more = f"--init old/model.npz --anchor 0.01 --l1 {l1} --l2 {l2}" if days else "--out old"
            summary = as_json(f"train {name} --loss {'softmax' if classes > 2 else 'logistic'} {EXACT} {more}", ranks)
            days.append(np.load("run/model.npz" if days else "old/model.npz"))
        before, size = days[0]["coef"].ravel(), days[0]["coef"].size

        def objective(point, x=x, y=y, before=before, size=size, outputs=outputs, l1=l1, l2=l2):
            w = point[:size] - point[size : 2 * size]
            z = x @ w.reshape(outputs, -1).T + point[2 * size :]
            z = z if outputs > 1 else np.column_stack([np.zeros(len(y)), z])
            slopes = (np.exp(z - logsumexp(z, axis=1, keepdims=True)) - np.eye(z.shape[1])[y])[:, -outputs:] / len(y)
            penalty = l1 * point[: 2 * size].sum() + (l2 * w @ w + 0.01 * (w - before) @ (w - before)) / 2
            value = np.mean(logsumexp(z, axis=1) - z[np.arange(len(y)), y]) + penalty
            gradient = (x.T @ slopes).T.ravel() + l2 * w + 0.01 * (w - before)
            return value, np.concatenate([l1 + gradient, l1 - gradient, slopes.sum(axis=0)])

        w = days[1]["coef"].ravel()
        ours = np.concatenate([np.maximum(w, 0), np.maximum(-w, 0), days[1]["intercept"]])
        bounds = [(0, None)] * (2 * size) + [(None, None)] * outputs
        best = minimize(objective, ours, jac=True, bounds=bounds, options={"ftol": 1e-15, "gtol": 1e-10})
        check_gap(summary, objective(ours)[0], best.fun)


def daily_update():
    """Clicks whose rates drift, on advertisements of which a fifth are new each day."""
    rows, sizes = 20_000, {"site": 300, "ad": 500, "slot": 8}
    effects = {name: draws.normal(size=2 * size) * 0.7 for name, size in sizes.items()}
    for day in (1, 2, 3):
        columns = {name: draws.integers(size, size=rows) + (name == "ad") * (day - 1) * size // 5 for name, size in sizes.items()}
        effects = {name: effect + draws.normal(size=len(effect)) * 0.1 for name, effect in effects.items()}
        clicks = draws.binomial(1, expit(sum(effects[name][column] for name, column in columns.items()) - 1.5))
        write_table(f"day{day}.csv", {name: [f"{name}{k}" for k in column] for name, column in columns.items()} | {"click": clicks})

    def third_day(flags):
        return as_json(f"train {flags} --test day3.csv --force", 2)["test"]["loss"]

    yesterday, cold = third_day("day1.csv --l2 cv --out day1"), third_day("day2.csv --l2 cv --out cold")
    anchored = third_day("day2.csv --init day1/model.npz --anchor 3e-4 --l2 0 --out day2")
    assert anchored < min(yesterday, cold), (yesterday, cold, anchored)


globals()[CASE]()
