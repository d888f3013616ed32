"""Ten smooth columns on a million rows, against mgcv's bam."""

import functools
import json
import statistics
from pathlib import Path

import numpy as np

from measure import each, in_turns, run, train
from places import BINARY, HERE, RUN, cached, size
from results import Section, quotients, spread

ROWS, COLUMNS = size(1_000_000), 10
FAMILIES = {"logistic": "binomial", "squared": "gaussian"}


def write(loss: str, rows: int, seed: int, path: Path) -> None:
    """Every column has a curve: the three of Gu and Wahba's example, which mgcv's gamSim makes, a step and a logarithm, each twice."""
    draws = np.random.default_rng(seed)
    x = draws.random((rows, COLUMNS)).round(6)
    a, b, c, d, e = (x[:, k::5] for k in range(5))
    terms = 2 * np.sin(np.pi * a) + np.exp(2 * b) + 0.2 * c**11 * (10 * (1 - c)) ** 6 + 10 * (10 * c) ** 3 * (1 - c) ** 10
    scores = (terms + 2 * np.tanh(10 * (d - 0.5)) + np.log(e + 0.02)).sum(axis=1) / 4 - 3.5
    y = scores > draws.logistic(size=rows) if loss == "logistic" else scores + draws.normal(size=rows)
    header = ",".join([*(f"x{k}" for k in range(COLUMNS)), "y"])
    np.savetxt(path, np.column_stack([x, y]), fmt="%.6g", delimiter=",", header=header, comments="")


def files(loss: str) -> list[Path]:
    parts = {"train": (ROWS, 1), "test": (ROWS // 5, 2)}
    return [cached(f"curves-{loss}-{part}.csv", functools.partial(write, loss, *how)) for part, how in parts.items()]


def ours(loss: str) -> dict[str, float]:
    data, test = files(loss)
    summary = train(data, "--label", "y", "--loss", loss, "--smooth", "all")
    if not summary["converged"]:
        raise RuntimeError(f"the {loss} fit with curves is not proven")
    judged = run([BINARY, "evaluate", RUN / "model.npz", test, "--json"])
    return {"seconds": summary["wall"], "loss": json.loads(judged.output)["loss"]}


def theirs(loss: str) -> dict[str, float]:
    seconds, held_out = run(["Rscript", HERE / "fit_bam.R", FAMILIES[loss], *files(loss)]).output.split()
    return {"seconds": float(seconds), "loss": float(held_out)}


def compare(out: Section) -> None:
    title = f"Ten smooth columns, {ROWS:,} rows, two cores"
    out.table(title, "Loss", "localsgd, seconds from CSV", "`bam`, seconds from memory", "faster", "held-out loss", "`bam`'s")
    for loss in FAMILIES:
        runs = in_turns({"ours": functools.partial(ours, loss), "bam": functools.partial(theirs, loss)})
        seconds, losses = ({name: each(results, field) for name, results in runs.items()} for field in ("seconds", "loss"))
        ratios = quotients(seconds["bam"], seconds["ours"])
        held_out = [f"{statistics.median(losses[name]):.5f}" for name in runs]
        out.row(loss, spread(seconds["ours"]), spread(seconds["bam"]), spread(ratios, "x"), *held_out)
        out.goal(f"Ten smooth columns, {loss} loss: bam's seconds over localsgd's", ratios, least=5)
        out.goal(
            f"Ten smooth columns, {loss} loss: localsgd's held-out loss over bam's", quotients(losses["ours"], losses["bam"]), most=1.01
        )
