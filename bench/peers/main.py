"""Times localsgd beside its peers, one program at a time. See run.sh."""

import functools
import importlib.metadata
import os
import shutil
import sys
import time
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path

import threadpoolctl

import accuracy
import against
import automatic
import clicklog
import cores
import costs
import cross_validation
import curves
import estimator
import file_to_model
import forms
import growth
import hinge
import lasso
import link
import messages
import one_row
import plot
import ranks
import results
import search
import sgd_ranks
import shared_workers
import spill
import steps
import tables
from cases import CASES, FASHION, NEWS20, gaussian
from measure import run
from peers import PEERS
from places import BINARY, WORK, size
from results import Section

DEFAULT: dict[str, Callable[[Section], None]] = {
    **{f"train:{name}": functools.partial(accuracy.compare, case) for name, case in CASES.items()},
    "lasso": lasso.compare,
    "hinge": hinge.compare,
    "cv": cross_validation.compare,
    "curves": curves.compare,
    "cores": cores.compare,
    "ranks:rounds": ranks.compare_rounds,
    "ranks:two": ranks.compare_two,
    "ranks:memory": ranks.compare_memory,
    "file": file_to_model.compare,
    "python": estimator.compare,
    "one-row": one_row.compare,
    "clicklog": clicklog.compare,
    "messages": messages.compare,
    "round": costs.compare_round,
    "npz": costs.compare_npz,
    "tables": tables.compare,
    "spill": spill.compare,
    "memory": growth.compare_memory,
    "growth": growth.compare_sizes,
    "bytes": forms.compare,
    "steps": steps.compare,
    "shared": shared_workers.compare,
    "against": against.compare,
}
EXTRA: dict[str, Callable[[Section], None]] = {
    "text": file_to_model.compare_loading,
    "softmax-steps": steps.compare_softmax,
    "link": link.compare,
    "sgd-ranks": sgd_ranks.compare,
    "automatic": automatic.tabulate,
}
SECTIONS = DEFAULT | EXTRA
# The variables without which a section is left out, and what they name.
NEEDS = {"shared": ["A9A"], "train:news20": [NEWS20.variable], "against": [NEWS20.variable, "AGAINST"]}
MEANINGS = {
    NEWS20.variable: "news20.bz2 from LIBSVM's data sets, which may not be passed on",
    "A9A": "a9a from LIBSVM's data sets",
    "AGAINST": "another build of localsgd",
}


def describe_machine() -> str:
    processor = next((line for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line), ": unknown")
    return f"{len(os.sched_getaffinity(0))} cores of{processor.partition(':')[2]}; load average {os.getloadavg()[0]:.1f}"


def describe_programs(out: Section) -> None:
    out.table("Programs", "Name", "version")
    out.row("localsgd", "; ".join(" ".join(line.split()) for line in run([BINARY, "version"]).output.splitlines()))
    for name in ("liblinear-tools", "r-cran-glmnet", "r-cran-mgcv"):
        out.row(name, run(["dpkg-query", "--show", "--showformat", "${Version}", name]).output)
    for name in ("scikit-learn", "glum", "vowpalwabbit", "pyspark", "numpy", "pyarrow", "polars"):
        out.row(name, importlib.metadata.version(name))


def prepare() -> None:
    """Makes the files, the optima and the choice of settings, all of which are kept."""
    generated = [case for pair in growth.PAIRS.values() for case in pair] + [gaussian(size(count), *shape) for count, *shape, _ in steps.SHAPES]
    for path in (FASHION.text(), *(case.path for case in generated)):
        print(f"{path.name} is ready", file=sys.stderr)
    clicklog.prepare()
    for loss in curves.FAMILIES:
        curves.files(loss)
    for case in (case for case in CASES.values() if case.available):
        print(f"{case.title}: the optimum is {case.optimum:.12f}", file=sys.stderr)
        for key, peer in PEERS.items():
            if peer.solves(case):
                search.records_of(case, key)


def measure(name: str, section: Callable[[Section], None]) -> bool:
    out, start = Section(describe_machine()), time.monotonic()
    try:
        section(out)
    except Exception:
        # Its failure replaces its earlier results, and the other sections still run.
        out.goals.append({"what": f"Section {name}", "ratios": [], "shown": "failed", "goal": "", "met": "no"})
        traceback.print_exc()
        return False
    finally:
        out.finished, out.seconds = time.strftime("%Y-%m-%d %H:%M"), time.monotonic() - start
        shutil.rmtree(WORK / "spark-scratch", ignore_errors=True)
        results.store(name, out)
    return True


def main(words: list[str]) -> None:
    known = [*SECTIONS, "train", "ranks", "prepare"]
    if unknown := set(words) - set(known):
        sys.exit(f"there is no section {', '.join(unknown)}; choose from {', '.join(known)}")
    warnings.filterwarnings("ignore", module="sklearn")  # it is told to stop early
    WORK.mkdir(parents=True, exist_ok=True)
    # After evaluating a model, idle BLAS threads would spin while a peer is being timed.
    threadpoolctl.threadpool_limits(1)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    if "prepare" in words:
        prepare()
    print(describe_machine())
    print("Figures are medians (min-max). Repeated contenders take turns, and ratios are taken within a turn.")
    succeeded = [measure("programs", describe_programs)]
    for name in [name for word in words or DEFAULT for name in SECTIONS if word in (name, name.partition(":")[0])]:
        if missing := [variable for variable in NEEDS.get(name, []) if not os.environ.get(variable)]:
            print(f"leaving out {name}: set {missing[0]} to the path of {MEANINGS[missing[0]]}", file=sys.stderr)
        else:
            succeeded.append(measure(name, SECTIONS[name]))
    plot.draw(results.stored())
    print(results.goals(results.stored()))
    print(f"\nThe results are in {results.MARKDOWN}, with {results.JSON.name} and {results.SVG.name} beside it.")
    sys.exit(0 if all(succeeded) else 1)


if __name__ == "__main__":
    main(sys.argv[1:])
