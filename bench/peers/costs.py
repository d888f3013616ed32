"""A round and a load, each beside the least that it could cost."""

import functools
import json
import time

import numpy as np

from cases import CLICKS, FASHION, Case
from measure import in_turns, on_cores, run, train
from places import BINARY
from proven import prove
from results import Section, quotients, ratio, spread


def streaming_read() -> float:
    """The seconds in which one core reads a table of Fashion-MNIST's shape in order."""
    rows, features = FASHION.problem.x.shape
    measured = run([*on_cores(1), BINARY, "bench", "kernels", "--shape", f"{rows}x{features}", "--repeats", 3, "--json"])
    return json.loads(measured.output)["kernels"]["tables"][0]["streaming_ns_per_row"]["median"] * rows / 1e9


def mean_round() -> float:
    """All the time after loading is charged to the rounds, the last proof too."""
    summary = prove(FASHION, "--threads", 1, launcher=on_cores(1))
    return summary["training"] / summary["rounds"]


def compare_round(out: Section) -> None:
    times = in_turns({"round": mean_round, "read": streaming_read})
    out.table("A round on Fashion-MNIST on one core, in seconds", "a round", "a streaming read", "reads a round")
    out.row(spread(times["round"]), spread(times["read"]), ratio(times["round"], times["read"]))
    out.goal("A round on dense rows of 784 values over a streaming read of them", quotients(times["round"], times["read"]), most=6)


def numpy_load(case: Case) -> float:
    path, start = case.path, time.perf_counter()
    with np.load(path) as file:
        arrays = list(file.values())
    seconds = time.perf_counter() - start
    del arrays  # with the clock stopped
    return seconds


def our_load(case: Case, threads: int) -> float:
    return train(*case.flags, "--method", "newton", "--rounds", 1, "--threads", threads, launcher=on_cores(threads))["seconds"]["load"]


def compare_npz(out: Section) -> None:
    out.table("Loading an uncompressed .npz, in seconds", "Data", "numpy.load", "localsgd, 1 core", "over numpy.load", "2 cores", "over numpy.load")
    for case, goal in ((FASHION, 1.5), (CLICKS, 3)):
        numpy_load(case)  # into the page cache
        ours = functools.partial(our_load, case)
        times = in_turns({"numpy": functools.partial(numpy_load, case), "one": functools.partial(ours, 1), "two": functools.partial(ours, 2)})
        out.row(case.title, spread(times["numpy"]), *(cell for name in ("one", "two") for cell in (spread(times[name]), ratio(times[name], times["numpy"]))))
        for name, cores in (("one", "one core"), ("two", "two cores")):
            out.goal(f"{case.title}: loading the .npz on {cores} over numpy.load", quotients(times[name], times["numpy"]), most=goal)
