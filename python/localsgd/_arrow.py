"""Hands a frame to the program as an Arrow stream."""

import re
from collections.abc import Hashable, Iterator, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa

from . import _cells
from ._frames import Frame, is_sparse, name_of

# The program holds a batch whole, and a sparse column is dense for one batch at a time.
BATCH_CELLS, FEWEST_ROWS = 1 << 20, 1 << 10
UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def read(x: Any) -> tuple[list[Hashable], list[Any], int]:
    """The labels, columns and number of rows of whatever offers Arrow's stream interface."""
    table = x if isinstance(x, pa.Table) else pa.RecordBatchReader.from_stream(x).read_all()
    kept = [(name, column) for name, column in zip(table.column_names, table.columns, strict=True) if not UNNAMED_INDEX.fullmatch(name)]
    return [name for name, _ in kept], [column for _, column in kept], table.num_rows


def typed(frame: Frame) -> Frame:
    result = Frame([], [], [], frame.rows)
    for label, name, column in zip(frame.labels, frame.names, frame.columns, strict=True):
        for path, leaf in [("", column)] if _stays_sparse(column) else _leaves("", _array(name, column)):
            result.labels.append(f"{label}{path}" if path else label)
            result.names.append(name_of(name + path) if path else name)
            result.columns.append(leaf)
    return result


def _stays_sparse(column: Any) -> bool:
    return is_sparse(column) and column.dtype.subtype.kind in "biuf"


def _array(name: str, column: Any) -> Any:
    if isinstance(column, pa.ChunkedArray):
        return column
    column = _cells.dense(column) if is_sparse(column) else _cells.plain(name, column)
    if not isinstance(column.dtype, np.dtype) and column.dtype.name == "category":
        codes = column.array.codes
        categories = _array(name, column.dtype.categories.to_series())
        categories = categories.combine_chunks() if isinstance(categories, pa.ChunkedArray) else categories
        if pa.types.is_nested(categories.type) or pa.types.is_null(categories.type):
            categories = pa.array(_cells.texts(column.dtype.categories), pa.large_string())
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), categories)
    try:
        return pa.array(column, from_pandas=True)
    except (
        pa.ArrowInvalid,
        pa.ArrowTypeError,
        pa.ArrowNotImplementedError,
        OverflowError,
        UnicodeError,
    ):  # objects of mixed or unknown types
        return pa.array(_cells.texts(column), pa.large_string())


def _leaves(path: str, array: Any) -> Iterator[tuple[str, Any]]:
    if pa.types.is_struct(array.type):
        for field, values in zip(array.type, array.flatten(), strict=True):
            yield from _leaves(f"{path}.{field.name}", values)
    elif pa.types.is_null(array.type):
        yield path, array.cast(pa.float64())
    elif pa.types.is_string_view(array.type):  # each slice of a view would be written with the text of all
        yield path, array.cast(pa.large_string())
    else:
        yield path, array


def write(file: IO[bytes], names: Sequence[str], columns: Sequence[Any], rows: int) -> None:
    step = max(FEWEST_ROWS, BATCH_CELLS // len(columns))

    def piece(first: int) -> Any:
        some = slice(first, first + step)
        return pa.Table.from_arrays([_cells.dense(column, some) if is_sparse(column) else column[some] for column in columns], names)

    start = piece(0)
    with pa.ipc.new_stream(file, start.schema) as stream:
        stream.write_table(start)
        for first in range(step, rows, step):
            stream.write_table(piece(first))
