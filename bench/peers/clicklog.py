"""A click log from text to model: localsgd on the CSV file with no flags, beside one pass of Vowpal Wabbit over its own format."""

import functools
import itertools
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from vowpalwabbit import Workspace

from measure import each, in_turns, train
from places import WORK, cached, size
from results import Section, quotients, ratio, spread

ROWS, TEST_ROWS, COUNTS, CATEGORICALS = size(1_000_000), size(150_000), 13, 26
# Vowpal Wabbit's penalty is for each example. Its rate matters more, so both are searched.
VW_SETTINGS = list(itertools.product(("0.5", "0.1"), ("0", "1e-6", "1e-5")))
VW = ["--quiet", "--loss_function", "logistic", "-b", "22"]


@functools.cache
def make_log() -> tuple[NDArray[np.int64], list[list[str]]]:
    """Labels, and columns of cells: log-normal counts, then 32-bit ids drawn by a power law. Some cells are empty."""
    draws, rows = np.random.default_rng(0), ROWS + TEST_ROWS
    score, columns = np.zeros(rows), []

    def add(cells: NDArray[np.str_], effects: NDArray[np.float64], empty_share: float) -> None:
        empty = draws.random(rows) < empty_share
        score[~empty] += effects[~empty]
        columns.append(np.where(empty, "", cells).tolist())

    for k, sigma in enumerate(np.linspace(1, 2.5, COUNTS)):
        counts = draws.lognormal(k / 4, sigma, rows).astype(np.int64)
        logs = np.log1p(counts)
        add(counts.astype("U10"), draws.normal(0, 0.1) * (logs - logs.mean()), 0.1 * (k % 4))
    for k, values in enumerate(np.geomspace(4, 2_000_000, CATEGORICALS).astype(int)):
        drawn = np.minimum((values + 1) ** draws.random(rows) - 1, values - 1).astype(int)
        names = np.frombuffer(draws.bytes(4 * values).hex().encode(), "S8")
        add(names[drawn].astype("U8"), draws.normal(0, 0.3, values)[drawn], 0.2 * (k % 5 == 0))
    return (draws.random(rows) < 1 / (1 + np.exp(score.mean() + 1.5 - score))).astype(np.int64), columns


def lines(kind: str, first: int, end: int) -> Iterator[str]:
    labels, columns = make_log()
    names = [f"I{k + 1}" for k in range(COUNTS)] + [f"C{k + 1}" for k in range(CATEGORICALS)]
    records = zip(labels[first:end].tolist(), zip(*(column[first:end] for column in columns), strict=True), strict=True)
    if kind == "csv":
        yield f"label,{','.join(names)}\n"
        yield from (f"{label},{','.join(cells)}\n" for label, cells in records)
        return
    # Random ids need no namespace for each column, and one is quicker to parse.
    for label, cells in records:
        counts = " ".join([f"{name}:{cell}" for name, cell in zip(names[:COUNTS], cells[:COUNTS], strict=True) if cell])
        yield f"{2 * label - 1} |i {counts} |c {' '.join(filter(None, cells[COUNTS:]))}\n"


def log_file(kind: str, test: bool = False) -> Path:
    def write(path: Path) -> None:
        with path.open("w") as file:
            file.writelines(lines(kind, ROWS, ROWS + TEST_ROWS) if test else lines(kind, 0, ROWS))

    return cached(f"clicklog{'-test' * test}.{kind}", write)


def vw_pass(rate: str, penalty: str) -> float:
    """The seconds from the text to the saved model, without the start of Python."""
    arguments = [*VW, "--data", str(log_file("vw")), "--learning_rate", rate, "--l2", penalty, "--final_regressor", str(WORK / "clicklog.model")]
    start = time.perf_counter()
    Workspace(arg_list=arguments).finish()
    return time.perf_counter() - start


def vw_loss(rate: str, penalty: str) -> float:
    vw_pass(rate, penalty)
    test, scores = log_file("vw", test=True), WORK / "clicklog.scores"
    arguments = ["--quiet", "--testonly", "--initial_regressor", str(WORK / "clicklog.model"), "--data", str(test), "--predictions", str(scores)]
    Workspace(arg_list=arguments).finish()
    labels = np.array([-1 if line[0] == "-" else 1 for line in test.read_text().splitlines()])
    return float(np.logaddexp(0, -labels * np.loadtxt(scores)).mean())


def prepare() -> None:
    for kind, test in itertools.product(("csv", "vw"), (False, True)):
        log_file(kind, test)
    make_log.cache_clear()


def compare(out: Section) -> None:
    prepare()
    runs = in_turns({"ours": lambda: train(log_file("csv")), "vw": lambda: {"wall": vw_pass("0.5", "0")}})
    if not all(summary["converged"] for summary in runs["ours"]):
        raise RuntimeError("localsgd did not prove its optimum")
    ours, theirs = each(runs["ours"], "wall"), each(runs["vw"], "wall")
    title = f"A click log of {ROWS:,} rows, from text to model with no flags, in seconds"
    out.table(title, "localsgd, proven", "of which loading", "Vowpal Wabbit, one pass", "ratio")
    out.row(spread(ours), spread([summary["seconds"]["load"] for summary in runs["ours"]]), spread(theirs), ratio(ours, theirs))
    out.goal("Click log: CSV to a proven optimum over one pass of Vowpal Wabbit", quotients(ours, theirs), most=1)

    chosen = train(log_file("csv"), "--test", log_file("csv", test=True))
    our_losses = {f"no flags, which chose --l2 {chosen['settings']['l2']:.2g}": chosen["test"]["loss"]}
    vw_losses = {f"--learning_rate {rate} --l2 {l2}": vw_loss(rate, l2) for rate, l2 in VW_SETTINGS}
    out.table(f"The click log's held-out loss, on {TEST_ROWS:,} rows", "Program", "settings", "loss")
    for program, losses in (("localsgd", our_losses), ("Vowpal Wabbit", vw_losses)):
        for settings, loss in losses.items():
            out.row(program, f"`{settings}`", f"{loss:.5f}")
    out.goal("Click log: the held-out loss with no flags over Vowpal Wabbit's best",
        [min(our_losses.values()) / min(vw_losses.values())], most=1)
