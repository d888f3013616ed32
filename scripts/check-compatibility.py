#!/usr/bin/python3
"""Builds the released commit beside this tree, and checks that what worked with it still works.

Usage: check-compatibility.py [CHECK...]      the checks are the names in CHECKS; all by default
"""

import csv
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

RELEASE = "5a5e9d8"
APIDIFF = "v0.0.0-20261211212107-2c960c75c82f"
# Internal types in public signatures. No other module can name one, so its package may change, but apidiff reports that.
MOVED = {"localsgd/internal/dataset.Data": "localsgd/internal/data/load.Data"}

ROOT = Path(__file__).resolve().parents[1]
CACHE = ROOT / ".cache/compatibility"
OLD_SOURCE = CACHE / RELEASE
OLD, NEW = CACHE / "old/localsgd", CACHE / "new/localsgd"
INTERRUPTED = 75

DATA = {
    "dense": "dense.svm",
    "sparse": "sparse.svm",
    "classes": "classes.svm --loss softmax",
    "table": "table.csv --label price --weight weight",
    "synthetic": "--synthetic logistic --dim 30 --steps 20000",
}
GIVEN = "--step 0.01 --schedule 64 --steps 4000"
# These runs last long enough to be interrupted. The automatic one has no flag that would imply a method.
LONG_GIVEN = "classes.svm --loss softmax --step 0.01 --schedule 500 --steps 400000"
LONG_AUTOMATIC = "slow.svm --loss softmax"


class Incompatible(Exception):
    pass


def expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise Incompatible(otherwise)


def run(*command: object, cwd: Path | None = None) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    expect(done.returncode == 0, f"{' '.join(words)}: exit {done.returncode}\n{done.stderr}")
    return done.stdout


def train(binary: Path, arguments: str, out: str, ranks: int = 1) -> Path:
    run(*(["mpirun", "-n", ranks] if ranks > 1 else []), binary, "train", *arguments.split(), "--out", out)
    return Path(out)


def summary(directory: Path) -> Any:
    return json.loads((directory / "summary.json").read_text())


def rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def contains(new: Any, old: Any) -> bool:
    """Equality of JSON values, except that objects may gain fields."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(key in new and contains(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return isinstance(new, list) and len(new) == len(old) and all(map(contains, new, old))
    return bool(new == old)


def expect_same_model(old: Path, new: Path) -> None:
    with zipfile.ZipFile(old / "model.npz") as a, zipfile.ZipFile(new / "model.npz") as b:
        for member in ("coef.npy", "intercept.npy"):
            expect(a.read(member) == b.read(member), f"{member} differs between {old} and {new}")
        expect(contains(json.loads(b.read("meta.json")), json.loads(a.read("meta.json"))), f"meta.json differs between {old} and {new}")


def expect_same_training(name: str, arguments: str, ranks: int = 1) -> None:
    expect_same_model(train(OLD, arguments, f"{name}-old", ranks), train(NEW, arguments, f"{name}-new", ranks))


def write_data() -> None:
    for name, shape in {
        "dense": "--rows 3000 --dim 37 --spectrum 1",
        "sparse": "--rows 3000 --dim 2000 --nonzeros 12",
        "classes": "--rows 3000 --dim 40 --task multiclass --classes 12",
        "slow": "--rows 8000 --dim 200 --task multiclass --classes 40 --noise 0.1",
    }.items():
        run(OLD, "generate", *shape.split(), "--out", f"{name}.svm")
    draws = random.Random(1)
    with open("table.csv", "w") as table:
        print("area,age,town,sold,weight,price", file=table)
        for i in range(2000):
            area, age, town = draws.uniform(30, 200), draws.randrange(90), draws.randrange(4)
            price = 3 * area - age + 40 * town + draws.gauss(0, 20)
            print(f"{area:.1f},{age if i % 17 else ''},town {town},2020-{1 + i % 12:02}-15,{1 + i % 3},{price:.2f}", file=table)


def given_bits() -> None:
    """given settings train the same models, bit for bit"""
    for name, data in DATA.items():
        for ranks in (1, 2):
            expect_same_training(f"given-{name}-{ranks}", f"{data} {GIVEN}", ranks)
    for i, arguments in enumerate([
        "dense.svm --workers 5 --loss squared-hinge --momentum 0.5 --batch 4 --decay sqrt --precision 64",
        "dense.svm --kernel portable --average all --sampling replace --scale standard --holdout 0.2",
        "sparse.svm --workers 3 --class-weight balanced --partition contiguous --no-intercept --average none",
        f"{DATA['table']} --loss huber --huber-delta 20",
        "--synthetic least-squares --workers 4",
    ]):  # fmt: skip
        expect_same_training(f"given-options-{i}", f"{arguments} {GIVEN}")


def no_flags() -> None:
    """a run with no flags ends no higher than it did, to its tolerance, and its summary has lost no field"""
    for name in ("dense", "sparse", "classes", "table"):
        old, new = (summary(train(binary, DATA[name], f"no-flags-{name}-{binary.parent.name}")) for binary in (OLD, NEW))
        expect(new["converged"] and new["objective"] <= 1.0001 * old["objective"], f"{name} ends at {new['objective']}, and ended at {old['objective']}")
        for before, now in ((old, new), (old["settings"], new["settings"])):
            expect(before.keys() <= now.keys(), f"the summary of {name} lost {', '.join(before.keys() - now.keys())}")


def stored_models() -> None:
    """released models predict and export as they did, and finished runs stay finished"""
    for name in ("dense", "sparse", "classes", "table"):
        directory = train(OLD, DATA[name], f"stored-{name}")
        model, data = directory / "model.npz", DATA[name].split()[0]
        commands = [f"predict {model} {data}", f"export {model} --format csv"]
        if name != "table":
            commands += [f"predict {model} {data} --proba", f"export {model} --format liblinear"]
        for command in commands:
            expect(run(NEW, *command.split()) == run(OLD, *command.split()), f"'{command}' prints something else")
        expect(contains(json.loads(run(NEW, "export", model)), json.loads(run(OLD, "export", model))), f"'export {model}' prints something else")
        expect_same_training(f"init-{name}", f"{DATA[name]} {GIVEN} --init {model}")
        before = summary(directory)
        train(NEW, f"{DATA[name]} --resume", str(directory))
        expect(summary(directory) == before, f"--resume trained the finished run {directory} again")
        run(NEW, "report", directory)


def converted_data() -> None:
    """data converted by the release trains the same models"""
    for name, arguments in {"dense": "dense.svm --precision 32", "sparse": "sparse.svm", "classes": "classes.svm", "table": DATA["table"]}.items():
        run(OLD, "convert", *arguments.split(), "--out", f"{name}.npz")
        expect_same_training(f"converted-{name}", f"{name}.npz {GIVEN}", ranks=2 if name in ("sparse", "table") else 1)
    run(NEW, "convert", "table.csv", "--like", "table.npz", "--out", "like.npz")
    predict = ["predict", "converted-table-old/model.npz"]
    expect(run(NEW, *predict, "like.npz") == run(OLD, *predict, "table.npz"), "convert --like reads a released file differently")


def interrupt(command: list[str], begun: Callable[[], bool]) -> None:
    """Starts the released binary, and sends it SIGTERM once its work has begun."""
    with subprocess.Popen([OLD, *command], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not begun():
            time.sleep(0.001)
        process.send_signal(signal.SIGTERM)
        errors = process.communicate()[1]
    expect(process.returncode == INTERRUPTED, f"the released '{' '.join(command)}' was not interrupted: exit {process.returncode}\n{errors}")


def has_progress(directory: Path) -> bool:
    """Whether a periodic checkpoint holds rows of the trace, by which a continued run is told from a restarted one."""
    try:
        with zipfile.ZipFile(directory / "checkpoint/state.zip") as checkpoint:
            return len(json.loads(checkpoint.read("state.json"))["state"]["tracer"]["points"] or []) >= 2
    except FileNotFoundError:
        return False


def expect_continued(directory: Path, trace: list[dict[str, str]], unbroken: Path) -> None:
    result = summary(directory)
    expect(result["status"] == "completed", f"{directory} is {result['status']}")
    expect(result["method"] == "sgd", f"{directory} began as sgd, and went on as {result['method']}")
    # A run that started afresh would not repeat the clock's readings.
    expect(contains(rows(directory / "trace.csv")[:2], trace[:2]), f"{directory} lost the start of its trace")
    expect(result["objective"] <= 1.01 * summary(unbroken)["objective"], f"{directory} ended over 1% above {unbroken}")


def resume(name: str, arguments: str) -> tuple[Path, Path]:
    """Gives a released run that was left alone, and one that was interrupted and then continued by this tree."""
    unbroken, broken = train(OLD, arguments, f"{name}-unbroken"), Path(name)
    interrupt(["train", *arguments.split(), "--checkpoint-every", "10ms", "--out", name], lambda: has_progress(broken))
    trace = rows(broken / "trace.csv")
    train(NEW, f"{arguments} --resume", name)
    expect_continued(broken, trace, unbroken)
    return unbroken, broken


def checkpoints() -> None:
    """runs of the release that a signal stopped continue, as sgd"""
    expect_same_model(*resume("resumed-given", f"{LONG_GIVEN} --workers 2"))
    expect_same_model(*resume("resumed-sparse", "sparse.svm --step 0.01 --schedule 5000 --steps 1e7 --workers 3 --momentum 0.3"))
    resume("resumed-automatic", LONG_AUTOMATIC)


def finish_sweep(name: str, arguments: str) -> list[tuple[Path, Path]]:
    """Stops a released sweep in the second of its three runs, and finishes it. Gives each run after its unbroken twin."""
    spec = f"{name}.toml"
    Path(spec).write_text(f"train = {json.dumps([*arguments.split(), '--checkpoint-every', '10ms'])}\n[grid]\nl2 = [1e-4, 2e-4, 3e-4]\n")
    run(OLD, "sweep", spec, "--out", f"{name}-unbroken")
    names = [row["run"] for row in rows(Path(f"{name}-unbroken/results.csv"))]
    pairs = [(Path(f"{name}-unbroken", each), Path(name, each)) for each in names]
    (_, finished), (unbroken, stopped), (_, waiting) = pairs
    interrupt(["sweep", spec, "--out", name], lambda: has_progress(stopped))
    expect(summary(stopped)["status"] == "interrupted" and not (waiting / "summary.json").exists(), f"{name} did not stop half way")
    before, trace = summary(finished), rows(stopped / "trace.csv")
    expect(contains(*(json.loads(run(binary, "status", name, "--json")) for binary in (NEW, OLD))), f"'status {name}' prints something else")

    run(NEW, "sweep", spec, "--out", name)
    expect(summary(finished) == before, f"{finished} was trained again")
    expect_continued(stopped, trace, unbroken)
    expect(summary(waiting)["method"] == "sgd", f"{name} began as sgd, but {waiting} used another method")
    expect([row["status"] for row in rows(Path(name, "results.csv"))] == ["completed"] * 3, f"{name}/results.csv lacks results")
    return pairs


def sweeps() -> None:
    """sweeps that the release left half done continue, as sgd"""
    for unbroken, continued in finish_sweep("sweep-given", LONG_GIVEN):
        expect_same_model(unbroken, continued)
    finish_sweep("sweep-automatic", LONG_AUTOMATIC)


def completions(binary: Path, *words: str) -> set[str]:
    return {line.split("\t")[0] for line in run(binary, "__complete", *words).splitlines() if not line.startswith(":")}


def command_line(*command: str) -> None:
    """no command, flag or word that a flag takes is gone"""
    flags, subcommands = completions(OLD, *command, "-"), completions(OLD, *command, "")
    gone = flags - completions(NEW, *command, "-") | subcommands - completions(NEW, *command, "")
    expect(not gone, f"'localsgd {' '.join(command)}' lost {', '.join(sorted(gone))}")
    described = run(OLD, *command, "--help")
    for flag in sorted(flag for flag in flags if f"{flag} word" in described):
        gone = completions(OLD, *command, flag, "") - completions(NEW, *command, flag, "")
        expect(not gone, f"'localsgd {' '.join(command)} {flag}' lost {', '.join(sorted(gone))}")
    for subcommand in sorted(subcommands - {"help"}):
        if not subcommand.startswith("-"):
            command_line(*command, subcommand)


def is_only_a_move(change: str) -> bool:
    before, _, after = change.partition(": changed from ")[2].partition(" to ")
    for old, new in MOVED.items():
        before = before.replace(old, new)
    return bool(after) and before == after


def go_api() -> None:
    """apidiff finds no incompatible change in the public packages"""
    tools = CACHE / f"apidiff-{APIDIFF}"
    if not (tools / "apidiff").exists():
        run("env", f"GOBIN={tools}", "go", "install", f"golang.org/x/exp/cmd/apidiff@{APIDIFF}")
    for name, source in {"old.api": OLD_SOURCE, "new.api": ROOT}.items():
        run(tools / "apidiff", "-m", "-w", Path(name).resolve(), "localsgd", cwd=source)
    changes = run(tools / "apidiff", "-m", "-incompatible", "old.api", "new.api").splitlines()
    changes = [change for change in changes if not is_only_a_move(change)]
    expect(not changes, "\n".join(changes))


CHECKS: list[Callable[[], None]] = [given_bits, no_flags, stored_models, converted_data, checkpoints, sweeps, command_line, go_api]


def build() -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    if not OLD_SOURCE.exists():
        run("git", "archive", "--output", CACHE / "source.tar", RELEASE, cwd=ROOT)
        shutil.unpack_archive(CACHE / "source.tar", CACHE / "partial")
        (CACHE / "partial").rename(OLD_SOURCE)
    for binary, source in {OLD: OLD_SOURCE, NEW: ROOT}.items():
        run("env", "CGO_ENABLED=1", "go", "build", "-buildvcs=false", "-o", binary, ".", cwd=source)


def main(names: list[str]) -> int:
    known = {check.__name__: check for check in CHECKS}
    if unknown := set(names) - set(known):
        sys.exit(f"there is no check {', '.join(unknown)}; choose from {', '.join(known)}")
    try:
        run("git", "cat-file", "-e", f"{RELEASE}^{{commit}}", cwd=ROOT)
    except (Incompatible, FileNotFoundError):
        if os.environ.get("CI"):
            sys.exit(f"CI needs the git history back to commit {RELEASE}; clone without --depth")
        print(f"Skipped: there is no git history that holds commit {RELEASE}")
        return 0
    settings = (ROOT / "internal/testbed/mpi.env").read_text().splitlines()
    os.environ.update(line.partition("=")[::2] for line in settings if line and not line.startswith("#"))
    build()
    work = tempfile.mkdtemp(prefix="localsgd-compatibility-")
    os.chdir(work)
    write_data()
    failed = False
    for name in names or known:
        start = time.monotonic()
        try:
            known[name]()
            print(f"ok    {name}: {known[name].__doc__} ({time.monotonic() - start:.0f} s)", flush=True)
        except Incompatible as fault:
            failed = True
            print(f"FAIL  {name}: {fault}", flush=True)
    if failed:
        sys.exit(f"This tree breaks a promise of commit {RELEASE}. The runs are in {work}")
    shutil.rmtree(work)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
