"""The columns of pandas and NumPy that no file has a type for."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._frames import fill_of, is_sparse


def plain(name: str, column: Any) -> Any:
    """A period is the moment at which it starts, as in a Parquet file, and an interval is text."""
    dtype = column.dtype
    if dtype.kind == "c":
        raise ValueError(f"the column {name!r} holds complex numbers; give its real and imaginary parts as two columns")
    if isinstance(dtype, np.dtype):
        if dtype.kind == "f" and dtype.itemsize > 8:
            return column.astype(np.float64)
        return column if dtype.isnative else column.astype(dtype.newbyteorder("="))
    if dtype.name.startswith("period"):
        return column.dt.to_timestamp()
    return texts(column) if dtype.name.startswith("interval") else column


def dense(column: Any, rows: slice = slice(None)) -> NDArray[Any]:
    array = column.array[rows]
    values = np.full(len(array), fill_of(column), array.sp_values.dtype)
    values[array.sp_index.indices] = array.sp_values
    return values


def absent(cells: NDArray[Any]) -> Any:
    if "pandas" in sys.modules:
        return sys.modules["pandas"].isna(cells)
    return [cell is None or cell != cell for cell in cells]


def texts(column: Any) -> NDArray[np.object_]:
    """What the cells would be in a CSV file, and None where they are missing."""
    cells = np.asarray(column, object)
    return np.array([None if lacking else _text(cell) for cell, lacking in zip(cells, absent(cells), strict=True)], object)


def _text(cell: object) -> str:
    return (cell if isinstance(cell, bytes) else str(cell).encode(errors="backslashreplace")).decode(errors="backslashreplace")


def numbers(name: str, column: Any) -> NDArray[np.float64]:
    cells = dense(column) if is_sparse(column) else np.asarray(column)
    try:
        if cells.dtype.kind not in "cmM":
            return (np.where(absent(cells), np.nan, cells) if cells.dtype == object else cells).astype(np.float64)
    except (TypeError, ValueError):
        pass
    raise ValueError(f"the column {name!r} does not hold numbers, and the model was fitted on a matrix; fit it on a frame, or give numbers")
