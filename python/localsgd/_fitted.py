"""What a fitted estimator holds and does: its attributes, scoring, explaining, exporting and pickling."""

import csv
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from . import _arrays, _flags, _frames, _model
from ._frames import Frame, is_frame
from ._model import Model, is_path
from ._warn import caller, warn

PICKLE_FORMAT = 1
# What the program puts before text that a spreadsheet would run.
GUARD = re.compile(r"^'(?=[\t\r]|\s*[=+@-])")

Vector = NDArray[np.float64]


class Fitted(BaseEstimator):
    threads: int | None
    verbose: bool
    summary_: dict[str, Any]
    _model: Model

    @property
    def coef_names_(self) -> NDArray[np.object_]:
        """The name of each weight in coef_, such as "town=Oslo"."""
        model = self._fitted()
        names = model.feature_names() or getattr(self, "feature_names_in_", None)
        return np.array([f"x{place}" for place in range(model.coef.shape[1])] if names is None else names, object)

    @property
    def coefficients_(self) -> Any:
        """With std_errors=True, the table of feature, coef, std_error, z, p, low and high, and for softmax class."""
        self._fitted()
        if not hasattr(self, "_coefficients"):
            raise AttributeError("coefficients_ is the table of standard errors; fit with std_errors=True")
        columns = self._coefficients.items()
        return _frames.like(None, {name: np.array(cells, object if name in ("feature", "class") else float) for name, cells in columns})

    @property
    def feature_importances_(self) -> Vector:
        """The size of each input column's weights together, which for a column of numbers is that of its coef_."""
        model = self._fitted()
        sizes = np.abs(model.coef).sum(axis=0)
        if not model.table:
            return sizes
        squares = [float(np.sum(sizes[term["first"] : term["end"]] ** 2)) for term in model.terms()]
        for cross, square in zip(model.table.get("crosses", []), squares[len(model.table["columns"]) :], strict=True):
            for place in cross["of"]:
                squares[place] += square
        if len(model.inputs) != self.n_features_in_:
            raise AttributeError("the weights are not those of the columns of X, since it had structs or other columns than init")
        return np.sqrt([squares[place] for place in model.inputs])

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

    def explain(self, X: Any, reasons: int | None = None) -> Any:
        """How far each column moves each row's score from that of the training data's mean row.

        The result has a column for each column or cross of the model, and is a frame of X's kind, or an array for an array. With
        reasons=K it has just each row's K largest effects, as reason_1, effect_1 and so on.
        Under softmax the score is the predicted class's.
        """
        model = self._fitted()
        if reasons is not None and (not isinstance(reasons, int | np.integer) or reasons < 1):
            raise ValueError(f"reasons is {reasons!r}; give a whole number from 1, or None for the effects of all columns")
        request = {"do": "explain", "reasons": int(reasons or 0), "threads": self._threads()}
        numbers = model.over_rows(self._rows(X), request, self.verbose)
        if model.table:
            names = np.array([term["name"] for term in model.terms()], object)
            used = [place for place, term in enumerate(model.terms()) if term["first"] < term["end"]]
        else:
            names = self.coef_names_
            used = list(range(len(names)))
        if reasons is None:
            return _frames.like(X, {names[place]: numbers[:, place] for place in used}) if is_frame(X) or is_path(X) else numbers[:, used]
        columns = {}
        for k, (terms, effects) in enumerate(zip(numbers.T[::2], numbers.T[1::2], strict=True), 1):
            columns[f"reason_{k}"] = np.where(effects != 0, names[terms.astype(int)], np.array(None))
            columns[f"effect_{k}"] = effects
        return _frames.like(X, columns)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model file that localsgd.load, the commands predict, evaluate and export, and Go's package model read."""
        Path(path).write_bytes(self._model_file())

    def to_onnx(self, path: str | os.PathLike[str] | None = None, *, double: bool = False) -> bytes:
        """Returns the model as an ONNX graph, with its columns' encoding, and writes it to the path if there is one.

        With double, a model of numbers alone always takes 64-bit floats.
        """
        graph = _model.export(self._model_file(), "onnx64" if double else "onnx")
        if path is not None:
            Path(path).write_bytes(graph)
        return graph

    def _model_file(self) -> bytes:
        return self._fitted().file

    def _class_numbers(self) -> list[float] | None:
        """What the program calls the classes of labels in memory."""
        return None

    def _adopt(self, model: Model, classes: Any, as_numbers: bool) -> None:
        """Checks that the model is of this estimator's kind, and takes what the kind needs."""
        raise NotImplementedError

    def _forget(self, keep: str = "") -> None:
        for name in list(vars(self)):
            if name != keep and (name in ("_model", "_coefficients") or name.endswith("_") and not name.startswith("_")):
                delattr(self, name)

    def _describe_input(self, frame: Frame | None, start: Any = None, named: bool = True) -> None:
        model = self._model
        if start:  # whose columns are kept
            names, self.n_features_in_ = list(getattr(start, "feature_names_in_", [])), start.n_features_in_
        elif frame:
            names, self.n_features_in_ = frame.labels, len(frame.labels)
        elif model.table:
            names = [column["name"] for column in model.inputs.values()] if named and model.table.get("named") else []
            self.n_features_in_ = len(model.inputs)
        else:
            names, self.n_features_in_ = [], model.coef.shape[1]
        if start and not model.table:
            self.n_features_in_ = model.coef.shape[1]  # a file may add features
        if names and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, object)

    def _read_coefficients(self, run: Path) -> None:
        if "std_errors" not in self.summary_ or not (run / "coefficients.csv").exists():
            return
        model = self._model
        features, classes = {}, {}
        if not model.feature_names():
            features = {str(place + model.meta["first_index"]): name for place, name in enumerate(self.coef_names_)}
        if hasattr(self, "classes_"):
            classes = dict(zip(model.meta["labels"], self.classes_.tolist(), strict=True))
        readers: dict[str, Callable[[str], Any]] = {
            "feature": lambda cell: features.get(cell, cell),
            "class": lambda cell: classes[cell if cell in classes else float(cell)],
        }
        with (run / "coefficients.csv").open(newline="", encoding="utf-8") as file:
            self._coefficients: dict[str, list[Any]] = {
                name: [readers[name](GUARD.sub("", cell)) if name in readers else float(cell or "nan") for cell in cells]
                for name, *cells in zip(*csv.reader(file), strict=True)
            }

    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet; call fit first")
        return self._model

    def _weights(self) -> Vector:
        """scikit-learn's selectors take coef_ for one weight a column. Without it they turn to feature_importances_.

        They have no hook by which an estimator could say so, hence the look at the caller. Were they given a table's coef_, they
        would keep the wrong columns without an error whenever it has as many weights as the table has columns.
        """
        model, (frame, _) = self._fitted(), caller()
        if model.table and frame and frame.f_globals.get("__name__", "").startswith("sklearn.feature_selection"):
            raise AttributeError("coef_ has a weight for each of coef_names_, and feature_importances_ a size for each column")
        return model.coef

    def _threads(self) -> int:
        threads = _flags.threads(self.threads)
        return int(threads) if isinstance(threads, int | np.integer) and threads > 0 else 0

    def _rows(self, x: Any) -> Any:
        """New data as the model takes it: a path, a typed Frame or a checked matrix."""
        model, name, names = self._fitted(), type(self).__name__, getattr(self, "feature_names_in_", None)
        if is_path(x):
            return x
        if isinstance(x, Frame) or is_frame(x):
            frame = x if isinstance(x, Frame) else Frame.of(x)
            if model.table:
                return model.columns_of(frame)
            if names is not None:
                frame = _model.select(frame, [[_frames.name_of(label)] for label in names])
            elif any(isinstance(label, str) for label in frame.labels):
                warn(f"X has feature names, but {name} was fitted without feature names; columns go by position")
            x = frame.matrix()
        elif names is not None:
            warn(f"X does not have valid feature names, but {name} was fitted with feature names; columns go by position")
        as_table = bool(model.table) and not scipy.sparse.issparse(x)
        x = _arrays.checked_cells(x, self) if as_table else _arrays.checked(x, self)
        if x.shape[1] != (width := len(model.inputs) or self.n_features_in_):
            raise ValueError(f"X has {x.shape[1]} features, but {name} is expecting {width} features as input")
        return Frame.of_array(x, [column["name"] for column in model.inputs.values()]).typed() if as_table else x

    def _scores(self, x: Any) -> Vector:
        return self._fitted().scores(self._rows(x), self._threads(), self.verbose)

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
            raise ValueError(
                f"this pickle has format {state['format']}, and this package reads up to {PICKLE_FORMAT}; install a newer localsgd"
            )
        self.__dict__.update(state["attributes"])
        for name, (values, dtype) in state["arrays"].items():
            setattr(self, name, np.fromiter(values, dtype, len(values)))
        if state["model"]:
            self._model = Model(state["model"])
