"""The regressor."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.special
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.metrics import d2_tweedie_score
from sklearn.utils import check_array

from ._estimator import Estimator
from ._fitted import Vector
from ._handover import Targets
from ._model import Model

# The mean for a score, by the model's link.
MEANS = {None: np.asarray, "log": np.exp, "logit": scipy.special.expit}


@dataclass(kw_only=True, eq=False, repr=False)
class LocalSGDRegressor(RegressorMixin, Estimator):
    """A linear or generalised linear regression. By default it solves Ridge's problem, and proves how near the optimum it is.

    The parameters are the flags of `localsgd train`, with _ for -; None leaves one to the program. See docs/python.md.

    loss: "squared", "huber", "quantile", "poisson", "gamma", "tweedie", or "logistic" for fractions.
    l2, l1: penalties on the mean loss: a number, "cv", a list to choose from, or for l2 "auto". l2="1/rows" is Ridge's alpha=1.
    anchor: the penalty on moving from the weights of fit's init.
    monotone, bounds: dicts by column, as in {"debt": "up"} and {"price": (None, 0)}.
    std_errors, covariance: give coefficients_. With them the default l2 is 0, or beside smooth "auto"; otherwise it is "1/rows".
    offset, exposure: a table's column that adds to the score, or that the mean is in proportion to.
    scale: "auto" rescales unlike columns before the penalty applies. coef_ is in the data's units either way.
    tol: the relative gap to prove; 1e-4 unless given.
    ignore, categorical, numeric, text, log, smooth, cross: lists of a table's columns, and for cross of pairs. smooth may be "all".
    verbose: shows the progress, in a notebook as a bar.
    flags: any other flags, as in {"method": "sgd", "epochs": 5}.
    ranks, launcher: train under `launcher -n ranks`, which is mpirun unless given.
    temp_dir: where the rows are handed over; all ranks must see it.

    After fit: coef_, intercept_, coef_names_, gap_bound_, l1_, l2_, summary_, n_features_in_ and feature_names_in_.
    """

    loss: str = "squared"
    huber_delta: float | str | None = None
    quantile: float | None = None
    tweedie_power: float | None = None
    exposure: Hashable | None = None

    @property
    def coef_(self) -> Vector:
        return self._weights()[0]

    @property
    def intercept_(self) -> float:
        return float(self._fitted().intercept[0])

    def predict(self, X: Any) -> Vector:
        """The mean of each row's label, or under the quantile loss its quantile."""
        meta = self._fitted().meta
        # Fractions that take only the values 0 and 1 are two classes to the program.
        return MEANS["logit" if meta["loss"] == "logistic" else meta.get("link")](self._scores(X)[:, 0])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², or under the Poisson, gamma and Tweedie losses D², the share of their deviance that is explained."""
        meta = self._fitted().meta
        power = {"poisson": 1, "gamma": 2, "tweedie": meta.get("tweedie_power")}.get(meta["loss"])
        if power is None:
            return super().score(X, y, sample_weight)
        return d2_tweedie_score(y, self.predict(X), sample_weight=sample_weight, power=power)

    def _train_flags(self) -> dict[str, Any]:
        if self.loss not in (losses := ("squared", "huber", "quantile", "poisson", "gamma", "tweedie", "logistic")):
            raise ValueError(f"loss is {self.loss!r}; a regressor's is one of {losses}")
        return super()._train_flags()

    def _targets(self, y: NDArray[Any], weights: Vector | None, start: Any) -> Targets:
        if y.dtype.kind in "mM":
            raise ValueError("y holds dates or durations; give it as numbers, in a unit of your choice")
        return Targets(check_array(y, ensure_2d=False, dtype=np.float64, input_name="y"), weights)

    def _adopt(self, model: Model, classes: Any, as_numbers: bool) -> None:
        if (labels := model.meta.get("labels")) and labels != [0, 1]:
            raise ValueError(
                f"the labels have only the values {labels}, which the logistic loss takes for two classes; use LocalSGDClassifier"
            )
