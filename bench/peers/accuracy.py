"""Training alone, to equal gaps, on one core."""

import contextlib
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import search
from cases import Case
from fitter import Fitter
from measure import REPEATS, Summary, each, on_cores, train
from peers import PEERS, Peer
from proven import TOLERANCE, is_proven, verified
from results import Section, figure, power, spread
from search import TARGETS, Record

# The least lead over the fastest peer that is wanted at the default tolerance; elsewhere it is 1.
LEADS = {"fashion": 12, "clicks": 5}


@dataclass
class Outcome:
    """The seconds to a target or, if it was not reached, the seconds that were not enough. They are infinite if the peer stalled."""

    seconds: float
    reached: bool
    settings: str

    def __str__(self) -> str:
        if self.reached:
            return f"{figure(self.seconds)} (`{self.settings.strip()}`)"
        return "not reached" if self.seconds == float("inf") else f"more than {figure(self.seconds)}"


def outcome(runs: list[tuple[str, Record]], target: float) -> Outcome:
    reached = [Outcome(t.seconds, True, f"{name} {t.level}") for name, record in runs if (t := search.first(record["trials"], target))]
    if reached:
        return min(reached, key=lambda found: found.seconds)
    return Outcome(max((record["trials"][-1].seconds for _, record in runs if not record["stalled"]), default=float("inf")), False, "")


def time_peer(case: Case, key: str, targets: Sequence[float] = TARGETS) -> list[tuple[str, Record]]:
    """Runs the settings that the search chose for each target. The tightest goes first, since its run may serve the others."""
    peer, records = PEERS[key], search.records_of(case, key)
    runs: dict[tuple[str, str], Record] = {}
    with contextlib.closing(Fitter(peer.command(case), case, peer.cores, busy_machine=False)) as fitter:
        for target in reversed(targets):
            name, levels = search.choose(records, peer.variants(case), target)
            if (name, levels[0]) not in runs:
                runs[name, levels[0]] = search.climb(fitter.at(name, case.limit, target), levels, case.limit, target)
    return [(name, record) for (name, _), record in runs.items()]


def time_ours(case: Case, target: float) -> list[Summary]:
    """Short runs are repeated. There are none if the target was not proven in time."""
    flags = ["--method", "newton", "--tol", target, "--threads", 1, "--precision", 32 if target >= TOLERANCE else 64]
    runs: list[Summary] = []
    while len(runs) < REPEATS and sum(each(runs, "training")) < 4:
        try:
            # Loading comes on top of the limit.
            summary = verified(case, train(*case.flags, *flags, launcher=on_cores(1), limit=case.limit + 2))
        except TimeoutError:
            return []
        if not is_proven(summary, target):
            return []
        runs.append(summary)
    return runs


def describe(runs: list[Summary]) -> str:
    if not runs:
        return "not proven in time"
    return spread(each(runs, "training")) + "; {rounds} rounds, {passes:.0f} passes, gap {gap:.1e}".format(**runs[0])


def lead(peers: dict[Peer, Outcome], ours: list[Summary]) -> tuple[list[float], bool]:
    """The fastest peer's time over ours, and whether that is only a lower bound."""
    best = min(peers.values(), key=lambda found: found.seconds)
    return [best.seconds / run["training"] for run in ours if best.seconds < float("inf")], not best.reached


def compare(case: Case, out: Section) -> None:
    out.table(f"{case.title}: seconds of training on one core, to a gap of", "Program", *map(power, TARGETS))
    ours = {target: time_ours(case, target) for target in TARGETS}
    out.row("localsgd, proven", *map(describe, ours.values()))
    out.curves["localsgd"] = [(statistics.median(each(runs, "training")), runs[0]["gap"]) for runs in ours.values() if runs]
    outcomes: dict[float, dict[Peer, Outcome]] = {target: {} for target in TARGETS}
    for key, peer in PEERS.items():
        if not peer.solves(case):
            out.row(peer.name, *["n/a"] * len(TARGETS))
            continue
        runs = time_peer(case, key)
        out.curves[peer.name] = sorted((t.seconds, t.gap) for _, record in runs for t in record["trials"] if t.gap < float("inf"))
        for target in TARGETS:
            outcomes[target][peer] = outcome(runs, target)
        out.row(peer.name, *(outcomes[target][peer] for target in TARGETS))
    leads = {target: lead(outcomes[target], ours[target]) for target in TARGETS}
    out.row("The fastest peer over localsgd", *("more than " * bounded + spread(ratios, "x") if ratios else "" for ratios, bounded in leads.values()))
    ratios, bounded = leads[TOLERANCE]
    out.goal(f"{case.title}, training to 1e-4 on one core: the fastest peer over localsgd", ratios, least=LEADS.get(case.name, 1), lower_bound=bounded)
