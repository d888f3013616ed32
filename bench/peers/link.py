"""Cheaper rounds across a slow link, and the modelled clock beside the measured one."""

import csv
import functools
import os
import shutil
import statistics
import sys
from pathlib import Path

from measure import TWO_HOSTS, Command, Summary, in_turns, run, train
from places import BINARY, RUN, cached, size
from results import Section, quotients, ratio, spread

DELAY_MS = 5
DELAYED = ["env", f"DELAY_MS={DELAY_MS}", *TWO_HOSTS]
# By default the two directions of Open MPI's large Allreduce take turns on a TCP connection.
DUPLEX = [*TWO_HOSTS, "--mca", "btl_tcp_flags", "send,inplace"]
# The links as they were set up, and not as they were measured.
PLAIN_LINK, DELAYED_LINK = "10us,1gbit", f"{DELAY_MS}ms,1gbit"
PROBLEM = ["--l2", 1e-2, "--scale", "none", "--workers", 2, "--threads", 1]
LOCAL_SGD = [*PROBLEM, "--step", "safe", "--decay", "inverse:0.01", "--average", "none"]
ROUNDS, SHORT_ROUND, LONG_ROUND = 20, 512, 16_384


def table(features: int) -> Path:
    shape = ["--rows", size(30_000), "--dim", features, "--nonzeros", 50]
    return cached(f"link-{features}.svm", lambda path: run([BINARY, "generate", *shape, "--out", path]))


def rounds(data: Path, count: int, steps: int, *flags: object, launcher: Command = TWO_HOSTS) -> Summary:
    """Adds the time in the rounds as "rounds_seconds"."""
    summary = train(data, *LOCAL_SGD, "--schedule", steps, "--rounds", count, "--eval-every", 0, *flags, launcher=launcher)
    return {**summary, "rounds_seconds": summary["seconds"]["compute"] + summary["seconds"]["sync"]}


def seconds(runs: list[Summary]) -> list[float]:
    return [summary["rounds_seconds"] for summary in runs]


def compare_overlap(out: Section, data: Path) -> None:
    """The message is timed under --overlap too, so that a faster way to send it is not taken for hiding it."""
    bare = functools.partial(rounds, data, ROUNDS, 1, "--overlap")
    trial = 100_000
    steps = round(trial * bare()["rounds_seconds"] / rounds(data, ROUNDS, trial)["seconds"]["compute"])
    waiting = functools.partial(rounds, data, ROUNDS, steps)
    runs = in_turns({"message": bare, "waiting": waiting, "overlap": functools.partial(waiting, "--overlap")})
    message, overlap, stepping = seconds(runs["message"]), seconds(runs["overlap"]), [summary["seconds"]["compute"] for summary in runs["waiting"]]
    # The last round's message has no steps beside it.
    hidden = [(s + m - o) / (m * (ROUNDS - 1) / ROUNDS) for s, m, o in zip(stepping, message, overlap, strict=True)]
    out.table(f"{ROUNDS} rounds of {steps:,} steps across 1 Gbit/s, in seconds", "the steps", "the messages", "plain", "`--overlap`", "share hidden")
    out.row(spread(stepping), spread(message), spread(seconds(runs["waiting"])), spread(overlap), spread(hidden))
    out.goal("The messages' time that --overlap hides, over all of it", hidden, least=0.7)


def rounds_to(target: float, data: Path, form: str) -> int:
    """One process finds them, since the ranks do not change the model."""
    train(data, *LOCAL_SGD, "--schedule", SHORT_ROUND, "--rounds", 100, "--eval-every", 2, "--compress", form)
    with (RUN / "trace.csv").open() as trace:
        return next(int(row["round"]) for row in csv.DictReader(trace) if float(row["objective"]) <= target)


def compare_int8(out: Section, data: Path) -> None:
    target = 1.01 * train(data, *PROBLEM, "--method", "newton")["objective"]
    whole, int8 = (functools.partial(rounds, data, rounds_to(target, data, form), SHORT_ROUND, "--compress", form) for form in ("none", "int8"))
    runs = in_turns({"none": whole, "none, full duplex": functools.partial(whole, launcher=DUPLEX), "int8": int8})
    fastest = seconds(runs["int8"])
    out.table("To within 1% of the optimum across 1 Gbit/s", "`--compress`", "rounds", "MB from a rank", "seconds", "time over int8's")
    for form, each in runs.items():
        if any(summary["objective"] > target * (1 + 1e-9) for summary in each):
            raise RuntimeError(f"--compress {form} fell short across the link")
        out.row(form, each[0]["rounds"], f"{each[0]['bytes_sent'] / 1e6:.1f}", spread(seconds(each)), ratio(seconds(each), fastest))
        if form != "int8":
            out.goal(f"Speed to 1% with --compress int8 over that with {form}", quotients(seconds(each), fastest), least=3)


def compare_clocks(out: Section, wide: Path, narrow: Path) -> None:
    """The modelled run is one process, which has no link."""
    cases = [
        ("wide", wide, TWO_HOSTS, PLAIN_LINK, []),
        ("wide, full duplex", wide, DUPLEX, PLAIN_LINK, []),
        ("wide, `--overlap`", wide, TWO_HOSTS, PLAIN_LINK, ["--overlap"]),
    ]
    if shutil.which("wirefilter") and shutil.which("vde_switch"):
        # The delay is added in user space, which cannot carry a wide model at this rate.
        cases += [("narrow", narrow, DELAYED, DELAYED_LINK, [])]
    else:
        print("leaving out the added delay: it needs Debian's vde-switch and vde-wirefilter", file=sys.stderr)
    out.table(f"The modelled clock of {ROUNDS} rounds, in seconds", "Model", "`--link`", "modelled", "measured", "modelled over measured")
    for name, data, launcher, link, flags in cases:
        some = functools.partial(rounds, data, ROUNDS, LONG_ROUND, *flags)
        runs = in_turns({"modelled": functools.partial(some, "--link", link, launcher=()), "measured": functools.partial(some, launcher=launcher)})
        modelled, measured = [summary["modelled_seconds"] for summary in runs["modelled"]], seconds(runs["measured"])
        out.row(name, link, spread(modelled), spread(measured), ratio(modelled, measured))
        error = abs(statistics.median(quotients(modelled, measured)) - 1)
        out.goal(f"The modelled clock's error over the measured time: {name}, {link}", [error], most=0.25)


def compare(out: Section) -> None:
    if os.geteuid() != 0:
        print("leaving out the two-host link: making network namespaces needs root", file=sys.stderr)
        return
    wide = table(size(300_000))
    compare_overlap(out, wide)
    compare_int8(out, wide)
    compare_clocks(out, wide, table(200))
