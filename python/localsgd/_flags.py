"""Parameters as the words of a command line. The program checks their values."""

import os
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

# The flags whose values are columns of a table, apart from the pairs of cross and the keys of LIMITS.
COLUMNS = ("ignore", "categorical", "numeric", "text", "log", "smooth", "group", "time", "offset", "exposure")
LIMITS = ("monotone", "bounds")
TAKE_ALL = ("smooth", *LIMITS)
DIRECTIONS = {"up": "up", 1: "up", "down": "down", -1: "down"}


def need_table(flags: Mapping[str, Any]) -> bool:
    given = (flags.get(flag) for flag in (*COLUMNS, "cross", "missing", "dates"))
    return bool(flags.get("mark_missing")) or any(value is not None and listed(value) for value in given)


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def pairs(cross: Any) -> list[list[Any]]:
    found = [] if cross is None else [listed(pair) for pair in listed(cross)]
    if any(len(pair) != 2 for pair in found):
        raise ValueError(f"cross is {cross!r}; give a list of pairs of columns, as in [('town', 'hour')]")
    return found


def limits(flag: str, value: Any) -> Mapping[Hashable, Any]:
    if value is None:
        return {}
    if flag == "monotone" and not (
        isinstance(value, Mapping) and all(isinstance(way, Hashable) and way in DIRECTIONS for way in value.values())
    ):
        raise ValueError(f"monotone is {value!r}; give a dict of columns, as in {{'income': 'down', 'debt': 'up'}}")
    if flag == "bounds" and not (isinstance(value, Mapping) and all(len(listed(ends)) == 2 for ends in value.values())):
        raise ValueError(f"bounds is {value!r}; give a dict of columns, as in {{'price': (None, 0), 'size': (0.5, 2)}}")
    return value


def words(flags: Mapping[str, Any]) -> list[str]:
    result = []
    for name, value in flags.items():
        flag = "--" + name.replace("_", "-")
        if value is None:
            continue
        if name == "monotone":
            result += [f"{flag}={column}:{DIRECTIONS[way]}" for column, way in limits(name, value).items()]
        elif name == "bounds":
            result += [
                f"{flag}={column}:" + ":".join("" if end is None else str(end) for end in ends)
                for column, ends in limits(name, value).items()
            ]
        elif isinstance(value, bool | np.bool_):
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


def threads(given: int | None) -> int | None:
    """joblib shares the cores between its workers by this variable, as do batch systems."""
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if given is None and limit.isdecimal() and int(limit) > 0:
        return min(int(limit), len(os.sched_getaffinity(0)))
    return given
