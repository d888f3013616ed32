"""Hands a frame of pandas to the program as JSON records, where there is no pyarrow. It means the same, and is far slower.

CSV would leave the program to guess its header and separator, and pandas' own to_json rounds numbers.
"""

import json
import math
from collections.abc import Sequence
from typing import IO, Any

import numpy as np

from . import _cells
from ._frames import Frame, is_sparse

BATCH_CELLS = 1 << 18


def typed(frame: Frame) -> Frame:
    return Frame(
        frame.labels, frame.names, [_cells.plain(name, column) for name, column in zip(frame.names, frame.columns, strict=True)], frame.rows
    )


def write(file: IO[bytes], names: Sequence[str], columns: Sequence[Any], rows: int) -> None:
    step = max(1, BATCH_CELLS // len(columns))
    for first in range(0, rows, step):
        cells = [_values(name, column, slice(first, first + step)) for name, column in zip(names, columns, strict=True)]
        file.writelines(json.dumps(dict(zip(names, row, strict=True))).encode() + b"\n" for row in zip(*cells, strict=True))


def _values(name: str, column: Any, rows: slice) -> list[Any]:
    column = _cells.dense(column, rows) if is_sparse(column) else getattr(column, "iloc", column)[rows]
    if column.dtype.name == "category":
        categories = [*_values(name, _cells.plain(name, column.dtype.categories.to_series()), slice(None)), None]
        return [categories[code] for code in column.array.codes]
    if column.dtype.kind == "M":  # in UTC
        times = np.asarray(getattr(column, "values", column), "M8[us]")
        return np.where(np.isnat(times), None, np.datetime_as_string(times)).tolist()  # type: ignore[call-overload]
    if column.dtype.kind == "m":
        column = column / np.timedelta64(1, "D")
    cells = np.asarray(column, object)
    if column.dtype.kind not in "biuf":
        return _cells.texts(cells).tolist()
    return [None if lacking else str(cell) if math.isinf(cell) else cell for cell, lacking in zip(cells, _cells.absent(cells), strict=True)]
