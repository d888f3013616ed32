#!/usr/bin/python3
"""Builds each released commit beside this tree, and checks that what it stored opens and continues.

Usage: check-compatibility.py [CHECK...]      the checks are the names in RELEASES; all by default
"""

import csv
import json
import math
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

ROOT = Path(__file__).resolve().parents[1]
CACHE = ROOT / ".cache/compatibility"
NEW = CACHE / "new/localsgd"
INTERRUPTED = 75

DATA = {
    "dense": "dense.svm",
    "sparse": "sparse.svm",
    "classes": "classes.svm --loss softmax",
    "table": "table.csv --label price --weight weight",
}
GIVEN = "--step 0.01 --schedule 64 --steps 4000"
# These runs last long enough to be interrupted. The automatic one has no flag that would imply a method.
LONG_GIVEN = "classes.svm --loss softmax --step 0.01 --schedule 500 --steps 400000"
LONG_AUTOMATIC = "slow.svm --loss softmax"
NEWTON_TOL = 1e-7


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


def expect_same_model(old: Path, new: Path, apart_from: str = "") -> None:
    def read(archive: zipfile.ZipFile) -> dict[str, object]:
        meta: dict[str, object] = json.loads(archive.read("meta.json"), object_hook=lambda o: {k: o[k] for k in o if k != apart_from})
        return meta | {"format": None}

    with zipfile.ZipFile(old / "model.npz") as a, zipfile.ZipFile(new / "model.npz") as b:
        for member in ("coef.npy", "intercept.npy"):
            expect(a.read(member) == b.read(member), f"{member} differs between {old} and {new}")
        before, now = read(a), read(b)
        expect(contains(now, before), f"meta.json differs between {old} and {new}")


def write_data(old: Path) -> None:
    for name, shape in {
        "dense": "--rows 3000 --dim 37 --spectrum 1",
        "sparse": "--rows 3000 --dim 2000 --nonzeros 12",
        "wide": "--rows 400 --dim 3000 --nonzeros 30 --spectrum 1 --task regression",
        "wide-classes": "--rows 1000 --dim 1500 --nonzeros 20 --task multiclass --classes 4",
        "classes": "--rows 3000 --dim 40 --task multiclass --classes 12",
        "slow": "--rows 8000 --dim 200 --task multiclass --classes 40 --noise 0.1",
    }.items():
        run(old, "generate", *shape.split(), "--out", f"{name}.svm")
    draws = random.Random(1)
    with open("table.csv", "w") as table:
        print("area,age,town,sold,weight,visits,price", file=table)
        for i in range(2000):
            area, age, town = draws.uniform(30, 200), draws.randrange(90), draws.randrange(4)
            price = 3 * area - age + 40 * town + draws.gauss(0, 20)
            cells = f"{area:.1f},{age if i % 17 else ''},{'town' if i % 5 else 'Town'} {town},2020-{1 + i % 12:02}-15,{1 + i % 3}"
            print(f"{cells},{int(draws.expovariate(30 / area))},{price:.2f}", file=table)


def stored_models(old: Path) -> None:
    """models predict and export as they did, and finished runs stay finished"""
    for name, arguments in DATA.items():
        directory = train(old, arguments, f"stored-{name}")
        model, data = directory / "model.npz", arguments.split()[0]
        commands = [f"predict {model} {data}", f"export {model} --format csv"]
        if name != "table":
            commands += [f"predict {model} {data} --proba", f"export {model} --format liblinear"]
        for command in commands:
            expect(run(NEW, *command.split()) == run(old, *command.split()), f"'{command}' prints something else")
        exported = (json.loads(run(binary, "export", model)) for binary in (NEW, old))
        expect(contains(*exported), f"'export {model}' prints something else")
        starts = (train(binary, f"{arguments} {GIVEN} --init {model}", f"init-{name}-{binary.parent.name}") for binary in (old, NEW))
        expect_as_good(*starts)
        before = summary(directory)
        train(NEW, f"{arguments} --resume", str(directory))
        expect(summary(directory) == before, f"--resume trained the finished run {directory} again")
        run(NEW, "report", directory)


def converted_data(old: Path) -> None:
    """converted data trains the same models"""
    for name, arguments in (DATA | {"dense": "dense.svm --precision 32", "classes": "classes.svm"}).items():
        run(old, "convert", *arguments.split(), "--out", f"{name}.npz")
        # The table's rows have weights, which the releases left out of the means and deviations.
        ranks, flags = 2 if name in ("sparse", "table") else 1, f"{name}.npz {GIVEN} --scale {'maxabs' if name == 'table' else 'standard'}"
        if name == "classes":  # the releases guessed it, and the changelog says to give it
            flags += " --loss squared"
        runs = train(old, flags, f"converted-{name}-old", ranks), train(NEW, flags, f"converted-{name}-new", ranks)
        expect_same_model(*runs, apart_from="mean" if name == "table" else "")
    run(NEW, "convert", "table.csv", "--like", "table.npz", "--out", "like.npz")
    predict = ["predict", "converted-table-old/model.npz"]
    expect(run(NEW, *predict, "like.npz") == run(old, *predict, "table.npz"), "convert --like reads a released file differently")


def start(old: Path, *arguments: str) -> "subprocess.Popen[str]":
    return subprocess.Popen([old, *arguments], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def expect_interrupted(process: "subprocess.Popen[str]") -> None:
    errors = process.communicate()[1]
    expect(process.returncode == INTERRUPTED, f"{process.args!r} was not interrupted: exit {process.returncode}\n{errors}")


def interrupt(old: Path, arguments: list[str], begun: Callable[[], bool]) -> None:
    """Sends SIGTERM once the work has begun."""
    process = start(old, *arguments)
    while process.poll() is None and not begun():
        time.sleep(0.001)
    process.send_signal(signal.SIGTERM)
    expect_interrupted(process)


def saved_state(directory: Path) -> Any:
    """The method's state in a released checkpoint, or None."""
    try:
        with zipfile.ZipFile(directory / "checkpoint/state.zip") as checkpoint:
            return json.loads(checkpoint.read("state.json"))["state"]
    except FileNotFoundError:
        return None


def has_progress(directory: Path) -> bool:
    """Whether a checkpoint of Local SGD holds rows of the trace, by which a continued run is told from a restarted one."""
    state = saved_state(directory)
    return bool(state) and len(state["tracer"]["points"] or []) >= 2


def expect_as_good(old: Path, new: Path) -> None:
    expect(summary(new)["objective"] <= 1.01 * summary(old)["objective"], f"{new} ended over 1% above {old}")


def expect_continued(directory: Path, trace: list[dict[str, str]], unbroken: Path) -> None:
    result = summary(directory)
    expect(result["status"] == "completed", f"{directory} is {result['status']}")
    expect(result["method"] == "sgd", f"{directory} began as sgd, and went on as {result['method']}")
    # A run that started afresh would not repeat the clock's readings.
    expect(contains(rows(directory / "trace.csv")[:2], trace[:2]), f"{directory} lost the start of its trace")
    expect_as_good(unbroken, directory)


def resume(old: Path, name: str, arguments: str, ranks: int = 1) -> tuple[Path, Path]:
    """Gives a released run that was left alone, and one that was interrupted and then continued by this tree."""
    unbroken, broken = train(old, arguments, f"{name}-unbroken"), Path(name)
    interrupt(old, ["train", *arguments.split(), "--checkpoint-every", "10ms", "--out", name], lambda: has_progress(broken))
    trace = rows(broken / "trace.csv")
    train(NEW, f"{arguments} --resume", name, ranks)
    expect_continued(broken, trace, unbroken)
    return unbroken, broken


def sgd_checkpoints(old: Path) -> None:
    """interrupted runs of Local SGD with given settings continue to the same bits"""
    expect_same_model(*resume(old, "resumed-given", f"{LONG_GIVEN} --workers 2"))
    expect_same_model(*resume(old, "resumed-sparse", "sparse.svm --step 0.01 --schedule 5000 --steps 1e7 --workers 3 --momentum 0.3"))
    expect_same_model(*resume(old, "resumed-table", f"{DATA['table']} --step 0.001 --schedule 5000 --steps 1e7 --workers 2"))


def automatic_sgd(old: Path) -> None:
    """a run and a sweep that named no method continue as Local SGD, which was the only one"""
    resume(old, "resumed-automatic", LONG_AUTOMATIC)
    finish_sweep(old, "sweep-automatic", LONG_AUTOMATIC)


def advance(old: Path, arguments: str, out: str) -> None:
    """Takes about one more round: the run is signalled while it waits for its data, and so stops at its first chance."""
    data, *flags = arguments.split()
    os.mkfifo("pipe")
    process = start(old, "train", "pipe", *flags, "--resume", "--out", out)
    with open("pipe", "wb") as pipe:
        process.send_signal(signal.SIGUSR1)
        time.sleep(0.02)
        pipe.write(Path(data).read_bytes())
    os.remove("pipe")
    expect_interrupted(process)


def newton_checkpoints(old: Path) -> None:
    """interrupted Newton rounds, lassos and cross-validations reach the same proven optimum and choice"""
    counts = "table.csv --label visits --loss poisson --exposure weight"
    for name, (arguments, stops) in {
        "table": (f"{counts} --holdout 0.2", 2),
        "classes": (DATA["classes"], 3),
        "lasso": (f"{counts} --l1 0.01 --l2 0", 2),
        "cv": (f"{counts} --l2 cv --folds 3", 12),
        "cv-lasso": (f"{counts} --l1 cv --l2 0 --folds 3", 12),
        "wide": ("wide.svm", 4),
        "wide-lasso": ("wide.svm --l1 1e-5", 4),
        "wide-classes": ("wide-classes.svm --loss softmax", 4),
        "wide-conjugate": ("wide.svm --l2 1e-7 --scale none", 38),
    }.items():
        arguments += f" --workers 3 --tol {NEWTON_TOL}"
        unbroken, broken = train(old, arguments, f"newton-{name}-unbroken"), Path(f"newton-{name}")
        for _ in range(stops):
            advance(old, arguments, str(broken))
        state, begun = saved_state(broken), rows(broken / "trace.csv")
        if "cv" in name:
            expect(state["cross_validation"]["rounds"] and not begun, f"{broken} did not stop within its cross-validation")
        train(NEW, f"{arguments} --resume", str(broken), ranks=2)
        want, got = summary(unbroken), summary(broken)
        expect(got["converged"] and got["gap_bound"] <= NEWTON_TOL, f"{broken} is not proven")
        expect(math.isclose(got["objective"], want["objective"], rel_tol=NEWTON_TOL), f"{broken} has another optimum than {unbroken}")
        for penalty in ("l1", "l2"):
            expect(math.isclose(got["settings"][penalty], want["settings"][penalty], rel_tol=1e-6), f"{broken} chose another {penalty}")
        # A run that started afresh would have spent no time on checkpoints.
        expect(got["seconds"]["checkpoint"] > 0, f"{broken} began again")
        if begun:  # The next row is the checkpoint's model, so it shows that the weights were read in their own units.
            before, after = (float(rows(each / "trace.csv")[len(begun)]["objective"]) for each in (unbroken, broken))
            expect(math.isclose(after, before, rel_tol=1e-5), f"{broken} went on from {after}, and had reached {before}")


def former_defaults(old: Path) -> None:
    """a run finishes with the features, scales and penalty that it began with, where the defaults have changed"""
    draws, lines = random.Random(5), ["day,ad_id,gene,income,weight,patient,grade,y"]
    for row in range(300):
        gene, income, ad = draws.choice(["AA", "Aa", "aa", "bb"]), draws.choice(["", draws.randrange(9000)]), draws.randrange(9)
        y = 1000 * (gene.count("b") + ad + draws.gauss(0, 1))
        lines.append(f"2024-{1 + row % 12:02}-{1 + row % 28:02},{ad},{gene},{income},{draws.randrange(4)},{row // 5},{1 + row % 3},{y:.1f}")
    Path("messy.csv").write_text("\n".join(lines))
    train(old, "messy.csv --label y --scale none", "former-start")
    for name, flags in {
        "holdout": "--label y --weight weight --holdout 0.2",
        "huber": "--label y --loss huber",
        "groups": "--label y --group patient --l2 1,0.1,0.01 --folds 2 --holdout 0.2",
        "grades": "--label grade --l1 1e-3",
        "counts": "--label ad_id --loss poisson --std-errors",
        "anchor": "--init former-start/model.npz --anchor 0.1",
    }.items():
        arguments = f"messy.csv {flags} --workers 2 --tol {NEWTON_TOL}"
        unbroken, broken = train(old, arguments, f"former-{name}-unbroken"), Path(f"former-{name}")
        advance(old, arguments, str(broken))
        train(NEW, f"{arguments} --resume", str(broken))
        want, got = summary(unbroken), summary(broken)
        same = got["data"]["features"] == want["data"]["features"] and got["settings"]["l2"] == want["settings"]["l2"]
        expect(same and math.isclose(got["objective"], want["objective"], rel_tol=2 * NEWTON_TOL), f"{broken} solved another problem")


def finish_sweep(old: Path, name: str, arguments: str) -> list[tuple[Path, Path]]:
    """Stops a released sweep in the second of its three runs, and finishes it. Gives each run after its unbroken twin."""
    spec = f"{name}.toml"
    Path(spec).write_text(f"train = {json.dumps([*arguments.split(), '--checkpoint-every', '10ms'])}\n[grid]\nl2 = [1e-4, 2e-4, 3e-4]\n")
    run(old, "sweep", spec, "--out", f"{name}-unbroken")
    names = [row["run"] for row in rows(Path(f"{name}-unbroken/results.csv"))]
    pairs = [(Path(f"{name}-unbroken", each), Path(name, each)) for each in names]
    (_, finished), (unbroken, stopped), (_, waiting) = pairs
    interrupt(old, ["sweep", spec, "--out", name], lambda: has_progress(stopped))
    expect(summary(stopped)["status"] == "interrupted" and not (waiting / "summary.json").exists(), f"{name} did not stop half way")
    before, trace = summary(finished), rows(stopped / "trace.csv")
    statuses = (json.loads(run(binary, "status", name, "--json")) for binary in (NEW, old))
    expect(contains(*statuses), f"'status {name}' prints something else")

    run(NEW, "sweep", spec, "--out", name)
    expect(summary(finished) == before, f"{finished} was trained again")
    expect_continued(stopped, trace, unbroken)
    expect(summary(waiting)["method"] == "sgd", f"{name} began as sgd, but {waiting} used another method")
    expect([row["status"] for row in rows(Path(name, "results.csv"))] == ["completed"] * 3, f"{name}/results.csv lacks results")
    return pairs


def sweeps(old: Path) -> None:
    """a sweep that was left half done continues to the same bits"""
    for unbroken, continued in finish_sweep(old, "sweep-given", LONG_GIVEN):
        expect_same_model(unbroken, continued)


Check = Callable[[Path], None]
COMMON: list[Check] = [stored_models, converted_data, sgd_checkpoints, sweeps]
RELEASES: dict[str, list[Check]] = {"5a5e9d8": [*COMMON, automatic_sgd], "0e073ea": [*COMMON, newton_checkpoints, former_defaults]}


def build(source: Path, binary: Path) -> None:
    run("env", "CGO_ENABLED=1", "go", "build", "-buildvcs=false", "-o", binary, ".", cwd=source)


def build_release(commit: str) -> Path:
    source, binary = CACHE / commit, CACHE / f"bin-{commit}/localsgd"
    if not source.exists():
        run("git", "archive", "--output", CACHE / "source.tar", commit, cwd=ROOT)
        shutil.unpack_archive(CACHE / "source.tar", CACHE / "partial")
        (CACHE / "partial").rename(source)
    build(source, binary)
    return binary


def passes(commit: str, old: Path, check: Check) -> bool:
    began = time.monotonic()
    try:
        check(old)
    except Incompatible as fault:
        print(f"FAIL  {commit} {check.__name__}: {fault}", flush=True)
        return False
    print(f"ok    {commit} {check.__name__}: {check.__doc__} ({time.monotonic() - began:.0f} s)", flush=True)
    return True


def main(names: list[str]) -> int:
    known = sorted({check.__name__ for checks in RELEASES.values() for check in checks})
    if unknown := set(names) - set(known):
        sys.exit(f"there is no check {', '.join(unknown)}; choose from {', '.join(known)}")
    try:
        for commit in RELEASES:
            run("git", "cat-file", "-e", f"{commit}^{{commit}}", cwd=ROOT)
    except (Incompatible, FileNotFoundError):
        if os.environ.get("CI"):
            sys.exit(f"CI needs the commits {', '.join(RELEASES)}; clone without --depth")
        print(f"Skipped: there is no git history that holds the commits {', '.join(RELEASES)}")
        return 0
    settings = (ROOT / "internal/testbed/mpi.env").read_text().splitlines()
    os.environ.update(line.partition("=")[::2] for line in settings if line and not line.startswith("#"))
    CACHE.mkdir(parents=True, exist_ok=True)
    build(ROOT, NEW)
    work, results = Path(tempfile.mkdtemp(prefix="localsgd-compatibility-")), []
    for commit, checks in RELEASES.items():
        if chosen := [check for check in checks if check.__name__ in (names or known)]:
            old = build_release(commit)
            (work / commit).mkdir()
            os.chdir(work / commit)
            write_data(old)
            results += [passes(commit, old, check) for check in chosen]
    if not all(results):
        sys.exit(f"This tree does not open or continue all that the releases stored. The runs are in {work}")
    shutil.rmtree(work)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
