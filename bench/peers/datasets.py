"""The rows and labels that the benchmark uses. Values are float32, so that every program can be given exactly the same ones."""

import gzip
import os
from pathlib import Path
from typing import TypeAlias

import numpy as np
import scipy.sparse
import scipy.special
from numpy.typing import NDArray
from sklearn.datasets import load_svmlight_file

from places import size
from problems import Matrix, Vector

FASHION = Path("/usr/share/datasets/fashion-mnist")

Rows: TypeAlias = tuple[Matrix, Vector]


def read_idx(name: str, header: int) -> NDArray[np.uint8]:
    return np.frombuffer(gzip.decompress((FASHION / name).read_bytes()), np.uint8, offset=header)


def fashion_classes() -> Rows:
    """The training images of Fashion-MNIST (Xiao, Rasul and Vollgraf), with pixels from 0 to 1."""
    pixels, classes = read_idx("train-images-idx3-ubyte.gz", 16).reshape(-1, 784), read_idx("train-labels-idx1-ubyte.gz", 8)
    rows = size(len(classes))
    return pixels[:rows] / np.float32(255), classes[:rows].astype(np.float64)


def fashion_binary() -> Rows:
    """Classes 0, 2 and 4 against the rest."""
    x, classes = fashion_classes()
    return x, np.where(np.isin(classes, (0, 2, 4)), 1.0, -1.0)


def fashion_bytes() -> Rows:
    """The same problem with the pixels as they are stored, from 0 to 255."""
    x, y = fashion_binary()
    return np.rint(x * 255).astype(np.uint8), y


def news20() -> Rows:
    """The raw word counts of 20 Newsgroups (Lang), as in LIBSVM's collection."""
    x, y = load_svmlight_file(os.environ["NEWS20"], dtype=np.float32)
    rows = size(len(y))
    return x[:rows, : size(x.shape[1])], np.unique(y[:rows], return_inverse=True)[1].astype(np.float64)


def draw_labels(random: np.random.Generator, scores: Vector) -> Vector:
    return np.where(random.random(len(scores)) < scipy.special.expit(scores), 1.0, -1.0)


def clicks() -> Rows:
    """A made-up click log. A row has one category from each of 26 fields of 4 to 400,000, drawn by a power law."""
    random, rows = np.random.default_rng(0), size(1_000_000)
    sizes = np.geomspace(4, size(400_000), 26).astype(int)
    first = np.r_[0, np.cumsum(sizes)]
    columns = np.stack([first[f] + np.minimum((count + 1) ** random.random(rows) - 1, count - 1).astype(int) for f, count in enumerate(sizes)], 1)
    scores = (random.normal(size=first[-1]) * 0.35)[columns].sum(1)
    starts = np.arange(0, columns.size + 1, len(sizes))
    x = scipy.sparse.csr_matrix((np.ones(columns.size, np.float32), columns.ravel().astype(np.int32), starts), (rows, first[-1]))
    return x, draw_labels(random, scores - scores.mean() - 1.5)


def tall_table() -> Rows:
    """A made-up table of 28 correlated, standardised columns: 14 bell-shaped, 7 skewed and 7 of two values."""
    random = np.random.default_rng(0)
    x = random.standard_normal((size(2_000_000), 28)) @ (random.standard_normal((28, 28)) / np.arange(1, 29)[:, None])
    x /= x.std(axis=0)
    x[:, 14:21] = np.exp(x[:, 14:21] * 0.7)
    x[:, 21:] = x[:, 21:] > np.linspace(0, 2, 7)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    scores = x @ random.standard_normal(28)
    return x.astype(np.float32), draw_labels(random, 2 * scores / scores.std() - 1)


def gaussian(rows: int, features: int, nonzeros: int) -> Rows:
    """Gaussian rows of length about 1, with noisy labels from a linear model."""
    random = np.random.default_rng(1)
    x: Matrix = random.standard_normal((rows, nonzeros), dtype=np.float32) / np.float32(np.sqrt(nonzeros))
    if nonzeros < features:
        gap = features // nonzeros
        columns = np.arange(nonzeros, dtype=np.int32) * gap + random.integers(gap, size=x.shape, dtype=np.int32)
        starts = np.arange(rows + 1, dtype=np.int32) * nonzeros
        x = scipy.sparse.csr_matrix((x.ravel(), columns.ravel(), starts), shape=(rows, features))
    scores = x @ random.standard_normal(features, dtype=np.float32)
    return x, np.sign(scores + 0.5 * random.standard_normal(rows))
