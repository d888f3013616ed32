"""What the classifier and the regressor share: parameters, fitting, scoring and pickling."""

import json
import os
import shlex
import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import column_or_1d

from . import _arrays, _flags, _program, _scratch
from ._model import Model, is_frame, is_path

PICKLE_FORMAT = 1
# The parameters that are not simply a flag of train.
NOT_FLAGS = ("fit_intercept", "flags", "ranks", "launcher", "temp_dir", "verbose")
# The flags that this package gives itself.
RESERVED = ("out", "force", "resume", "json", "quiet", "mpi", "label", "weight", "positive", "no_intercept", "synthetic", "help")

Vector = NDArray[np.float64]
Penalty = float | str | Sequence[float]
Columns = Hashable | Sequence[Hashable] | None


@dataclass
class Targets:
    """Labels and weights as the program is to get them."""

    y: Vector
    weights: Vector | None
    classes: NDArray[Any] | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class Estimator(BaseEstimator):
    l2: Penalty = "1/rows"
    l1: Penalty = 0.0
    fit_intercept: bool = True
    scale: str = "none"
    tol: float | None = None
    precision: int | None = None
    folds: int | None = None
    group: Hashable | None = None
    time: Hashable | None = None
    ignore: Columns = None
    categorical: Columns = None
    numeric: Columns = None
    text: Columns = None
    log: Columns = None
    cross: Sequence[tuple[Hashable, Hashable]] | None = None
    offset: Hashable | None = None
    hash: int | None = None
    min_count: int | None = None
    missing: str | Sequence[str | float] | None = None
    mark_missing: bool | None = None
    case: str | None = None
    seed: int = 1
    threads: int | None = None
    flags: Mapping[str, Any] | None = None
    ranks: int | None = None
    launcher: str | Sequence[str] | None = None
    temp_dir: str | os.PathLike[str] | None = None
    verbose: bool = False

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Trains on an array, a sparse matrix, a DataFrame, or the path of a file or directory.

        With a path, y and sample_weight may name columns of its table.
        """
        for name in [name for name in vars(self) if name == "_model" or name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)  # a fit that fails leaves no earlier model to predict with
        flags, launcher, targets = self._train_flags(), self._launcher(), None
        if is_path(X):
            if not all(isinstance(column, str | int | None) for column in (y, sample_weight)):
                raise ValueError("X is a path, so the labels and weights are in its files; give y and sample_weight as names of columns, or leave them out")
            flags = self._flags_for_path(flags | {"label": y, "weight": sample_weight})
        else:
            X = X if is_frame(X) else _arrays.checked(X, self)
            targets = self._checked_targets(y, sample_weight, X.shape[0])

        # Other nodes are likelier to see the working directory than this node's /tmp.
        with _scratch.directory(self.temp_dir or ("." if launcher else None)) as (scratch, started):
            data, out = scratch / "X", scratch / "run"
            if targets is None:
                data = Path(os.path.abspath(X))
            else:
                flags = _hand_over(data, X, targets, flags)
            arguments = ["train", str(data), *_flags.words({"checkpoint_every": 0} | flags | {"out": out, "mpi": None if launcher else "off"})]
            aliases = {str(scratch / "X"): "X"}
            outcome = _program.run(arguments, aliases=aliases, launcher=launcher, verbose=self.verbose, started=started)
            model = Model((out / "model.npz").read_bytes())
            summary = json.loads((out / "summary.json").read_text("utf-8").replace(str(scratch / "X"), "X"))

        self._adopt(model, targets)
        self._describe_input(X, model)
        self._model, self.summary_ = model, summary
        for text in outcome.warnings + (self._left_out(X, model) if is_frame(X) else []):
            unconverged = "did not converge" in text or text.startswith("the objective stopped improving")
            warnings.warn(text, ConvergenceWarning if unconverged else UserWarning, stacklevel=2)
        return self

    @property
    def coef_names_(self) -> NDArray[np.object_]:
        """The name of each weight in coef_, such as "town=Oslo"."""
        return np.array(self._fitted().feature_names(), object)

    @property
    def gap_bound_(self) -> float | None:
        """A proven bound on the objective over its optimum, less 1. None where there is no proof, as without a penalty."""
        self._fitted()
        return self.summary_.get("gap_bound")

    @property
    def l1_(self) -> float:
        """The L1 penalty that was used or chosen."""
        return float(self._fitted().meta.get("l1", 0))

    @property
    def l2_(self) -> float:
        """The L2 penalty that was used or chosen."""
        return float(self._fitted().meta["l2"])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model file that localsgd predict, evaluate and export read."""
        Path(path).write_bytes(self._model_file())

    def _model_file(self) -> bytes:
        return self._fitted().file

    def _targets(self, y: NDArray[Any], weights: Vector | None) -> Targets:
        raise NotImplementedError

    def _adopt(self, model: Model, targets: Targets | None) -> None:
        """Checks that the model is of this estimator's kind, and takes what the kind needs."""
        raise NotImplementedError

    def _flags_for_path(self, flags: dict[str, Any]) -> dict[str, Any]:
        return flags

    def _train_flags(self) -> dict[str, Any]:
        parameters = self.get_params(deep=False)
        if self.l2 is None or self.l2 is False:  # which scikit-learn reads as no penalty, and the program as its default
            raise ValueError(f"l2 is {self.l2}; give 0 for no penalty, or '1/rows' for the default")
        others = {name.lstrip("-").replace("-", "_"): value for name, value in (self.flags or {}).items()}
        for name in others:
            if name in parameters or name in RESERVED:
                raise ValueError(f"flags cannot hold {name!r}: " + ("give it as a parameter" if name in parameters else "the estimator sets that itself"))
        negated = {"no_intercept": not self.fit_intercept, "no_mark_missing": self.mark_missing is not None and not self.mark_missing}
        return {name: value for name, value in parameters.items() if name not in NOT_FLAGS} | negated | others

    def _launcher(self) -> list[str]:
        words = shlex.split(self.launcher) if isinstance(self.launcher, str) else list(self.launcher or ())
        if self.ranks is None:
            return words
        if not isinstance(self.ranks, int | np.integer) or self.ranks < 1:
            raise ValueError(f"ranks is {self.ranks!r}; give a whole number from 1, or None for one process on all cores")
        return [*(words or ["mpirun"]), "-n", str(self.ranks)]

    def _checked_targets(self, y: Any, sample_weight: Any, rows: int) -> Targets:
        if y is None or isinstance(y, str):
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is {y!r}; only a path holds its own labels")
        y = column_or_1d(np.asarray(y), warn=True)
        if len(y) != rows:
            raise ValueError(f"X and y have inconsistent numbers of samples: {rows} and {len(y)}")
        return self._targets(y, None if sample_weight is None else _arrays.checked_weights(sample_weight, rows))

    def _describe_input(self, x: Any, model: Model) -> None:
        names, table = [], model.meta.get("table")
        if is_frame(x):
            names, self.n_features_in_ = list(x.columns), x.shape[1]
        elif table:
            columns = [column["name"] for column in table["columns"] if column["role"] not in ("label", "weight")]
            names, self.n_features_in_ = columns if table.get("named") else [], len(columns)
        else:
            self.n_features_in_ = model.coef.shape[1]
        if names and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, object)

    def _left_out(self, frame: Any, model: Model) -> list[str]:
        """The program only makes a note of these, and coef_ would be short for no reason that the user sees."""
        asked = [*_flags.listed(self.ignore), *_flags.listed(self.group)]
        roles = [column["role"] for column in model.meta["table"]["columns"]]
        labels = [label for label, role in zip(frame.columns, roles, strict=False) if role == "ignored" and label not in asked]
        return [f"the columns {labels} have no values, or look like identifiers, and are left out; name them in ignore= if that is right"] if labels else []

    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet; call fit first")
        return self._model

    def _scores(self, x: Any) -> Vector:
        model, name = self._fitted(), type(self).__name__
        if not (is_path(x) or is_frame(x) and model.meta.get("table")):
            if is_frame(x) and any(isinstance(label, str) for label in x.columns):
                warnings.warn(f"X has feature names, but {name} was fitted without feature names; columns go by position", stacklevel=3)
            elif hasattr(self, "feature_names_in_"):
                warnings.warn(f"X does not have valid feature names, but {name} was fitted with feature names; columns go by position", stacklevel=3)
            x = _arrays.checked(x, self)
            if x.shape[1] != self.n_features_in_:
                raise ValueError(f"X has {x.shape[1]} features, but {name} is expecting {self.n_features_in_} features as input")
        return model.scores(x, _flags.words({"threads": self.threads}), self.verbose)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _more_tags(self) -> dict[str, bool]:
        """The tags before scikit-learn 1.6."""
        return {"allow_nan": True}

    def __getstate__(self) -> dict[str, Any]:
        """Plain values and the model file, so that a pickle opens under other versions of this package, NumPy and scikit-learn."""
        attributes = dict(vars(self))
        model = attributes.pop("_model", None)
        arrays = {name: attributes.pop(name) for name in ("classes_", "feature_names_in_") if name in attributes}
        return {
            "format": PICKLE_FORMAT,
            "attributes": {name: value.item() if isinstance(value, np.generic) else value for name, value in attributes.items()},
            "arrays": {name: (array.tolist(), array.dtype.str) for name, array in arrays.items()},
            "model": model and model.file,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > PICKLE_FORMAT:
            raise ValueError(f"this pickle has format {state['format']}, and this package reads up to {PICKLE_FORMAT}; install a newer localsgd")
        self.__dict__.update(state["attributes"])
        for name, (values, dtype) in state["arrays"].items():
            setattr(self, name, np.fromiter(values, dtype, len(values)))
        if state["model"]:
            self._model = Model(state["model"])


def _hand_over(path: Path, x: Any, targets: Targets, flags: dict[str, Any]) -> dict[str, Any]:
    """Writes the rows, and returns the flags that read them."""
    with path.open("wb") as file:
        if not is_frame(x):
            _arrays.write(file, x, targets.y, targets.weights)
            return flags
        from . import _frames

        return _frames.write_training(file, x, targets.y, targets.weights, flags)
