"""Thousands of workers on shared rows, beside the same loop in vectorised NumPy."""

import functools
import os
import sys
import time
from pathlib import Path

import numpy as np
import scipy.sparse
from sklearn.datasets import load_svmlight_file

from growth import PEAK
from measure import Summary, each, in_turns, on_cores, train
from places import WORK, size
from results import Section, figure, quotients, ratio, spread

WORKERS, L2, STEP = 8192, 1e-3, 0.2
# Yuan and Ma's runs take 4,096 steps, which cost the same each.
STEPS = 512


def sparse_loop(rows: scipy.sparse.csr_matrix, labels: np.ndarray, workers: int, local_steps: int) -> Summary:
    """Keeps a model for each worker in one array. A step touches only its rows' non-zeros, which is faster than dense rows."""
    width, features = np.diff(rows.indptr).max(), rows.shape[1]
    present = np.arange(width) < np.diff(rows.indptr)[:, None]
    columns, signed = np.full(present.shape, features), np.zeros(present.shape)  # short rows are padded with a spare column
    columns[present], signed[present] = rows.indices, rows.data
    signed *= labels[:, None]
    draws, firsts = np.random.default_rng(1), (features + 1) * np.arange(workers)[:, None]
    mean, models = np.zeros(features + 1), np.empty((workers, features + 1))
    flat, start = models.ravel(), time.perf_counter()
    for _ in range(STEPS // local_steps):
        models[:], scale = mean, 1.0
        for _ in range(local_steps):
            drawn = draws.integers(len(labels), size=workers)
            places, values = columns.take(drawn, axis=0) + firsts, signed.take(drawn, axis=0)
            weights = flat.take(places)
            slopes = 1 / (1 + np.exp(scale * np.einsum("ij,ij->i", weights, values)))
            scale *= 1 - STEP * L2
            flat[places] = weights + (STEP / scale * slopes)[:, None] * values
        mean = scale * models.mean(axis=0)
    return {"training": time.perf_counter() - start, "objective": objective(rows, labels, mean[:features])}


def dense_loop(rows: scipy.sparse.csr_matrix, labels: np.ndarray, workers: int, local_steps: int) -> Summary:
    """The loop as it is usually written."""
    signed, draws = rows.toarray() * labels[:, None], np.random.default_rng(1)
    mean, models = np.zeros(rows.shape[1]), np.empty((workers, rows.shape[1]))
    start = time.perf_counter()
    for _ in range(STEPS // local_steps):
        models[:] = mean
        for _ in range(local_steps):
            values = signed.take(draws.integers(len(labels), size=workers), axis=0)
            values *= (STEP / (1 + np.exp(np.einsum("ij,ij->i", models, values))))[:, None]
            models *= 1 - STEP * L2
            models += values
        mean = models.mean(axis=0)
    return {"training": time.perf_counter() - start, "objective": objective(rows, labels, mean)}


def objective(rows: scipy.sparse.csr_matrix, labels: np.ndarray, model: np.ndarray) -> float:
    return float(np.logaddexp(0, -labels * (rows @ model)).mean() + L2 / 2 * model @ model)


def ours(path: Path, workers: int, local_steps: int, cores: int) -> Summary:
    """Adds the peak resident size, in MB."""
    for file in WORK.glob("peak-*"):
        file.unlink()
    problem = ["--l2", L2, "--no-intercept", "--scale", "none", "--partition", "shared", "--workers", workers]
    plan = ["--schedule", local_steps, "--step", STEP, "--steps", STEPS, "--average", "none", "--eval-every", 0, "--threads", cores]
    summary = train(path, *problem, *plan, launcher=[*on_cores(cores), sys.executable, "-S", "-c", PEAK])
    return {**summary, "peak": int(next(WORK.glob("peak-*")).read_text()) * 1024 / 1e6}


def compare(out: Section) -> None:
    path, workers = Path(os.environ["A9A"]), size(WORKERS)
    rows, labels = load_svmlight_file(str(path))
    title = f"Seconds for {STEPS} steps of Local SGD on a9a, by each of {workers:,} workers on shared rows"
    out.table(title, "N", "program", "seconds", "over ours on one core", "over ours on two", "objective")
    peaks = []
    for local_steps in (256, 1):
        runs = in_turns({
            "localsgd, one core": functools.partial(ours, path, workers, local_steps, 1),
            "localsgd, two cores": functools.partial(ours, path, workers, local_steps, 2),
            "NumPy, dense rows": functools.partial(dense_loop, rows, labels, workers, local_steps),
            "NumPy, non-zeros only": functools.partial(sparse_loop, rows, labels, workers, local_steps),
        })
        one, two, *peers = (each(summaries, "training") for summaries in runs.values())
        for name, summaries in runs.items():
            seconds = each(summaries, "training")
            out.row(local_steps, name, spread(seconds), ratio(seconds, one), ratio(seconds, two), f"{summaries[0]['objective']:.4f}")
        out.goal(f"The faster NumPy loop's time over ours on one core, at N = {local_steps}", quotients(min(peers, key=sum), one), least=20)
        peaks += each(runs["localsgd, one core"], "peak")
    out.table("Peak memory of that run, in MB", "1 worker", f"{workers:,} workers")
    out.row(figure(ours(path, 1, 256, 1)["peak"]), figure(max(peaks)))
