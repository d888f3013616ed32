"""The quantile and hinge losses, against statsmodels, scikit-learn and SciPy's linear programs."""

import numpy as np
import statsmodels.api as sm
from common import CASE, as_json, close, draws, localsgd, write_table
from scipy import optimize, sparse
from sklearn import linear_model, metrics, svm


def save(x, y):
    arrays = {"data": x.data, "indices": x.indices, "indptr": x.indptr, "shape": x.shape} if sparse.issparse(x) else {"X": x}
    np.savez("data.npz", y=y, **arrays)


def rows(count, features):
    x = draws.normal(size=(count, features)) + draws.normal(size=(count, 1))
    return x, x @ draws.normal(size=features)


def pinball(q, y):
    return lambda z: np.maximum(q * (y - z), (q - 1) * (y - z))


def hinge(y):
    return lambda z: np.maximum(0, 1 - y * z)


def compare(flags, x, losses, peer, l1=0.0, l2=0.0, tol=1e-4, slack=1e-6):
    """The peer's model is no lower than the optimum, so no bound of any round may be below the gap to it."""

    def objective(w, b):
        return losses(x @ np.ravel(w) + b).mean() + l1 * abs(w).sum() + l2 / 2 * (w * w).sum()

    optimum = objective(*peer)
    for ranks in (0, 3):
        summary = as_json(
            f"train data.npz {flags} --l1 {l1} --l2 {l2} --tol {tol} --scale none --precision 64 --eval-every 1 --force --out run", ranks
        )
        model = np.load("run/model.npz")
        value = objective(model["coef"], model["intercept"])
        close("objective", summary["objective"], value)
        assert summary["converged"] and -slack <= value / optimum - 1 <= summary["gap_bound"] + 1e-12 <= 1.001 * tol, (
            flags,
            value,
            optimum,
            summary,
        )
        trace = np.atleast_1d(np.genfromtxt("run/trace.csv", delimiter=",", names=True))
        assert not (trace["objective"] / optimum - 1 > trace["gap_bound"] + 1e-7).any(), trace


def linear_program(x, y, below, above, bounds):
    """The weights, the intercept, and each residual's two parts."""
    count, features = x.shape
    costs = np.r_[np.zeros(features + 1), above * np.ones(count), -below * np.ones(count)]
    equations = sparse.hstack([x, np.ones((count, 1)), -sparse.eye(count), sparse.eye(count)])
    found = optimize.linprog(costs, A_eq=equations, b_eq=y, bounds=[*bounds, (None, None)] + [(0, None)] * 2 * count, method="highs").x
    return found[:features], found[features]


def quantiles():
    x, z = rows(600, 8)
    x[:, 7] = x[:, 0] - x[:, 1]
    y = 1000 + z + np.exp(x[:, 0] / 3) * draws.standard_t(3, len(z))
    save(x, y)
    for q, tol in ((0.5, 1e-4), (0.95, 1e-9)):
        fitted = sm.QuantReg(y, sm.add_constant(x[:, :7])).fit(q, p_tol=1e-9, max_iter=5000).params
        compare(f"--loss quantile --quantile {q}", x, pinball(q, y), (np.r_[fitted[1:], 0], fitted[0]), tol=tol)
    peer = linear_model.QuantileRegressor(quantile=0.2, alpha=0.05, solver="highs").fit(x, y)
    compare("--loss quantile --quantile 0.2", x, pinball(0.2, y), (peer.coef_, peer.intercept_), l1=0.05)
    y = np.round(z / 3)  # many rows lie on their kinks
    save(x, y)
    peer = linear_program(x, y, -0.7, 0.3, [(0, None)] * 4 + [(-0.1, 0.1)] * 4)
    compare("--loss quantile --quantile 0.7 --monotone 1-4:up --bounds 5-8:-0.1:0.1", x, pinball(0.7, y), peer)


def hinges():
    x, z = rows(500, 10)
    y = np.sign(z + 1 + draws.normal(size=len(z)))
    save(x, y)
    peer = svm.SVC(kernel="linear", C=1 / (1e-2 * len(y)), tol=1e-9).fit(x, y)
    compare("--loss hinge", x, hinge(y), (peer.coef_, peer.intercept_), l2=1e-2, tol=1e-7)
    compare("--loss hinge", x, hinge(y), linear_program(x, y, -1.0 * (y > 0), 1.0 * (y < 0), [(None, None)] * 10))


def wide():
    x = sparse.random(2000, 3000, 0.004, format="csr", random_state=1)
    z = x @ draws.normal(size=3000)
    y = np.sign(z + 0.5 + draws.normal(size=len(z)))
    save(x, y)
    peer = svm.SVC(kernel="linear", C=1, tol=1e-8).fit(x, y)
    compare("--loss hinge", x, hinge(y), (peer.coef_.toarray(), peer.intercept_), l2=1 / len(y))
    y = z + draws.normal(size=len(z))
    save(x, y)
    # With no tube, support vector regression is the median's loss, doubled.
    peer = svm.SVR(kernel="linear", C=0.5, epsilon=0, tol=1e-8).fit(x, y)
    compare("--loss quantile", x, pinball(0.5, y), (peer.coef_.toarray(), peer.intercept_), l2=1 / len(y))


def table():
    """Weights, an offset, and one label that is nearly all of the objective."""
    x, z = rows(800, 2)
    w, offset = draws.uniform(0.1, 3, len(z)), draws.normal(size=len(z))
    y = 50 * (z + draws.normal(size=len(z))) + offset
    y[0] = 1e8
    write_table("data.csv", {"a": x[:, 0], "b": 1000 * x[:, 1], "w": w, "o": offset, "y": y})
    peer = linear_model.QuantileRegressor(quantile=0.9, alpha=0, solver="highs").fit(x, y - offset, w)
    localsgd("train data.csv --label y --weight w --offset o --loss quantile --quantile 0.9 --l2 0 --out run", 2)
    got = np.array(localsgd("predict run/model.npz data.csv").stdout.split(), dtype=float)
    assert abs(got - offset - peer.predict(x)).max() < 2, abs(got - offset - peer.predict(x)).max()
    figures = as_json("evaluate run/model.npz data.csv", 3)
    constant = linear_model.QuantileRegressor(quantile=0.9, alpha=1e9, solver="highs").fit(x, y - offset, w).intercept_
    close("loss", figures["loss"], metrics.mean_pinball_loss(y, got, sample_weight=w, alpha=0.9))
    close("baseline", figures["baseline_loss"], metrics.mean_pinball_loss(y, constant + offset, sample_weight=w, alpha=0.9))
    assert abs(figures["coverage"] - np.average(y <= got, weights=w)) < 0.01 and "r2" not in figures and "calibration" not in figures, (
        figures
    )


globals()[CASE]()
