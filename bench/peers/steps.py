"""One step on one core, against scikit-learn's averaged SGD on the same rows."""

import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import sklearn
from sklearn.linear_model import SGDClassifier

import rows
from cases import CLICKS, FASHION10, FASHION_BYTES, Case, gaussian
from measure import in_turns, run, train
from places import BINARY, size
from problems import L2, Matrix, Problem, Vector, saved_model
from results import Section, figure, quotients, ratio, spread

# Rows, features, non-zeros in a row, and the lead that is wanted.
SHAPES = [(581_000, 54, 54, 8), (60_000, 784, 784, 10), (40_000, 2000, 2000, 8), (400_000, 47_000, 75, 4)]
EPOCHS = 3


class Peer:
    """Keeps its last model, so that the quality can stand beside the time."""

    def __init__(self, x: Matrix, y: Vector, step: float) -> None:
        self.model = SGDClassifier("log_loss", alpha=L2, learning_rate="constant", eta0=step, average=True, tol=None, random_state=1)
        self.y = y
        # It gets whichever type it is faster with over one pass.
        self.x = min((x, x.astype(np.float64)), key=lambda x: self.fit(x, 1))

    def fit(self, x: Matrix, epochs: int) -> float:
        self.model.set_params(max_iter=epochs)
        with sklearn.config_context(assume_finite=True):
            start = time.perf_counter()
            self.model.fit(x, self.y)
            return 1e9 * (time.perf_counter() - start) / (epochs * len(self.y))

    def __call__(self) -> float:
        return self.fit(self.x, EPOCHS)


def ours(path: Path, step: float, kernel: str, *more: str) -> float:
    """Nanoseconds a row in the real trainer, shuffling included."""
    plain = ["--schedule", "oneshot", "--epochs", EPOCHS, "--average", "all", "--scale", "none", "--eval-every", 0, "--threads", 1]
    summary = train(path, "--method", "sgd", "--step", step, "--kernel", kernel, *plain, *more)
    return 1e9 * summary["seconds"]["compute"] / summary["gradients"]


def compare(out: Section) -> None:
    out.table(
        "A logistic step with L2 and averaging, in ns a row",
        *["Rows", "scikit-learn", "localsgd", "faster", "AVX2 alone", "faster", "BLAS-1", "reading", "over reading",
            "objective: theirs, ours"],
    )
    for count, features, nonzeros, lead in SHAPES:
        compare_case(out, gaussian(size(count), features, nonzeros), lead=lead)
    compare_case(out, FASHION_BYTES, values="/bytes", step=1e-7)
    compare_case(out, CLICKS, values="/ones", step=0.01)


def compare_case(out: Section, case: Case, lead: float = 0, values: str = "", step: float = 0.1) -> None:
    x, y = rows.load(case.path)
    x, (count, features), dense = x.astype(np.float32, copy=False), x.shape, isinstance(x, np.ndarray)
    path, peer, problem = case.path, Peer(x, y, step), Problem(x, y)
    shape = f"{count}x{features}" + ("" if dense else f":{x.nnz // count}") + values
    bare = json.loads(run([BINARY, "bench", "kernels", "--shape", shape, "--repeats", 3, "--json"]).output)["kernels"]["tables"][0]
    tiers = {tier["tier"]: tier["ns_per_row"]["median"] for tier in bare["tiers"]}
    contenders: dict[str, Callable[[], float]] = {"peer": peer, "best": lambda: ours(path, step, "auto")}
    if dense and "avx2" in tiers:
        contenders["avx2"] = lambda: ours(path, step, "avx2")
    times = in_turns(contenders)
    out.row(
        case.title,
        spread(times["peer"]),
        spread(times["best"]),
        ratio(times["peer"], times["best"]),
        *([figure(statistics.median(times["avx2"])), ratio(times["peer"], times["avx2"])] if "avx2" in times else ["", ""]),
        figure(tiers["blas"]) if dense else "",
        figure(bare["reading_ns_per_row"]["median"]),
        ratio([min(tiers.values())], [bare["reading_ns_per_row"]["median"]]),
        f"{problem.objective(np.column_stack([peer.model.coef_, peer.model.intercept_])):.4f}, {problem.objective(saved_model()):.4f}",
    )
    if lead:
        out.goal(f"A plain SGD step on {case.title}: scikit-learn over localsgd", quotients(times["peer"], times["best"]), least=lead)


def compare_softmax(out: Section, step: float = 0.005) -> None:
    x, classes = rows.load(FASHION10.path)
    path, peer = FASHION10.path, Peer(x, classes, step)
    times = in_turns({"peer": peer.__call__, "best": lambda: ours(path, step, "auto", "--loss", "softmax")})
    accuracy = np.mean(FASHION10.problem.scores(saved_model()).argmax(axis=1) == classes)
    out.table("SGD on ten-class Fashion-MNIST, in ns a row", "scikit-learn, one against all", "localsgd, softmax", "faster", "accuracy: theirs, ours")
    out.row(spread(times["peer"]), spread(times["best"]), ratio(times["peer"], times["best"]), f"{peer.model.score(x, classes):.1%}, {accuracy:.1%}")
