"""The process that scores: shared, restarted, and never left behind."""

import copy
import gc
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from support import Case

from localsgd import LocalSGDRegressor, _scorer

X = pd.DataFrame({"size": np.arange(30.0), "town": ["Oslo", "Rio", "Lima"] * 10})
Y = X["size"] + 5 * (X["town"] == "Rio")
# The forked child lives on, with whatever it has inherited.
HOLDER = """
import os, pickle, sys, pandas
model = pickle.loads(bytes.fromhex(sys.argv[1]))
model.predict(pandas.DataFrame({"size": [1], "town": ["Rio"]}))
if os.fork() == 0:
    os._exit(len(sys.stdin.read()))
print(flush=True)
sys.stdin.read()
"""


def state(pid):
    """A process's state and its parent, or None."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[:2]
    except OSError:
        return None


def scorers(parent=None):
    children = (int(path.name) for path in Path("/proc").glob("[0-9]*") if (state(path.name) or "??")[1] == str(parent or os.getpid()))
    return [pid for pid in children if Path(f"/proc/{pid}/comm").read_text() == "localsgd\n"]


def soon(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


class Scoring(Case):
    def setUp(self):
        super().setUp()
        gc.collect()

    def test_models_share_one_process_which_ends_with_the_last(self):
        models = [LocalSGDRegressor(l2=1e-6).fit(X, sign * Y) for sign in (1, -1)]
        self.assertEqual(scorers(), [])
        self.near(models[0].predict(X), Y, 0.01)
        (first,) = scorers()
        with self.assertRaisesRegex(ValueError, '^X:2: column "size"'):
            models[0].predict(X.assign(size=["1", "big"] * 15))
        for twin in (models[1], copy.deepcopy(models[1]), pickle.loads(pickle.dumps(models[1]))):
            self.near(twin.predict(X), -Y, 0.01)
        del twin
        self.near(models[0].fit(X, 2 * Y).predict(X), 2 * Y, 0.01)
        self.assertEqual((scorers(), len(_scorer._idle[0].models)), ([first], 2))
        self.assertLess(len(os.listdir(f"/proc/{first}/fd")), 10)
        del models
        gc.collect()
        self.assertEqual(scorers(), [])

    def test_threads_and_forked_children_get_their_own_answers(self):
        model = LocalSGDRegressor().fit(X, Y)
        want = model.predict(X)

        def check(row):
            for _ in range(5):
                np.testing.assert_array_equal(model.predict(X[row : row + 1]), want[row : row + 1])

        children = [multiprocessing.get_context("fork").Process(target=check, args=(row,)) for row in range(2)]
        for child in children:
            child.start()
        with ThreadPoolExecutor(3) as threads:
            list(threads.map(check, range(len(X))))
        for child in children:
            child.join()
        self.assertEqual([child.exitcode for child in children], [0, 0])
        self.assertLessEqual(len(scorers()), 3)

    def test_an_interrupted_or_killed_process_is_replaced(self):
        model = LocalSGDRegressor().fit(X, Y)
        want = model.predict(X)
        with mock.patch.object(_scorer.Scorer, "_read", side_effect=KeyboardInterrupt), self.assertRaises(KeyboardInterrupt):
            model.predict(X[:1])
        self.near(model.predict(X), want)
        (pid,) = scorers()
        os.kill(pid, signal.SIGKILL)
        self.near(model.predict(X), want)

    def test_it_ends_with_python(self):
        stored = pickle.dumps(LocalSGDRegressor().fit(X, Y)).hex()
        with subprocess.Popen(
            [sys.executable, "-W", "ignore", "-c", HOLDER, stored], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as python:
            python.stdout.readline()
            (pid,) = scorers(python.pid)
            python.kill()
            self.assertTrue(soon(lambda: (state(pid) or "Z")[0] == "Z"))
