"""Large sparse problems from real text, the source of the installed Go.

A made-up click log has independent fields. These have nested and correlated features, as real logs and documents do.
"""

import collections
import itertools
import re
import subprocess
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path

import numpy as np
import scipy.sparse

from datasets import Rows
from places import size

TOKEN, WORD = re.compile(r"\w+|[^\w\s]"), re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
TOKEN_ROWS, LINE_ROWS, FOLDER_ROWS = size(1_000_000), size(400_000), size(30_000)

# A row's features, with repeats, and its label.
Example = tuple[Iterable[Hashable], float]


def files() -> Iterator[tuple[Path, str]]:
    """Go's files in a random order, without the long ones, which are mostly generated."""
    root = Path(subprocess.check_output(["go", "env", "GOROOT"], text=True).strip()) / "src"
    found = sorted(p for p in root.rglob("*.go") if p.is_file() and p.stat().st_size < 60_000 and not {"vendor", "testdata"} & set(p.parts))
    for i in np.random.default_rng(0).permutation(len(found)):
        yield found[i].relative_to(root), found[i].read_text(errors="replace")


def counted(examples: Iterable[Example], count: int) -> Rows:
    numbers: dict[Hashable, int] = {}
    indices: list[int] = []
    ends, labels = [0], []
    for features, label in itertools.islice(examples, count):
        indices += [numbers.setdefault(feature, len(numbers)) for feature in features]
        ends.append(len(indices))
        labels.append(label)
    x = scipy.sparse.csr_matrix((np.ones(len(indices), np.float32), np.array(indices, np.int32), ends), (len(labels), len(numbers)))
    x.sum_duplicates()
    return x, np.array(labels, np.float64)


def tokens() -> Rows:
    """Is a token a bracket? A row has 16 categories: the neighbouring tokens, their pairs, the file and its folders."""

    def examples() -> Iterator[Example]:
        for path, text in files():
            t, name, top = TOKEN.findall(text), str(path), path.parts[0]
            for i in range(5, len(t) - 2, 5):
                a, b, c, d, after, later = t[i - 1], t[i - 2], t[i - 3], t[i - 4], t[i + 1], t[i + 2]
                near = (a, b, c, d, later, a.lower()[:3], a[-2:], (a, b), (b, c), (a, later), (a, b, c), after[0].isupper())
                yield enumerate((*near, name, top, path.parts[:2], (top, a))), 1 if t[i] in "()[]{}" else -1

    return counted(examples(), TOKEN_ROWS)


def lines() -> Rows:
    """Is a line in a test file? A row counts its words and their pairs."""

    def examples() -> Iterator[Example]:
        for path, text in files():
            for words in filter(None, map(WORD.findall, text.splitlines()[::2])):
                yield [*map(str.lower, words), *itertools.pairwise(words)], 1 if path.name.endswith("_test.go") else -1

    return counted(examples(), LINE_ROWS)


def folders() -> Rows:
    """In which of the 20 largest folders is a block of 20 lines? A row counts its words."""
    split = ((path.parts[0], text.splitlines()) for path, text in files())
    blocks = [(top, " ".join(rows[i : i + 20])) for top, rows in split for i in range(20, len(rows) - 20, 20)]
    largest = [top for top, _ in collections.Counter(top for top, _ in blocks).most_common(20)]
    x, y = counted(((map(str.lower, WORD.findall(text)), largest.index(top)) for top, text in blocks if top in largest), FOLDER_ROWS)
    return x, np.unique(y, return_inverse=True)[1].astype(np.float64)  # a quick run may lack some
