"""From 300 MB of LIBSVM text to a model within 1% of the optimum, whole processes."""

import functools
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from measure import WORK, in_turns, mpirun, ratio, row, run, spread, table, train
from problems import L2, fashion, fashion_text, last_model

TOLERANCE = 0.01


@dataclass
class Attempt:
    seconds: float
    excess: float


def ours(ranks: int) -> Attempt:
    seconds = train(fashion_text(), launcher=mpirun(ranks) if ranks else ())["wall"]
    return Attempt(seconds, fashion().excess(*last_model()))


def liblinear(settings: str) -> Attempt:
    cost = 1 / (L2 * len(fashion().y))
    seconds = run(["liblinear-train", "-q", "-c", cost, "-B", 1, *settings.split(), fashion_text(), "peer.model"]).seconds
    header, _, numbers = (WORK / "peer.model").read_text().partition("\nw\n")
    weights = np.array(numbers.split(), dtype=float) * (1 if "label 1 -1" in header else -1)
    return Attempt(seconds, fashion().excess(weights[:-1], weights[-1]))


def scikit_learn(settings: str) -> Attempt:
    seconds = run([sys.executable, Path(__file__).with_name("sklearn_fit.py"), fashion_text(), *settings.split(), "peer.npy"]).seconds
    weights = np.load(WORK / "peer.npy")
    return Attempt(seconds, fashion().excess(weights[:-1], weights[-1]))


def vowpal_wabbit(settings: str) -> Attempt:
    """It is given its own format, and builds its cache within the timed run."""
    fixed = "--quiet --loss_function logistic --holdout_off --cache --kill_cache --predict_only_model --readable_model peer.txt"
    seconds = run([sys.executable, "-m", "vowpalwabbit", fashion_text("fashion.vw", " | "), *fixed.split(), *settings.split()]).seconds
    constant = 11650396 % 2**18  # where it hashes the intercept
    weights = np.zeros(2**18)
    for line in (WORK / "peer.txt").read_text().splitlines():
        index, _, value = line.partition(":")
        if index.isdigit():
            weights[int(index)] = float(value.split()[0])
    return Attempt(seconds, fashion().excess(weights[1:785], weights[constant]))


def best_settings(peer: Callable[[str], Attempt], *ladders: list[str]) -> str:
    """Climbs each ladder until the model is good enough, and picks the fastest that is, or else the closest."""
    tried: dict[str, Attempt] = {}
    for ladder in ladders:
        for settings in ladder:
            tried[settings] = peer(settings)
            print(f"{peer.__name__} {settings}: {tried[settings].seconds:.2f} s, {tried[settings].excess:.2%}", file=sys.stderr)
            if tried[settings].excess <= TOLERANCE:
                break
    return min(tried, key=lambda settings: (max(tried[settings].excess, TOLERANCE), tried[settings].seconds))


def compare_training() -> None:
    contenders = {
        "localsgd, `mpirun -n 2`, no flags": functools.partial(ours, 2),
        "localsgd, `mpirun -n 1`, no flags": functools.partial(ours, 1),
        "localsgd, no launcher, no flags": functools.partial(ours, 0),
    }
    for name, peer, *ladders in [
        ("LIBLINEAR", liblinear, [f"-s 0 -e {e}" for e in (0.1, 0.03, 0.01)], [f"-s 7 -e {e}" for e in (100, 10, 1)]),
        ("scikit-learn", scikit_learn, [f"sgd {n}" for n in (2, 3, 4)], [f"lbfgs {n}" for n in (40, 60)]),
        ("Vowpal Wabbit", vowpal_wabbit, [f"--adaptive -l 0.1 --passes {n}" for n in (10, 20)], [f"--bfgs --l2 6 --passes {n}" for n in (40, 80)]),
    ]:
        settings = best_settings(peer, *ladders)
        contenders[f"{name}, `{settings}`"] = functools.partial(peer, settings)
    results = in_turns(contenders)
    table("Fashion-MNIST, from file to model", "Program", "seconds", "over localsgd on 2 ranks", "above the optimum")
    reference = [attempt.seconds for attempt in next(iter(results.values()))]
    for name, attempts in results.items():
        seconds, excess = [attempt.seconds for attempt in attempts], statistics.median(attempt.excess for attempt in attempts)
        row(name, spread(seconds), ratio(seconds, reference), f"{excess:.2%}" + (" (not within 1%)" if excess > TOLERANCE else ""))


def liblinear_load() -> float:
    """It checks its parameters only after it has read the file."""
    done = run(["liblinear-train", "-c", -1, fashion_text(), "peer.model"], check=False)
    if "C <= 0" not in done.errors:
        sys.exit(f"liblinear-train did not stop after loading:\n{done.errors}")
    return done.seconds


def our_load(ranks: int) -> float:
    return train(fashion_text(), "--steps", 1, "--threads", 1, launcher=mpirun(ranks))["seconds_spread"]["load"]["max"]


def compare_loading() -> None:
    our_load(1)  # brings the file into the page cache
    times = in_turns({"peer": liblinear_load, "one": lambda: our_load(1), "two": lambda: our_load(2)})
    table("Loading Fashion-MNIST, in seconds", "LIBLINEAR", "1 rank", "faster", "2 ranks", "faster than 1 rank")
    row(spread(times["peer"]), spread(times["one"]), ratio(times["peer"], times["one"]), spread(times["two"]), ratio(times["one"], times["two"]))
