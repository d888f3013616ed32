"""What the classifier and the regressor share: their parameters, and fitting."""

import json
import os
import shlex
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import column_or_1d

from . import _arrays, _flags, _handover, _program, _progress, _scratch
from ._fitted import Fitted, Vector
from ._frames import Frame, is_frame
from ._handover import Targets
from ._model import Model, is_path
from ._warn import warn

# The parameters that are not simply a flag of train.
NOT_FLAGS = ("fit_intercept", "flags", "ranks", "launcher", "temp_dir", "verbose")
# The flags that this package gives itself.
RESERVED = ("out", "force", "resume", "json", "quiet", "mpi", "label", "weight", "positive", "no_intercept", "synthetic", "help")

Penalty = float | str | Sequence[float]
Columns = Hashable | Sequence[Hashable] | None


@dataclass(kw_only=True, eq=False, repr=False)
class Estimator(Fitted):
    l2: Penalty = "default"
    l1: Penalty = 0.0
    anchor: float | None = None
    monotone: Mapping[Hashable, str | int] | None = None
    bounds: Mapping[Hashable, tuple[float | None, float | None]] | None = None
    fit_intercept: bool = True
    scale: str = "none"
    tol: float | None = None
    precision: int | None = None
    std_errors: bool = False
    covariance: str | None = None
    holdout: float | None = None
    folds: int | None = None
    group: Hashable | None = None
    time: Hashable | None = None
    ignore: Columns = None
    categorical: Columns = None
    numeric: Columns = None
    text: Columns = None
    log: Columns = None
    smooth: Columns = None
    cross: Sequence[tuple[Hashable, Hashable]] | None = None
    offset: Hashable | None = None
    hash: int | None = None
    min_count: int | None = None
    missing: str | Sequence[str | float] | None = None
    mark_missing: bool | None = None
    case: str | None = None
    dates: str | None = None
    seed: int = 1
    threads: int | None = None
    memory: str | int | None = None
    flags: Mapping[str, Any] | None = None
    ranks: int | None = None
    launcher: str | Sequence[str] | None = None
    temp_dir: str | os.PathLike[str] | None = None
    verbose: bool = False

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, init: "Estimator | str | os.PathLike[str] | None" = None) -> Self:
        """Trains on an array, a sparse matrix, a frame of pandas, polars or Arrow, or the path of a file or directory.

        With a path, y and sample_weight may name columns of its table. init is a fitted estimator to continue from, or the
        path of a model: its columns and classes are kept, new categories are added, and `anchor` holds on to its weights.
        """
        start = self._start(init)
        if init is not self:
            self._forget()  # a fit that fails leaves no earlier model to predict with
        flags, launcher, targets = self._train_flags(), self._launcher(), None
        frame = Frame.of(X) if is_frame(X) else None
        if is_path(X):
            if not all(isinstance(column, str | int | None) for column in (y, sample_weight)):
                raise ValueError(
                    "X is a path, so the labels and weights are in its files; "
                    "give y and sample_weight as names of columns, or leave them out"
                )
            rows, flags = X, self._flags_for_path(flags | {"label": y, "weight": sample_weight})
        else:
            rows = self._training_rows(frame or X, flags, start)
            targets = self._checked_targets(y, sample_weight, rows.rows if isinstance(rows, Frame) else rows.shape[0], start)
            if not isinstance(rows, Frame):
                labels = list(getattr(start, "feature_names_in_", frame.labels if frame else ()))
                first = start._model.meta["first_index"] if start else int(flags.get("first_index", 1))
                flags = _handover.with_indices(flags, labels, rows.shape[1], first)

        # Other nodes are likelier to see the working directory than this node's /tmp.
        with _scratch.directory(self.temp_dir or ("." if launcher else None)) as (scratch, started):
            data, out, aliases = scratch / "X", scratch / "run", {str(scratch / name): name for name in ("X", "init")}
            if start:
                flags["init"] = scratch / "init"
                flags["init"].write_bytes(
                    start._model.to_continue(start._class_numbers(), sample_weight is not None) if targets else start._model_file()
                )
            if targets is None:
                data = Path(os.path.abspath(X))
            else:
                flags = _handover.write(data, rows, targets, flags)
            flags = {"checkpoint_every": 0} | flags | {"out": out, "mpi": None if launcher else "off"}
            arguments = ["train", str(data), *_flags.words(flags)]
            display = _progress.display() if self.verbose else None
            outcome = _program.run(arguments, aliases=aliases, launcher=launcher, display=display, started=started)
            model = Model((out / "model.npz").read_bytes())
            self._adopt(model, start.classes_ if start and hasattr(start, "classes_") else targets and targets.classes, targets is not None)
            self._forget(keep="classes_")
            self._model, self.summary_ = model, json.loads(_program.aliased((out / "summary.json").read_text("utf-8"), aliases))
            self._describe_input(frame, start, named=frame is not None or targets is None)
            self._read_coefficients(out)

        for text in (
            self.summary_.get("cautions", []) + outcome.warnings + (self._left_out(rows) if isinstance(rows, Frame) and not start else [])
        ):
            unconverged = "did not converge" in text or text.startswith("the objective stopped improving")
            warn(text, ConvergenceWarning if unconverged else UserWarning)
        return self

    def _targets(self, y: NDArray[Any], weights: Vector | None, start: Any) -> Targets:
        raise NotImplementedError

    def _flags_for_path(self, flags: dict[str, Any]) -> dict[str, Any]:
        return flags

    def _start(self, init: Any) -> Any:
        """A copy of the estimator to continue from, which may be this one."""
        from ._load import load

        if init is None:
            return None
        start = load(init) if is_path(init) else init
        if not isinstance(start, self._kind()):
            raise ValueError(f"init is a {type(start).__name__}; give a fitted {self._kind().__name__}, or the path of its model")
        start._fitted()
        twin = object.__new__(self._kind())
        vars(twin).update(vars(start))
        return twin

    def _kind(self) -> Any:
        """LocalSGDClassifier or LocalSGDRegressor. A subclass may have parameters of its own, which are no flags."""
        return next(kind for kind in type(self).__mro__ if Estimator in kind.__bases__)

    def _train_flags(self) -> dict[str, Any]:
        parameters = {field.name: getattr(self, field.name) for field in fields(self._kind())}
        if self.l2 is None or self.l2 is False:  # which scikit-learn reads as no penalty, and the program as its default
            raise ValueError(f"l2 is {self.l2}; give 0 for no penalty, or '1/rows' for scikit-learn's default")
        others = {name.lstrip("-").replace("-", "_"): value for name, value in (self.flags or {}).items()}
        for name in others:
            if name in RESERVED or name in NOT_FLAGS or parameters.get(name) is not None and parameters[name] is not False:
                reason = "give it as a parameter" if name in parameters else "the estimator sets that itself"
                raise ValueError(f"flags cannot hold {name!r}: {reason}")
        flags = {name: value for name, value in parameters.items() if name not in NOT_FLAGS} | others
        if isinstance(self.l2, str) and self.l2 == "default":  # standard errors are valid under the program's own
            flags["l2"] = None if self.std_errors else "1/rows"
        negated = {"no_intercept": not self.fit_intercept, "no_mark_missing": self.mark_missing is not None and not self.mark_missing}
        return negated | flags | {"threads": _flags.threads(flags["threads"])}

    def _launcher(self) -> list[str]:
        words = shlex.split(self.launcher) if isinstance(self.launcher, str) else list(self.launcher or ())
        if self.ranks is None:
            return words
        if not isinstance(self.ranks, int | np.integer) or self.ranks < 1:
            raise ValueError(f"ranks is {self.ranks!r}; give a whole number from 1, or None for one process on all cores")
        return [*(words or ["mpirun"]), "-n", str(self.ranks)]

    def _training_rows(self, x: Any, flags: dict[str, Any], start: Any) -> Any:
        """A checked matrix, or a typed Frame."""
        if not isinstance(x, Frame):
            if start:
                return start._rows(x)
            return Frame.of_array(_arrays.checked_cells(x, self)).typed() if _flags.need_table(flags) else _arrays.checked(x, self)
        if start and start._model.table:
            start._model.columns_of(x)  # refuses a frame that lacks one; the flags may name others, such as that of group
            return x.typed()
        if not start and (_flags.need_table(flags) or not x.is_sparse()):
            return x.typed()
        x.places()
        return start._rows(x) if start else _arrays.checked(x.matrix(), self)

    def _checked_targets(self, y: Any, sample_weight: Any, rows: int, start: Any) -> Targets:
        if y is None or isinstance(y, str):
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is {y!r}; only a path holds its own labels")
        y = column_or_1d(np.asarray(y), warn=True)
        if len(y) != rows:
            raise ValueError(f"X and y have inconsistent numbers of samples: {rows} and {len(y)}")
        return self._targets(y, None if sample_weight is None else _arrays.checked_weights(sample_weight, rows), start)

    def _left_out(self, frame: Frame) -> list[str]:
        """The program only lists these, and coef_ would be short for no reason that the user sees."""
        flags = self._train_flags()
        named = [*_flags.listed(flags["ignore"]), *_flags.listed(flags["group"])]
        asked = {place for place, label in enumerate(frame.labels) if label in named}
        columns = self._fitted().inputs.items()
        names = [
            column["name"]
            for place, column in columns
            if column["role"] == "ignored" and not column.get("identifier") and place not in asked
        ]
        return (
            [f"the columns {names} have no values that can be read, or number the rows, and are left out; name them in ignore="]
            if names
            else []
        )
