"""An objective in float64, and its optimum, that share nothing with localsgd."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse
import scipy.special
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression, Ridge

from places import RUN

L2 = 1e-4
# scikit-learn forms the Hessian of a model with at most so many weights.
NARROW = 1000

Vector: TypeAlias = NDArray[np.float64]
Matrix: TypeAlias = Any  # a NumPy array, or SciPy's CSR matrix
# A row for each output: the weights, and then the intercept.
Model: TypeAlias = NDArray[np.float64]


@dataclass
class Problem:
    """The mean loss plus l2/2 times the squared weights. Labels are -1 and +1 for logistic loss, and count from 0 for softmax."""

    x: Matrix
    y: Vector
    loss: str = "logistic"
    l2: float = L2

    def __post_init__(self) -> None:
        self.x = self.x.astype(np.float64, copy=False)

    @functools.cached_property
    def outputs(self) -> int:
        return int(self.y.max()) + 1 if self.loss == "softmax" else 1

    def scores(self, model: Model) -> Vector:
        return self.x @ model[:, :-1].T + model[:, -1]

    def objective(self, model: Model) -> float:
        scores = self.scores(model)
        if self.loss == "softmax":
            losses = scipy.special.logsumexp(scores, axis=1) - scores[np.arange(len(self.y)), self.y.astype(int)]
        elif self.loss == "logistic":
            losses = np.logaddexp(0, -self.y * scores[:, 0])
        else:
            losses = (scores[:, 0] - self.y) ** 2 / 2
        return float(losses.mean() + self.l2 / 2 * np.square(model[:, :-1]).sum())

    def squared_gradient(self, model: Model) -> float:
        scores = self.scores(model)
        if self.loss == "softmax":
            slopes = scipy.special.softmax(scores, axis=1) - (self.y[:, None] == np.arange(self.outputs))
        elif self.loss == "logistic":
            slopes = scipy.special.expit(scores) - (self.y[:, None] > 0)
        else:
            slopes = scores - self.y[:, None]
        return float(np.square(self.x.T @ slopes / len(self.y) + self.l2 * model[:, :-1].T).sum() + np.square(slopes.mean(axis=0)).sum())

    def solve(self, start: Model | None = None) -> float:
        """The optimum by scikit-learn, which may start from a model. It is accepted only if the gradient there puts it within 1e-10."""
        penalty, narrow = self.l2 * len(self.y), self.outputs * self.x.shape[1] <= NARROW
        # Centring changes only the intercept, and saves iterations.
        centre = np.zeros(self.x.shape[1]) if scipy.sparse.issparse(self.x) else self.x.mean(axis=0)
        x = self.x - centre if centre.any() else self.x
        if self.loss == "squared":
            solver = Ridge(alpha=penalty, solver="cholesky").fit(scipy.sparse.csr_matrix(x).toarray(), self.y)
        else:
            solver = LogisticRegression(
                C=1 / penalty, solver="newton-cholesky" if narrow else "newton-cg", tol=1e-10, max_iter=1000, warm_start=True
            )
            if start is not None:
                solver.coef_, solver.intercept_ = start[:, :-1], start[:, -1] + start[:, :-1] @ centre
            solver.fit(x, self.y)
        weights = np.atleast_2d(solver.coef_)
        model = np.column_stack([weights, solver.intercept_ - weights @ centre])
        optimum = self.objective(model)
        if (doubt := self.squared_gradient(model) / (2 * self.l2) / optimum) > 1e-10:
            raise RuntimeError(f"scikit-learn's optimum, {optimum}, may be {doubt:.1e} of itself too high")
        return optimum


def saved_model(directory: Path = RUN) -> Model:
    """The model of a localsgd run."""
    with np.load(directory / "model.npz") as model:
        return np.column_stack([model["coef"], model["intercept"]])
