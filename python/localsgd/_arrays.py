"""Checks arrays and sparse matrices, and hands them to the program as internal/data/npz/sequence.go describes."""

from types import SimpleNamespace
from typing import IO, Any, cast

import numpy as np
import scipy.sparse
import sklearn
from numpy.typing import NDArray
from sklearn.utils import check_array

MAGIC = b"\x93localsgd arrays\n"


def checked(x: Any, estimator: object) -> Any:
    """Keeps the dtype and the order, so that nothing is copied. The program refuses infinity as it reads."""
    with sklearn.config_context(assume_finite=True):
        matrix = check_array(x, accept_sparse=("csr", "csc"), estimator=estimator, input_name="X")
    if matrix.dtype.kind in "mM":
        raise ValueError("X is an array of dates or durations; give it as a DataFrame")
    if np.ma.is_masked(x):
        return np.where(x.mask, np.nan, matrix)
    return matrix if matrix.dtype.kind in "biuf" and matrix.dtype.itemsize <= 8 else matrix.astype(np.float64)


def checked_cells(x: Any, estimator: object) -> NDArray[Any]:
    """For an array that is to be a table, and so may hold text and dates."""
    if scipy.sparse.issparse(x):
        raise ValueError(
            "X is a sparse matrix, and parameters such as smooth, log and group are for a table; give X.toarray(), or leave them out"
        )
    with sklearn.config_context(assume_finite=True):
        cells = check_array(np.array(x, object) if isinstance(x, list) else x, dtype=None, estimator=estimator, input_name="X")
    return np.where(x.mask, np.nan, cells) if np.ma.is_masked(x) else cells


def checked_weights(weights: Any, rows: int) -> NDArray[np.float64]:
    weights = check_array(
        np.full(rows, weights) if np.isscalar(weights) else weights, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has the shape {weights.shape}, and X has {rows} rows; give one weight for each")
    if not weights.any():
        raise ValueError("every sample weight is zero; give some rows a weight above zero")
    return weights


def write(file: IO[bytes], matrix: Any, y: NDArray[np.float64] | None = None, weights: NDArray[np.float64] | None = None) -> None:
    arrays: dict[str, Any] = {"X": matrix}
    if scipy.sparse.issparse(matrix):
        arrays = {
            "data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr, "shape": matrix.shape, "format": matrix.format.encode()
        }
    arrays |= {name: array for name, array in {"y": y, "sample_weight": weights}.items() if array is not None}
    file.write(MAGIC)
    for name, given in arrays.items():
        file.write(name.encode() + b"\n")
        array = np.asarray(given)
        # To a real file NumPy writes a whole array in one call, but one with strides a number at a time.
        np.save(file if array.flags.forc else cast(IO[bytes], SimpleNamespace(write=file.write)), array, allow_pickle=False)
