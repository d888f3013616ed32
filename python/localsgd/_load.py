"""Opens a model that the program or an estimator has saved."""

import json
import os
import zipfile
from pathlib import Path

from ._classifier import LocalSGDClassifier
from ._model import Model
from ._regressor import LocalSGDRegressor


def load(path: str | os.PathLike[str]) -> LocalSGDClassifier | LocalSGDRegressor:
    """Returns a fitted estimator for a model file, or for a run directory, which also gives summary_ and coefficients_.

    Its parameters are those of the objective. How the columns are read is kept by the model itself, and by a fit that continues from it.
    """
    path = Path(path)
    file = path / "model.npz" if path.is_dir() else path
    try:
        model = Model(file.read_bytes())
    except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
        if "newer localsgd" in str(error):
            raise
        raise ValueError(f"{file} is not a localsgd model, or it is corrupt; give what save wrote, or the directory of a run") from error
    names = ("loss", "l1", "l2", "fit_intercept", "scale", "huber_delta", "tweedie_power", "quantile")
    parameters = {name: model.meta[name] for name in names if name in model.meta}
    estimator = LocalSGDRegressor(**parameters) if model.meta["task"] == "regression" else LocalSGDClassifier(**parameters)
    estimator._adopt(model, None, False)
    estimator._model, estimator.summary_ = model, {}
    estimator._describe_input(None)
    if (path / "summary.json").is_file():
        estimator.summary_ = json.loads((path / "summary.json").read_text("utf-8"))
        estimator._read_coefficients(path)
    return estimator
