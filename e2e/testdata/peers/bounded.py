"""--bounds and --monotone, against SciPy."""

import numpy as np
from common import CASE, as_json, draws, write_libsvm, write_table
from scipy import optimize, sparse, special


def least_squares():
    """The columns are rescaled for the fit, and the bounds are in their own units."""
    x = (draws.normal(size=(500, 5)) + draws.normal(size=(500, 1))) * [1, 1000, 1e-3, 1, 1] + [0, 5e4, 0, 0, 3]
    y = x @ [1, 2e-3, 700, -1, 0.5] + draws.normal(size=len(x))
    write_table("data.csv", {**dict(zip(["a", "b:c", "d", "e", "f"], x.T, strict=True)), "y": y})
    low, high = np.array([-np.inf, 0, 900, 0, 0, -np.inf]), np.array([0, 7e-4, np.inf, np.inf, np.inf, np.inf])
    peer = optimize.lsq_linear(np.c_[x, np.ones(len(x))], y, (low, high), method="bvls", tol=1e-14)
    for ranks in (0, 3):
        summary = as_json(
            "train data.csv --l2 0 --monotone a:down --bounds b:c:0:7e-4 --bounds d:900: --monotone 4-5:up --force --out run", ranks
        )
        coef = np.load("run/model.npz")["coef"].ravel()
        on_bound = peer.active_mask[:5] != 0
        assert summary["converged"] and abs(summary["objective"] * len(y) / peer.cost - 1) < 1e-8, (summary, peer)
        assert on_bound.sum() >= 3 and (coef[on_bound] == peer.x[:5][on_bound]).all() and np.allclose(coef, peer.x[:5], rtol=1e-5), (
            coef,
            peer,
        )


def logistic():
    for count, features, density in ((500, 20, 1), (1500, 2500, 0.004)):
        x = sparse.random(count, features, density, format="csr", random_state=1, data_rvs=lambda n: draws.normal(size=n))
        y = 2.0 * draws.binomial(1, special.expit(x @ draws.normal(size=features))) - 1
        write_libsvm("data.svm", x.toarray(), y)

        def objective(model, x=x, y=y):
            w, margins = model[:-1], y * (x @ model[:-1] + model[-1])
            slopes = -y * special.expit(-margins) / len(y)
            return np.logaddexp(0, -margins).mean() + 1e-3 / 2 * w @ w, np.r_[x.T @ slopes + 1e-3 * w, slopes.sum()]

        half = features // 2
        bounds = [(0, 0.3)] * half + [(-0.2, 0.3)] * (features - half) + [(None, None)]
        peer = optimize.minimize(
            objective, np.zeros(features + 1), jac=True, bounds=bounds, method="L-BFGS-B", options={"ftol": 1e-15, "gtol": 1e-11}
        )
        for ranks, tol in ((0, 1e-8), (3, 1e-4)):
            flags = f"--l2 1e-3 --scale none --precision 64 --tol {tol} --monotone 1-{half}:up --bounds all:-0.2:0.3"
            summary = as_json(f"train data.svm {flags} --force --out run", ranks)
            model = np.load("run/model.npz")
            coef = model["coef"].ravel()
            gap = objective(np.r_[coef, model["intercept"]])[0] / peer.fun - 1
            assert summary["converged"] and -1e-9 <= gap <= summary["gap_bound"] + 1e-12 <= 1.001 * tol, (gap, summary)
            assert coef[:half].min() == 0 and coef.min() == -0.2 and coef.max() == 0.3


globals()[CASE]()
