"""Warnings that point at the user's own line."""

import sys
import warnings
from types import FrameType


def caller() -> tuple[FrameType | None, int]:
    """The nearest frame outside this package, and its distance from the one that asks, which is at 1."""
    frame: FrameType | None = sys._getframe(1)
    level = 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    return frame, level


def warn(text: str, category: type[Warning] = UserWarning) -> None:
    warnings.warn(text, category, stacklevel=caller()[1])
