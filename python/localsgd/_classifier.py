"""The classifier, and how labels of any type become numbers and come back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.special
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import assert_all_finite
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from ._estimator import Estimator
from ._fitted import Vector
from ._handover import Targets
from ._model import Model


def _has_probabilities(estimator: "LocalSGDClassifier") -> bool:
    loss = estimator._model.meta["loss"] if estimator.__sklearn_is_fitted__() else estimator.loss
    if loss in ("hinge", "squared-hinge"):
        raise AttributeError(f"the {loss} loss gives no probabilities; use decision_function, or the default loss")
    return True


@dataclass(kw_only=True, eq=False, repr=False)
class LocalSGDClassifier(ClassifierMixin, Estimator):
    """A linear classifier. By default it solves LogisticRegression's problem, and proves how near the optimum it is.

    The parameters are the flags of `localsgd train`, with _ for -; None leaves one to the program. See docs/python.md.

    loss: "cross-entropy" (logistic for two classes, softmax for more), "logistic", "softmax", "hinge" or "squared-hinge".
    l2, l1: penalties on the mean loss: a number, "cv", a list to choose from, or for l2 "auto". l2="1/rows" is scikit-learn's C=1.
    anchor: the penalty on moving from the weights of fit's init.
    monotone, bounds: dicts by column, as in {"debt": "up"} and {"price": (None, 0)}.
    std_errors, covariance: give coefficients_. With them the default l2 is 0, or beside smooth "auto"; otherwise it is "1/rows".
    class_weight: "balanced", or a dict of weights by label.
    scale: "auto" rescales unlike columns before the penalty applies. coef_ is in the data's units either way.
    tol: the relative gap to prove; 1e-4 unless given.
    ignore, categorical, numeric, text, log, smooth, cross: lists of a table's columns, and for cross of pairs. smooth may be "all".
    verbose: shows the progress, in a notebook as a bar.
    flags: any other flags, as in {"method": "sgd", "epochs": 5}.
    ranks, launcher: train under `launcher -n ranks`, which is mpirun unless given.
    temp_dir: where the rows are handed over; all ranks must see it.

    After fit: classes_, coef_, intercept_, coef_names_, gap_bound_, l1_, l2_, summary_, n_features_in_ and feature_names_in_.
    """

    loss: str = "cross-entropy"
    class_weight: str | Mapping[Any, float] | None = None
    metric: str | None = None

    @property
    def coef_(self) -> Vector:
        """A row of weights for each class, or one row for the second of two."""
        return self._weights()

    @property
    def intercept_(self) -> Vector:
        return self._fitted().intercept

    def decision_function(self, X: Any) -> Vector:
        """The linear scores. Of two classes there is one, which is positive for classes_[1]."""
        scores = self._scores(X)
        if scores.shape[1] == 2:
            return scores[:, 1] - scores[:, 0]
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        scores = self.decision_function(X)
        return self.classes_[scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(int)]

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Vector:
        scores = self.decision_function(X)
        if scores.ndim == 2:
            return scipy.special.log_softmax(scores, axis=1)
        return scipy.special.log_expit(np.column_stack([-scores, scores]))

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Vector:
        """A column for each of classes_."""
        return np.exp(self.predict_log_proba(X))

    def _train_flags(self) -> dict[str, Any]:
        if self.loss not in (losses := ("cross-entropy", "logistic", "softmax", "hinge", "squared-hinge")):
            raise ValueError(f"loss is {self.loss!r}; a classifier's is one of {losses}")
        return super()._train_flags() | ({"class_weight": None} if isinstance(self.class_weight, Mapping) else {})

    def _flags_for_path(self, flags: dict[str, Any]) -> dict[str, Any]:
        if isinstance(self.class_weight, Mapping):
            raise ValueError(
                "a dict of class weights needs the labels in memory; with a path, give class_weight='balanced' or a column of weights"
            )
        return flags

    def _targets(self, y: NDArray[Any], weights: Vector | None, start: Any) -> Targets:
        classes, places = _classes(y)
        if start:
            known = {label: place for place, label in enumerate(start.classes_.tolist())}
            # A model's file keeps only text and numbers, so True has become "True".
            found = [known.get(label, known.get(str(label))) for label in classes.tolist()]
            if None in found:
                raise ValueError(
                    f"y has the class {classes.tolist()[found.index(None)]!r}, and init has only {list(known)}; fit a new model"
                )
            classes, places = start.classes_, np.array(found)[places]
        elif len(classes) == 1:
            raise ValueError(f"y has only one class, {classes.tolist()[0]!r}, so there is nothing to learn")
        if isinstance(self.class_weight, Mapping):
            unknown = [label for label in self.class_weight if label not in list(classes)]
            if unknown and any(label not in self.class_weight for label in classes):  # a fold may well lack a class
                raise ValueError(f"class_weight names {unknown}, and the classes are {classes.tolist()}")
            weights = np.array([self.class_weight.get(label, 1) for label in classes], float)[places] * (1 if weights is None else weights)
        return Targets(_numbers(classes)[places], weights, classes)

    def _adopt(self, model: Model, classes: Any, as_numbers: bool) -> None:
        labels = model.meta.get("labels")
        if not labels:
            raise ValueError("the labels are fractions, and no classes; use LocalSGDRegressor(loss='logistic')")
        if classes is None:
            classes = np.array(labels, object if any(isinstance(label, str) for label in labels) else None)
        elif as_numbers and labels != _numbers(classes).tolist():
            raise ValueError(
                f"the model's classes are {labels}, and those of y are {classes.tolist()}; give the earlier model as init= to fit"
            )
        self.classes_: NDArray[Any] = classes

    def _class_numbers(self) -> list[float]:
        return _numbers(self.classes_).tolist()

    def _model_file(self) -> bytes:
        model, labels = self._fitted(), self.classes_.tolist()
        if _are_numbers(self.classes_) or labels == model.meta["labels"]:
            return model.file
        names = [str(label) for label in self.classes_]
        return model.changed({"labels": names if all(names) and len(set(names)) == len(names) else [repr(label) for label in labels]})


def _classes(y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The different labels in order, and each row's place among them."""
    if y.dtype == object:
        labels = list(dict.fromkeys(y))
        # None, NaN, NaT and pandas' NA, which is not even unequal to itself.
        if any(label is None or not isinstance(same := label == label, bool | np.bool_) or not same for label in labels):
            raise ValueError("y has missing labels; leave out those rows")
        if all(isinstance(label, int | float | np.number | np.bool_) for label in labels) and (typed := np.array(labels)).dtype != object:
            return _classes(y.astype(typed.dtype))
        try:
            labels.sort()
        except TypeError:
            labels.sort(key=repr)
        places = {label: place for place, label in enumerate(labels)}
        return np.fromiter(labels, object, len(labels)), np.fromiter(map(places.__getitem__, y), np.intp, len(y))
    if y.dtype.kind in "fc":
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
    if y.dtype.kind in "mM" and np.isnat(y).any():
        raise ValueError("y has missing labels; leave out those rows")
    return np.unique(y, return_inverse=True)


def _are_numbers(classes: NDArray[Any]) -> bool:
    return classes.dtype.kind in "iuf" and bool((np.abs(classes.astype(float)) < 2**53).all())


def _numbers(classes: NDArray[Any]) -> Vector:
    """What the program calls the classes. As text, it would take "007" for 7 and "NA" for a gap."""
    return classes.astype(float) if _are_numbers(classes) else np.arange(len(classes), dtype=float)
