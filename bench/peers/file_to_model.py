"""From 300 MB of LIBSVM text to a model within 1e-4 of the optimum, whole processes."""

import functools
import sys
from collections.abc import Callable

import numpy as np

import search
from accuracy import outcome
from cases import FASHION
from fitter import Fit, Point
from measure import Command, in_turns, mpirun, run, train
from peers import PEERS
from places import HERE, PATIENCE, WORK
from problems import Model
from proven import TOLERANCE, required, verified
from results import Section, ratio, spread

MODEL = WORK / "peer.model"
GOAL = 10


def timed(command: Command, read: Callable[[], Model], limit: float) -> Fit:
    try:
        return Fit([Point(run(command, limit=limit).seconds, FASHION.gap(read()))], False)
    except TimeoutError:
        return Fit([], True)


def liblinear(variant: str, limit: float, level: str) -> Fit:
    settings = dict(word.partition("=")[::2] for word in f"{variant} {level}".split())
    flags = [word for key, value in settings.items() for word in (f"-{key}", value)]

    def read() -> Model:
        header, _, numbers = MODEL.read_text().partition("\nw\n")
        weights = np.array(numbers.split(), dtype=float) * (1 if "label 1 -1" in header else -1)
        weights[-1] *= float(settings["B"])
        return weights[None]

    return timed(["liblinear-train", "-q", "-c", 1 / (FASHION.l2 * len(FASHION.problem.y)), *flags, FASHION.text(), MODEL], read, limit)


def spark(_: str, limit: float, level: str) -> Fit:
    command = [sys.executable, HERE / "spark.py", FASHION.text(), FASHION.l2, MODEL, level.partition("=")[2], FASHION.problem.x.shape[1]]
    return timed(command, lambda: np.fromfile(MODEL)[None], limit)


def compare(out: Section) -> None:
    def ours(launcher: Command) -> float:
        return required(verified(FASHION, train(FASHION.text(), "--l2", FASHION.l2, launcher=launcher)))["wall"]

    FASHION.text().read_bytes()  # into the page cache
    times = in_turns({"no launcher": functools.partial(ours, []), "`mpirun -n 2`": functools.partial(ours, mpirun(2))})
    reference = times["no launcher"]
    out.table("Fashion-MNIST, from text to a gap of 1e-4", "Program", "seconds", "over localsgd")
    for name, seconds in times.items():
        out.row(f"localsgd, only `--l2`, {name}", spread(seconds), ratio(seconds, reference))

    limit = 30 * PATIENCE
    for name, keys, fit in [("LIBLINEAR", ["primal", "dual"], liblinear), ("Spark MLlib", ["spark"], spark)]:
        # These are the settings that trained fastest in memory, but liblinear-train cannot centre its rows.
        records = {variant: record for key in keys for variant, record in search.records_of(FASHION, key).items()}
        variants = {variant: levels for key in keys for variant, levels in PEERS[key].variants(FASHION).items() if "centre" not in variant}
        variant, levels = search.choose(records, variants, TOLERANCE)
        found = outcome([(variant, search.climb(functools.partial(fit, variant, limit), levels, limit, TOLERANCE))], TOLERANCE)
        ratios = [found.seconds / seconds for seconds in reference if found.seconds < float("inf")]
        out.row(name, found, "more than " * (not found.reached) + spread(ratios, "x") if ratios else "")
        out.goal(f"Fashion-MNIST, from text to 1e-4: {name} over localsgd with no flags", ratios, least=GOAL, lower_bound=not found.reached)


def liblinear_load() -> float:
    """It checks its parameters only after it has read the file."""
    done = run(["liblinear-train", "-c", -1, FASHION.text(), MODEL], check=False)
    if "C <= 0" not in done.errors:
        raise RuntimeError(f"liblinear-train did not stop after loading:\n{done.errors}")
    return done.seconds


def our_load(ranks: int) -> float:
    summary = train(FASHION.text(), "--method", "newton", "--l2", 1, "--rounds", 1, "--threads", 1, launcher=mpirun(ranks))
    return summary["seconds_spread"]["load"]["max"]


def compare_loading(out: Section) -> None:
    FASHION.text().read_bytes()
    times = in_turns({"peer": liblinear_load, "one": lambda: our_load(1), "two": lambda: our_load(2)})
    out.table("Loading Fashion-MNIST's text, in seconds", "LIBLINEAR", "1 rank", "faster", "2 ranks", "faster than 1 rank")
    out.row(spread(times["peer"]), spread(times["one"]), ratio(times["peer"], times["one"]), spread(times["two"]), ratio(times["one"], times["two"]))
