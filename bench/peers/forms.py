"""Fashion-MNIST given as bytes, against the same images as floats and against the peers that are fastest on them."""

import functools

import accuracy
from cases import FASHION, FASHION_BYTES, Case
from growth import peak
from measure import Summary, each, in_turns, on_cores, train
from peers import PEERS
from problems import saved_model
from proven import TOLERANCE, required
from results import Section, figure, quotients, ratio, spread

FASTEST_PEERS = ["dual", "sklearn"]


def solve(case: Case, unit: float) -> Summary:
    """Adds the true gap of the model, on the floats."""
    summary = required(train(*case.flags, "--threads", 1, launcher=on_cores(1)))
    model = saved_model()
    model[:, :-1] *= unit
    return {**summary, "gap": FASHION.gap(model)}


def compare(out: Section) -> None:
    cases = {FASHION.title: (FASHION, 1), FASHION_BYTES.title: (FASHION_BYTES, 255)}
    runs = in_turns({title: functools.partial(solve, *case) for title, case in cases.items()})
    peaks = [peak(case, 1)[0] for case, _ in cases.values()]
    out.table("To a proven 1e-4 on one core", "Given as", "training, seconds", "whole process", "peak, MB", "gap")
    for (title, own), used in zip(runs.items(), peaks, strict=True):
        out.row(title, spread(each(own, "training")), spread(each(own, "wall")), figure(used / 1e6), f"{max(each(own, 'gap')):.1e}")
    floats, whole = runs.values()
    out.row("floats over bytes", *(ratio(each(floats, part), each(whole, part)) for part in ("training", "wall")),
        ratio(peaks[:1], peaks[1:]), "")
    out.goal("Training on Fashion-MNIST: floats over bytes", quotients(each(floats, "training"), each(whole, "training")), least=1.5)
    out.goal("The peak memory on Fashion-MNIST: bytes over floats", [peaks[1] / peaks[0]], most=0.5)
    out.goal("The gap of the model from bytes, over the tolerance", [gap / TOLERANCE for gap in each(whole, "gap")], most=1)

    peers = {PEERS[key]: accuracy.outcome(accuracy.time_peer(FASHION, key, [TOLERANCE]), TOLERANCE) for key in FASTEST_PEERS}
    for peer, outcome in peers.items():
        out.row(peer.name, outcome, "", "", "")
    leads, bounded = accuracy.lead(peers, whole)
    out.goal("Fashion-MNIST as bytes, training to 1e-4 on one core: the fastest peer over localsgd", leads, least=40, lower_bound=bounded)
