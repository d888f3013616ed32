"""The problems on which programs are compared, with their files and optima kept in the cache."""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import scipy.sparse

import datasets
import go_source
import rows
from measure import train
from places import PATIENCE, QUICK, cached
from problems import L2, NARROW, Model, Problem, saved_model


@dataclass
class Case:
    name: str
    title: str
    make: Callable[[], datasets.Rows]
    full_limit: float = 0
    loss: str = "logistic"
    l2: float = L2
    # The variable that names its file, if it cannot be installed.
    variable: str = ""

    @property
    def available(self) -> bool:
        return not self.variable or bool(os.environ.get(self.variable))

    @property
    def limit(self) -> float:
        """The seconds that a program may train for."""
        return (1 if QUICK else self.full_limit) * PATIENCE

    @property
    def path(self) -> Path:
        return cached(f"{self.name}.npz", lambda path: rows.save(path, *self.make()))

    @property
    def flags(self) -> list[object]:
        """What states this problem to localsgd."""
        return [self.path, "--loss", self.loss, "--l2", self.l2, "--scale", "none"]

    @functools.cached_property
    def problem(self) -> Problem:
        return Problem(*rows.load(self.path), self.loss, self.l2)

    @property
    def dense(self) -> bool:
        return not scipy.sparse.issparse(self.problem.x)

    @functools.cached_property
    def optimum(self) -> float:
        return float(cached(f"{self.name}.optimum", lambda path: path.write_text(repr(self.problem.solve(self.start())))).read_text())

    def start(self) -> Model | None:
        """Saves scikit-learn many minutes on a wide problem. Its optimum is checked, wherever it starts."""
        if self.problem.outputs * self.problem.x.shape[1] <= NARROW or self.loss == "squared":
            return None
        train(*self.flags, "--precision", 64, "--tol", 1e-13)
        return saved_model()

    def gap(self, model: Model) -> float:
        return self.problem.objective(model) / self.optimum - 1

    def text(self, suffix: str = "svm") -> Path:
        """The rows as LIBSVM text, or with the suffix "vw" as Vowpal Wabbit's."""

        def write(path: Path) -> None:
            x, separator = scipy.sparse.csr_matrix(self.problem.x), " | " if suffix == "vw" else " "
            with path.open("w") as file:
                for start, end, label in zip(x.indptr[:-1], x.indptr[1:], self.problem.y, strict=True):
                    entries = map("{}:{:.6g}".format, (x.indices[start:end] + 1).tolist(), x.data[start:end].tolist())
                    file.write(f"{label:.0f}{separator}{' '.join(entries)}\n")

        return cached(f"{self.name}.{suffix}", write)


def gaussian(count: int, features: int, nonzeros: int) -> Case:
    title = f"{count:,} x {features:,}" + (f", {nonzeros} non-zeros" if nonzeros < features else "")
    return Case(f"gaussian-{count}-{features}-{nonzeros}", title, functools.partial(datasets.gaussian, count, features, nonzeros))


FASHION = Case("fashion", "Fashion-MNIST", datasets.fashion_binary, 12)
# The penalty gives it the same optimum, with weights 255 times as small.
FASHION_BYTES = Case("fashion-bytes", "Fashion-MNIST as bytes", datasets.fashion_bytes, l2=L2 * 255**2)
CLICKS = Case("clicks", "Clicks", datasets.clicks, 16, l2=1e-5)
FASHION10 = Case("fashion10", "Ten-class Fashion-MNIST", datasets.fashion_classes, 20, "softmax")
NEWS20 = Case("news20", "news20", datasets.news20, 25, "softmax", variable="NEWS20")
TALL = Case("tall", "Tall table", datasets.tall_table, 6)
TOKENS = Case("tokens", "Go tokens", go_source.tokens, 20, l2=1 / go_source.TOKEN_ROWS)
LINES = Case("lines", "Go lines", go_source.lines, 12, l2=1 / go_source.LINE_ROWS)
FOLDERS = Case("folders", "Go folders", go_source.folders, 25, "softmax", l2=1 / go_source.FOLDER_ROWS)
CASES = {case.name: case for case in (FASHION, CLICKS, FASHION10, NEWS20, TALL, TOKENS, LINES, FOLDERS)}
