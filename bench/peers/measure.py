"""Running programs, and taking turns."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from places import BINARY, QUICK, ROOT, RUN, WORK

REPEATS = int(os.environ.get("REPEATS") or (1 if QUICK else 3))
TWO_HOSTS = ["env", "RATE=1gbit", ROOT / "scripts/two-hosts.sh"]

Command = Sequence[object]
Summary = dict[str, Any]
T = TypeVar("T")


@dataclass
class Finished:
    seconds: float
    output: str
    errors: str


def run(command: Command, check: bool = True, limit: float = 600) -> Finished:
    """Times a whole process. Past the limit it ends the process and its children, and raises TimeoutError."""
    words = [str(word) for word in command]
    start = time.perf_counter()
    with subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, cwd=WORK, process_group=0) as process:
        try:
            output, errors = process.communicate(timeout=limit)
        except subprocess.TimeoutExpired:
            raise TimeoutError(f"{' '.join(words)}: more than {limit:g} s") from None
        finally:
            if process.poll() is None:
                # mpirun passes this on to its ranks, which SIGKILL would leave running.
                os.killpg(process.pid, signal.SIGTERM)
                process.communicate()
    seconds = time.perf_counter() - start
    if check and process.returncode != 0:
        raise RuntimeError(f"{' '.join(words)}: exit {process.returncode}\n{errors}")
    return Finished(seconds, output, errors)


def on_cores(count: int) -> Command:
    return ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[-count:]))]


def mpirun(ranks: int) -> Command:
    return ["mpirun", "-n", ranks, *["--oversubscribe"] * (ranks > len(os.sched_getaffinity(0)))]


def train(*arguments: object, launcher: Command = (), out: Path = RUN, binary: Path = BINARY, limit: float = 600) -> Summary:
    """Gives the summary of a run, with the whole process's time as "wall", and the time after loading as "training"."""
    done = run([*launcher, binary, "train", *arguments, "--out", out, "--force", "--quiet", "--json"], limit=limit)
    summary = json.loads(done.output)
    return {**summary, "wall": done.seconds, "training": summary["seconds"]["total"] - summary["seconds"]["load"]}


def in_turns(contenders: Mapping[str, Callable[[], T]], repeats: int = REPEATS) -> dict[str, list[T]]:
    """Interleaves the repeats, so that a noisy minute touches every contender."""
    results: dict[str, list[T]] = {name: [] for name in contenders}
    for _ in range(repeats):
        for name, contender in contenders.items():
            results[name].append(contender())
    return results


def each(summaries: Sequence[Summary], field: str) -> list[float]:
    return [summary[field] for summary in summaries]
