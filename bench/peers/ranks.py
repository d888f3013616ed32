"""What many ranks gain on large sparse data, and what each of them holds and sends."""

import dataclasses
import functools

from cases import CLICKS, FOLDERS, LINES, NEWS20, TOKENS, Case, gaussian
from growth import peak
from measure import each, in_turns, mpirun
from places import size
from proven import prove, required
from results import Section, figure, quotients, ratio, spread

LINK = "2us,100gbit"
MODELLED = ("--method", "newton", "--link", LINK)
WORKERS = (1, 8, 64, 512)
# The most rounds that are wanted with each of WORKERS, at l2 = 1/rows.
ROUNDS = ((TOKENS, (9, 11, 18, 30)), (LINES, (10, 13, 20, 28)),
    (dataclasses.replace(CLICKS, name="clicks-per-row", l2=TOKENS.l2), (8, 10, 20, 25)))
# The least speed-up that is wanted of a second rank.
SECOND_RANK = ((TOKENS, 1.8), (LINES, 1.6), (NEWS20, 1.3), (FOLDERS, 1.3))


def compare_rounds(out: Section) -> None:
    out.table(f"Rounds to a proven 1e-4, and the modelled speed-up on a link of {LINK}", "Data", *(f"P = {workers}" for workers in WORKERS))
    for case, wanted in ROUNDS:
        runs = [prove(case, "--workers", workers, *MODELLED, "--threads", 1, limit=600) for workers in WORKERS]
        gains = [runs[0]["modelled_seconds"] / run["modelled_seconds"] for run in runs]
        out.row(case.title, *(f"{run['rounds']}; {figure(gain)}x" for run, gain in zip(runs, gains, strict=True)))
        out.goal(f"{case.title}: rounds over those wanted, at the worst P", [max(quotients(each(runs, "rounds"), wanted))], most=1)
        if case is TOKENS:
            out.goal(f"{case.title}: the modelled speed-up of 64 workers", [gains[WORKERS.index(64)]], least=12)


def compare_two(out: Section) -> None:
    out.table("Training to a proven 1e-4, in seconds", "Data", "one rank", "two ranks", "speed-up", "two workers, modelled",
        "speed-up of two cores with no launcher")
    for case, least in (pair for pair in SECOND_RANK if pair[0].available):
        solve = functools.partial(prove, case, "--threads", 1)
        contenders = {f"{ranks} ranks": functools.partial(solve, launcher=mpirun(ranks)) for ranks in (1, 2)}
        contenders |= {"model": functools.partial(solve, "--workers", 2, *MODELLED), "threads": functools.partial(prove, case)}
        one, two, emulated, threads = in_turns(contenders).values()
        alone, together, modelled = each(one, "training"), each(two, "training"), each(emulated, "modelled_seconds")
        out.row(case.title, spread(alone), spread(together), ratio(alone, together), spread(modelled),
            ratio(alone, each(threads, "training")))
        out.goal(f"{case.title}: the speed of two ranks over one", quotients(alone, together), least=least)
        if case is TOKENS:
            errors = [max(factor, 1 / factor) for factor in quotients(modelled, together)]
            out.goal(f"{case.title}: the factor between the modelled clock and two real ranks", errors, most=1.25)


def compare_memory(out: Section) -> None:
    out.table("What a rank holds and sends, in MB", "Data", "ranks", "peak", "sent in a round")

    def measure(case: Case, ranks: int) -> tuple[float, float]:
        held, summary = peak(case, ranks)
        sent = required(summary)["bytes_sent"] / summary["rounds"]
        out.row(case.title, ranks, figure(held / 1e6), figure(sent / 1e6))
        return held, sent

    (idle, _), (held, sent) = measure(gaussian(320, 100, 5), 32), measure(TOKENS, 32)
    out.goal(f"{TOKENS.title} on 32 ranks: a rank's peak above that on a tiny file, over 45 MB", [(held - idle) / 45e6], most=1)
    out.goal(f"{TOKENS.title} on 32 ranks: what a rank sends in a round, over 6 MB", [sent / 6e6], most=1)
    few, many = (measure(gaussian(size(30_000) * ranks, size(250_000) * ranks, 16), ranks)[0] for ranks in (4, 32))
    out.goal("A rank's peak with eight times the ranks, rows and features", [many / few], most=1.5)
