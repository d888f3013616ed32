"""Usage: fit_liblinear_tolerances.py DATA SOLVER PENALTY BIAS CENTRED MODEL TOLERANCE...

One of LIBLINEAR's solvers on the system's Python. For each tolerance it saves a model, prints its
seconds of training, and waits for a line before it goes on.
"""

import sys
import time
from pathlib import Path

import liblinearutil
import numpy as np
import scipy.sparse

import rows

# The binding still looks for this where SciPy once had it.
scipy.ctypeslib = np.ctypeslib


def main(data: str, solver: str, penalty: str, bias: str, centred: str, out: str, *tolerances: str) -> None:
    x, y = rows.load(Path(data))
    centre = np.zeros(x.shape[1])
    if centred == "True":  # which changes only the intercept, and that is put right
        centre = x.mean(axis=0, dtype=np.float64)
        x = x - centre
    problem = liblinearutil.problem(y, scipy.sparse.csr_matrix(x, dtype=np.float64))
    for tolerance in tolerances:
        parameters = liblinearutil.parameter(f"-q -s {solver} -e {tolerance} -B {bias} -c {1 / (float(penalty) * problem.l)}")
        start = time.perf_counter()
        model = liblinearutil.train(problem, parameters)
        seconds = time.perf_counter() - start
        weights = np.ctypeslib.as_array(model.w, (problem.n,)) * model.label[0]
        np.save(out, np.append(weights[:-1], float(bias) * weights[-1] - weights[:-1] @ centre)[None])
        print(seconds, flush=True)
        if not sys.stdin.readline():
            return


main(*sys.argv[1:])
