"""The lasso to a gap of 1e-4 on one core, against LIBLINEAR."""

import numpy as np

from cases import CLICKS, FASHION, Case
from measure import each, on_cores, train
from problems import Model, Problem, saved_model
from proven import TOLERANCE, required
from results import Section, spread
from tolerances import Solver, reach

# Each case's penalty, and LIBLINEAR's tolerances from the last that is known to be too loose.
CASES = ((FASHION, 1e-4, ("0.0003", "0.0001", "0.00003")), (CLICKS, 1e-5, ("0.03", "0.01", "0.003", "0.001")))


def measure(case: Case, l1: float, tolerances: tuple[str, ...], out: Section) -> None:
    smooth = Problem(case.problem.x, case.problem.y, case.loss, 0)

    def objective(model: Model) -> float:
        return smooth.objective(model) + l1 * float(np.abs(model[:, :-1]).sum())

    ours = [required(train(*case.flags, "--l2", 0, "--l1", l1, "--threads", 1, launcher=on_cores(1))) for _ in range(2)]
    # No lower than the optimum, so the peer's gap is never overstated.
    best = objective(saved_model())
    # So large a bias makes the intercept's penalty negligible.
    theirs = reach(case, Solver(6, l1, bias=1000, centred=False), tolerances, lambda model: objective(model) / best - 1, TOLERANCE)
    if theirs.gap < -ours[0]["gap_bound"]:
        raise RuntimeError(
            f"on {case.title}, localsgd claims a gap of at most {ours[0]['gap_bound']}, but LIBLINEAR is {-theirs.gap} lower"
        )
    ratios = [theirs.seconds / time for time in each(ours, "training")]
    out.row(case.title, l1, f"{ours[0]['nonzero_weights']:,}", spread(each(ours, "training")), theirs.shown, spread(ratios, "x"))
    out.goal(f"{case.title}, the lasso to 1e-4 on one core: LIBLINEAR over localsgd", ratios, least=2, lower_bound=theirs.short)


def compare(out: Section) -> None:
    title = "The lasso: seconds of training on one core, to a gap of 1e-4"
    out.table(title, "Data", "l1", "non-zero weights", "localsgd, proven", "LIBLINEAR, `-s 6`", "faster")
    for case, l1, tolerances in CASES:
        measure(case, l1, tolerances, out)
