"""scikit-learn estimators that drive the localsgd program. See docs/python.md."""

from ._classifier import LocalSGDClassifier
from ._load import load
from ._regressor import LocalSGDRegressor

__all__ = ["LocalSGDClassifier", "LocalSGDRegressor", "load"]

# Pickles name a class by its module, and must not depend on the files behind this one.
LocalSGDClassifier.__module__ = LocalSGDRegressor.__module__ = __name__
