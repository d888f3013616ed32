"""Tables of pandas, polars and Arrow, seen alike. How cells become features is the program's business."""

import importlib.util
import sys
import unicodedata
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any, Self

import numpy as np
import scipy.sparse
from numpy.typing import NDArray


def is_pandas(x: object) -> bool:
    """pandas is optional, and whoever has a DataFrame has imported it."""
    return "pandas" in sys.modules and isinstance(x, sys.modules["pandas"].DataFrame)


def is_frame(x: object) -> bool:
    if type(x).__name__ == "LazyFrame":
        raise TypeError("X is a LazyFrame; give X.collect(), or the path of its files")
    return is_pandas(x) or hasattr(type(x), "__arrow_c_stream__") and hasattr(type(x), "schema")  # a single column has no schema


def has_pyarrow() -> bool:
    return sys.modules["pyarrow"] is not None if "pyarrow" in sys.modules else importlib.util.find_spec("pyarrow") is not None


def is_sparse(column: Any) -> bool:
    return hasattr(getattr(column, "dtype", None), "fill_value")


def fill_of(column: Any) -> Any:
    """What a sparse column does not store. pandas 3 marks a sparse matrix's zeros as NaN, and scikit-learn too takes that for 0."""
    fill = column.dtype.fill_value
    return column.dtype.subtype.type(0) if column.dtype.subtype.kind in "biuf" and sys.modules["pandas"].isna(fill) else fill


def name_of(label: Hashable) -> str:
    """What the program will call a column."""
    return unicodedata.normalize("NFC", " ".join(str(label).split())) or "(unnamed)"


@dataclass
class Frame:
    """The columns are pandas' series, NumPy's arrays or Arrow's."""

    labels: list[Hashable]
    names: list[str]
    columns: list[Any]
    rows: int

    @classmethod
    def of(cls, x: Any) -> Self:
        if is_pandas(x):
            labels, columns, rows = list(x.columns), [series for _, series in x.items()], len(x)
        elif has_pyarrow():
            from . import _arrow

            labels, columns, rows = _arrow.read(x)
        else:
            raise ImportError(f"a {type(x).__name__} of {type(x).__module__.partition('.')[0]} is handed over by pyarrow; install that")
        if not (labels and rows):
            raise ValueError(f"X has the shape {(rows, len(labels))}; give it at least one row and one column")
        return cls(labels, [name_of(label) for label in labels], columns, rows)

    @classmethod
    def of_array(cls, x: NDArray[Any], names: Sequence[str] | None = None) -> Self:
        places = range(x.shape[1])
        return cls(list(places), list(names or (f"x{place}" for place in places)), list(x.T), len(x))

    def places(self) -> dict[str, int]:
        places = {name: place for place, name in enumerate(self.names)}
        if len(places) < len(self.names):
            repeated = next(name for place, name in enumerate(self.names) if places[name] != place)
            raise ValueError(f"X has more than one column named {repeated!r}; columns are matched by name, so rename or drop one")
        return places

    def select(self, wanted: Iterable[Sequence[str]]) -> "Frame":
        """Finds each column by any of its spellings. A file's header may spell a name more loosely, but a frame's t1 is not t-1."""
        places, found, lacking = self.places(), [], []
        if "Unnamed: 0" in places:  # which the program takes for no name, and calls by its position
            places.setdefault(f"column {places['Unnamed: 0'] + 1}", places["Unnamed: 0"])
        for spellings in wanted:
            place = next((places[name] for name in spellings if name in places), None)
            if place is None:
                lacking.append(spellings[0])
            else:
                found.append((self.labels[place], spellings[0], self.columns[place]))
        if lacking:
            raise KeyError(lacking)
        labels, names, columns = map(list, zip(*found, strict=True))
        return Frame(labels, names, columns, self.rows)

    def is_sparse(self) -> bool:
        return all(is_sparse(column) and column.dtype.subtype.kind in "biuf" and fill_of(column) == 0 for column in self.columns)

    def matrix(self) -> Any:
        """The columns as numbers, which stay sparse if they all are."""
        if not self.is_sparse():
            from ._cells import numbers

            return np.column_stack([numbers(name, column) for name, column in zip(self.names, self.columns, strict=True)])
        arrays = [column.array for column in self.columns]
        starts = np.cumsum([0, *(len(array.sp_values) for array in arrays)])
        values, rows = np.concatenate([array.sp_values for array in arrays]), np.concatenate([array.sp_index.indices for array in arrays])
        return scipy.sparse.csc_matrix((values, rows, starts), (self.rows, len(arrays))).tocsr()

    def typed(self) -> "Frame":
        """The columns as they will be written, with one for each field of a struct."""
        return _format().typed(self)

    def write(self, file: IO[bytes]) -> None:
        """Writes a frame that has been typed."""
        self.places()
        # Without the space, a first "# " would be dropped as the mark of a comment.
        _format().write(file, [" " + name if name.startswith("#") else name for name in self.names], self.columns, self.rows)


def _format() -> Any:
    """Debian has pandas and no pyarrow."""
    return importlib.import_module("._arrow" if has_pyarrow() else "._records", __package__)


def like(x: Any, columns: Mapping[str, NDArray[Any]]) -> Any:
    """A table of the kind that x is. For anything else it is pandas', or without pandas the dict itself."""
    library = type(x).__module__.partition(".")[0]
    if library in ("polars", "pyarrow"):
        cells = {name: column.tolist() if column.dtype == object else column for name, column in columns.items()}
        return sys.modules["polars"].DataFrame(cells) if library == "polars" else sys.modules["pyarrow"].table(cells)
    if not importlib.util.find_spec("pandas"):
        return dict(columns)
    import pandas as pd

    return pd.DataFrame(columns, index=x.index if is_pandas(x) else None)
