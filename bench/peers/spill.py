"""Training on four times --memory, beside the same run in memory. The disk is cached."""

import functools
import sys
from pathlib import Path

import numpy as np

from growth import PEAK
from measure import Summary, each, in_turns, train
from places import WORK, cached
from proven import required
from results import Section, figure, quotients, ratio, spread

# Even a quick run has this size, since the process alone takes tens of megabytes.
STORED_BYTES, MEMORY = 800_000_000, 200_000_000


def labels(scores: np.ndarray, draws: np.random.Generator) -> np.ndarray:
    return (scores + draws.logistic(size=len(scores)) > 0).astype(np.float64)


def write_dense(path: Path) -> None:
    draws, features = np.random.default_rng(1), 500
    values = draws.standard_normal((STORED_BYTES // 4 // features, features), dtype=np.float32)
    np.savez(path, X=values, y=labels(values @ draws.standard_normal(features, dtype=np.float32) / 10, draws))


def write_sparse(path: Path) -> None:
    draws, nonzeros, stride = np.random.default_rng(1), 250, 200
    rows = STORED_BYTES // 8 // nonzeros
    indices = draws.integers(stride, size=(rows, nonzeros), dtype=np.int32) + stride * np.arange(nonzeros, dtype=np.int32)
    values = draws.standard_normal((rows, nonzeros), dtype=np.float32)
    scores = np.einsum("ij,ij->i", values, draws.standard_normal(nonzeros * stride, dtype=np.float32)[indices]) / 10
    starts = nonzeros * np.arange(rows + 1)
    np.savez(path, data=values.ravel(), indices=indices.ravel(), indptr=starts, shape=(rows, nonzeros * stride), y=labels(scores, draws))


def solve(*arguments: object) -> Summary:
    """Adds the peak resident size, in bytes."""
    for file in WORK.glob("peak-*"):
        file.unlink()
    summary = required(train(*arguments, "--l2", 1e-4, launcher=[sys.executable, "-S", "-c", PEAK]))
    return {**summary, "total": summary["seconds"]["total"], "peak": 1024 * int(next(WORK.glob("peak-*")).read_text())}


def compare(out: Section) -> None:
    title = f"Loading and training {STORED_BYTES // 10**6} MB of rows to a proven 1e-4, in seconds"
    out.table(title, "Rows", "in memory", "rounds", f"in {MEMORY // 10**6} MB", "rounds", "time", "peak, MB")
    for name, write in {"dense": write_dense, "sparse": write_sparse}.items():
        path = cached(f"spill-{name}.npz", write)
        contenders = {"memory": functools.partial(solve, path), "disk": functools.partial(solve, path, "--memory", MEMORY, "--spill", WORK)}
        held, spilled = in_turns(contenders).values()
        times, peak = (each(spilled, "total"), each(held, "total")), max(each(spilled, "peak"))
        out.row(name, spread(times[1]), held[0]["rounds"], spread(times[0]), spilled[0]["rounds"], ratio(*times), figure(peak / 1e6))
        out.goal(f"The time for four times --memory over that in memory ({name})", quotients(*times), most=3)
        out.goal(f"The peak memory of that run over --memory ({name})", [peak / MEMORY], most=1)
