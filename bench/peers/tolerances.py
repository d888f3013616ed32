"""LIBLINEAR at ever tighter tolerances, until it reaches a gap."""

import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cases import Case
from measure import on_cores
from places import WORK
from problems import Model
from results import figure


class Solver(NamedTuple):
    """The intercept is the weight of a constant feature, the bias, and so is penalised less as that grows."""

    number: int
    penalty: float
    bias: float
    centred: bool


class Reached(NamedTuple):
    seconds: float
    gap: float
    # Short says that the gap is still above the one that was wanted.
    short: bool
    shown: str


def reach(case: Case, solver: Solver, tolerances: tuple[str, ...], gap_of: Callable[[Model], float], wanted: float) -> Reached:
    saved = WORK / "liblinear.npy"
    script = Path(__file__).with_name("fit_liblinear_tolerances.py")
    command = [*on_cores(1), "/usr/bin/python3", script, case.path, *solver, saved, *tolerances]
    seconds, gap, tolerance = 0.0, float("inf"), ""
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:
        assert peer.stdin and peer.stdout
        for tolerance in tolerances:
            seconds = float(peer.stdout.readline())
            gap = gap_of(np.load(saved))
            print(f"-e {tolerance}: {seconds:.3g} s, gap {gap:.1e}", flush=True)
            if gap <= wanted or seconds > case.limit:
                break
            print(file=peer.stdin, flush=True)
    return Reached(seconds, gap, gap > wanted, "more than " * (gap > wanted) + f"{figure(seconds)} (`-e {tolerance}`)")
