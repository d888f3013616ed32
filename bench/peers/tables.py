"""Loading a table from CSV and from Parquet, beside pyarrow and polars. Each load is a process of its own, whose start is not timed."""

import functools
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

import clicklog
from measure import Summary, in_turns, run, train
from places import HERE, cached, size
from results import Section, figure, quotients, ratio, spread

LIBRARIES = ("pyarrow", "polars")
CATEGORIES = [f"C{k + 1}" for k in range(clicklog.CATEGORICALS)]


def write_numbers(path: Path) -> None:
    draws, rows = np.random.default_rng(1), size(1_000_000)
    columns = {f"x{i}": draws.normal(size=rows).round(6) for i in range(28)}
    pyarrow.csv.write_csv(pa.table({**columns, "label": (columns["x0"] + draws.normal(size=rows) > 0).astype(np.int64)}), path)


def as_parquet(text: Path, categories: list[str]) -> Path:
    """The same table, as pyarrow writes it by default."""
    options = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(categories, pa.string()), strings_can_be_null=True)
    return cached(f"{text.stem}.parquet",
        lambda path: pyarrow.parquet.write_table(pyarrow.csv.read_csv(text, convert_options=options), path))


def our_load(path: Path) -> Summary:
    return train(path, "--method", "newton", "--l2", 1, "--rounds", 1)


def their_load(library: str, path: Path, categories: list[str]) -> Summary:
    return {"seconds": {"load": float(run([sys.executable, HERE / "read_table.py", library, path, *categories]).output)}}


def compare_file(out: Section, title: str, path: Path, categories: list[str], goal: float) -> str:
    """Returns the fingerprint of the rows."""
    path.read_bytes()  # into the page cache
    peers = {library: functools.partial(their_load, library, path, categories) for library in LIBRARIES}
    peers |= {f"{library}, strings": functools.partial(their_load, library, path, []) for library in LIBRARIES if categories}
    runs = in_turns({"ours": functools.partial(our_load, path), **peers})
    ours, *theirs = ([each["seconds"]["load"] for each in turns] for turns in runs.values())
    theirs, as_strings = theirs[: len(LIBRARIES)], theirs[len(LIBRARIES) :]
    faster, bare = min(theirs, key=np.median), spread(min(as_strings, key=np.median)) if categories else ""
    out.row(title, figure(path.stat().st_size / 1e6), spread(ours), *map(spread, theirs), ratio(ours, faster), bare)
    out.goal(f"{title}: loading over the faster of pyarrow and polars", quotients(ours, faster), most=goal)
    return runs["ours"][0]["requested"]["data_fingerprint"]


def compare(out: Section) -> None:
    out.table("Loading a table, in seconds", "Table", "MB", "localsgd", *LIBRARIES, "over the faster",
        "the faster, with text left as strings")
    for title, text, categories, goal in (
        ("Click log", clicklog.log_file("csv"), CATEGORIES, 2.5),
        ("28 numbers", cached("numbers.csv", write_numbers), [], 3),
    ):
        rows = compare_file(out, f"{title}, CSV", text, categories, 1.2)
        if compare_file(out, f"{title}, Parquet", as_parquet(text, categories), categories, goal) != rows:
            raise RuntimeError(f"{title}: the two files give different rows")
