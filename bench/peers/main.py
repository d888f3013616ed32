"""Times localsgd beside its peers, one program at a time, and prints Markdown tables."""

import importlib.metadata
import os
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

import automatic
import file_to_model
import scaling
import steps
from measure import BINARY, WORK, run

PARTS: dict[str, Callable[[], None]] = {
    "steps": steps.compare,
    "load": file_to_model.compare_loading,
    "model": file_to_model.compare_training,
    "scaling": scaling.compare_ranks,
    "memory": scaling.compare_sizes,
    "automatic": automatic.tabulate,
}


def main(names: list[str]) -> None:
    if unknown := set(names) - set(PARTS):
        sys.exit(f"unknown part {', '.join(unknown)}; choose from {', '.join(PARTS)}")
    warnings.filterwarnings("ignore", module="sklearn")  # it is told to stop early
    WORK.mkdir(parents=True, exist_ok=True)
    processor = next((line for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line), ": unknown")
    print(f"{os.cpu_count()} cores of{processor.partition(':')[2]}; load average {os.getloadavg()[0]:.1f}")
    print("; ".join(" ".join(line.split()) for line in run([BINARY, "version"]).output.splitlines()))
    print("; ".join(f"{name} {importlib.metadata.version(name)}" for name in ("scikit-learn", "vowpalwabbit")))
    print("Figures are medians (min-max). Contenders take turns, and ratios are taken within a turn.")
    for name in names or [name for name in PARTS if name != "automatic"]:
        PARTS[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
