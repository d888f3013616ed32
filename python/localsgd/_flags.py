"""Parameters as the words of a command line. The program checks their values."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

# The flags whose values are columns of a table, apart from the pairs of cross.
COLUMNS = ("ignore", "categorical", "numeric", "text", "log", "group", "time", "offset", "exposure")


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def pairs(cross: Any) -> list[list[Any]]:
    found = [] if cross is None else [listed(pair) for pair in listed(cross)]
    if any(len(pair) != 2 for pair in found):
        raise ValueError(f"cross is {cross!r}; give a list of pairs of columns, as in [('town', 'hour')]")
    return found


def words(flags: Mapping[str, Any]) -> list[str]:
    result = []
    for name, value in flags.items():
        flag = "--" + name.replace("_", "-")
        if value is None:
            continue
        if isinstance(value, bool | np.bool_):
            result += [f"{flag}=true"] if value else []
        elif name == "cross":
            result += [f"{flag}={a}:{b}" for a, b in pairs(value)]
        elif name in (*COLUMNS, "test"):
            result += [f"{flag}={_text(each)}" for each in listed(value)]
        elif name in ("l1", "l2") and not isinstance(value, str):
            result.append(f"{flag}={','.join(str(float(each)) for each in listed(value))}")  # 0,5 could be a half
        else:
            result.append(f"{flag}={','.join(map(_text, listed(value)))}")
    return result


def _text(value: object) -> str:
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)
