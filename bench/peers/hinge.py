"""The hinge loss to a gap of 1e-3 on one core, against LIBLINEAR."""

import numpy as np

from cases import FASHION
from measure import REPEATS, each, on_cores, train
from problems import Model, saved_model
from proven import is_proven, required
from results import Section, spread
from tolerances import Solver, reach

WANTED = 1e-3
# Centred columns and a bias of 1 are LIBLINEAR's fastest setting here. The first tolerance is known to be too loose.
SOLVER = Solver(3, FASHION.l2, bias=1, centred=True)
TOLERANCES = ("1", "0.7", "0.5", "0.3", "0.1")


def objective(model: Model) -> float:
    problem = FASHION.problem
    return float(np.maximum(0, 1 - problem.y * problem.scores(model)[:, 0]).mean() + problem.l2 / 2 * np.square(model[:, :-1]).sum())


def compare(out: Section) -> None:
    flags = [FASHION.path, "--loss", "hinge", "--l2", FASHION.l2, "--scale", "none"]
    required(train(*flags))
    # No lower than the optimum, so the peer's gap is never overstated.
    best = objective(saved_model())
    ours = [train(*flags, "--tol", WANTED, "--threads", 1, launcher=on_cores(1)) for _ in range(REPEATS)]
    value = objective(saved_model())
    theirs = reach(FASHION, SOLVER, TOLERANCES, lambda model: objective(model) / best - 1, WANTED)
    if not is_proven(ours[-1], WANTED) or value / (best * (1 + min(0, theirs.gap))) - 1 > ours[-1]["gap_bound"]:
        raise RuntimeError(f"localsgd claims a gap of at most {ours[-1]['gap_bound']} at {value}, and another run has {best}")
    ratios = [theirs.seconds / time for time in each(ours, "training")]
    out.table(
        "The hinge loss: seconds of training on one core, to a gap of 1e-3", "Data", "localsgd, proven", "LIBLINEAR, `-s 3`", "faster"
    )
    out.row(FASHION.title, spread(each(ours, "training")), theirs.shown, spread(ratios, "x"))
    out.goal(f"{FASHION.title}, the hinge to 1e-3 on one core: LIBLINEAR over localsgd", ratios, least=1, lower_bound=theirs.short)
