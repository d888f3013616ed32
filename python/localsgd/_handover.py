"""Writes the training rows for the program, and words the flags that name their columns."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _flags
from ._frames import Frame, has_pyarrow

PLAIN_NAME = re.compile(r"(?!all$)[A-Za-z][\w .-]*", re.ASCII)


@dataclass
class Targets:
    """Labels and weights as the program is to get them."""

    y: NDArray[np.float64]
    weights: NDArray[np.float64] | None
    classes: NDArray[Any] | None = None


def write(path: Path, x: Any, targets: Targets, flags: dict[str, Any]) -> dict[str, Any]:
    """Takes a checked matrix or a typed Frame, and returns the flags that read it."""
    with path.open("wb") as file:
        if not isinstance(x, Frame):
            _arrays.write(file, x, targets.y, targets.weights)
            return flags
        flags, own = dict(flags), Frame([], [], [], x.rows)
        for flag, values in {"label": targets.y, "weight": targets.weights}.items():
            if values is not None:
                name = f"({flag})"
                while name in x.names:
                    name = f"({name})"
                own = Frame([*own.labels, name], [*own.names, name], [*own.columns, values], x.rows)
                flags[flag] = name
        own = own.typed()
        Frame(x.labels + own.labels, x.names + own.names, x.columns + own.columns, x.rows).write(file)
    return _with_names(x, flags)


def with_indices(flags: dict[str, Any], labels: Sequence[Hashable], width: int, first: int) -> dict[str, Any]:
    """The limits on a matrix, whose columns have labels or count from 0, by the indices that the program gives them."""
    places = {label: place for place, label in enumerate(labels)}

    def index(label: Hashable, flag: str) -> int | str:
        place = places.get(label, label)
        if isinstance(place, int | np.integer) and 0 <= place < width:
            return int(place) + first
        if label != "all":
            raise ValueError(f"{flag} names the column {label!r}, which X lacks; it has {list(labels[:20]) or f'0 to {width - 1}'}")
        return "all"

    return flags | {
        flag: {index(label, flag): limit for label, limit in _flags.limits(flag, flags[flag]).items()} for flag in _flags.LIMITS
    }


def _with_names(frame: Frame, flags: dict[str, Any]) -> dict[str, Any]:
    """A label may be any object. A name that the program might split or misread goes by its position."""
    places = {label: place for place, label in enumerate(frame.labels)}

    def spell(label: Hashable, flag: str) -> str:
        if label not in places:
            if label == "all" and flag in _flags.TAKE_ALL or flag == "bounds" and "=" in str(label):  # one category's weight
                return str(label)
            raise ValueError(f"{flag} names the column {label!r}, which X lacks; it has {frame.labels[:20]}")
        if PLAIN_NAME.fullmatch(name := frame.names[places[label]]):
            return name
        text = f"+{places[label] + 1}"
        while text in frame.names:  # a name would win over a position
            text = "+0" + text[1:]
        return text

    given = {flag: value for flag, value in flags.items() if value is not None}
    chosen: dict[str, Any] = {
        flag: [spell(label, flag) for label in _flags.listed(given[flag])] for flag in _flags.COLUMNS if flag in given
    }
    if not has_pyarrow() and "init" not in given:  # JSON has no types
        named = {text for texts in chosen.values() for text in texts}
        categorical = (
            spell(label, "") for label, column in zip(frame.labels, frame.columns, strict=True) if column.dtype.name == "category"
        )
        chosen["categorical"] = chosen.get("categorical", []) + [text for text in categorical if text not in named]
    for flag in _flags.LIMITS:
        chosen[flag] = {spell(label, flag): limit for label, limit in _flags.limits(flag, given.get(flag)).items()}
    return flags | chosen | {"cross": [(spell(a, "cross"), spell(b, "cross")) for a, b in _flags.pairs(given.get("cross"))]}
