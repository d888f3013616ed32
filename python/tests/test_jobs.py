"""The program as a process: launchers, failures, signals and files."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from support import EXACT, MPIRUN, ROOT, Case, rows

from localsgd import LocalSGDClassifier, LocalSGDRegressor

X, Y = rows(classes=3)
# The child inherits no handler of Ctrl-C if the tests run in the background.
ENDLESS = """
import signal, sys, numpy, localsgd
signal.signal(signal.SIGINT, signal.default_int_handler)
x = numpy.random.default_rng(0).normal(size=(100, 3))
ranks = {"ranks": 2, "launcher": sys.argv[1]} if sys.argv[1] else {}
try:
    localsgd.LocalSGDClassifier(flags={"steps": 1e12}, threads=1, verbose=True, **ranks).fit(x, x[:, 0] > 0)
except KeyboardInterrupt:
    sys.exit(7)
"""


def processes_naming(path):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if os.fsencode(path) in (process / "cmdline").read_bytes():
                found.append(int(process.name))
        except OSError:
            pass
    return found


def free_ports():
    """The first of three in a row, below those that the kernel hands out."""
    while True:
        first = 20_000 + int.from_bytes(os.urandom(2)) % 10_000
        try:
            for port in range(first, first + 3):
                socket.create_server(("127.0.0.1", port)).close()
            return first
        except OSError:
            pass


class Launchers(Case):
    def agrees(self, **launch):
        frame = pd.DataFrame(X).assign(kind=np.array(["a", "b"])[np.arange(len(X)) % 2])
        model = LocalSGDClassifier(**launch, **EXACT).fit(frame, Y)
        self.assertEqual(model.summary_["ranks"], 2)
        self.near(model.predict_proba(frame), LocalSGDClassifier(**EXACT).fit(frame, Y).predict_proba(frame))

    def test_mpirun(self):
        self.agrees(ranks=2, launcher=None if MPIRUN == "mpirun" else MPIRUN)
        with self.assertRaisesRegex(ValueError, "^X.* is negative"):
            LocalSGDRegressor(loss="poisson", launcher=f"{MPIRUN} -n 2").fit(X, Y - 1)

    def test_srun(self):
        home = self.enterContext(tempfile.TemporaryDirectory(dir="/tmp"))  # short enough for a socket's path
        command = [ROOT / "scripts/slurm-cluster.sh", home, str(free_ports())]
        cluster = self.enterContext(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        self.assertEqual(cluster.stdout.readline(), b"ready\n")
        # The two nodes are one host, and would mix up their shared memory.
        with mock.patch.dict(os.environ, SLURM_CONF=f"{home}/slurm.conf", OMPI_MCA_btl="self,tcp", TMPDIR=home):
            self.agrees(ranks=2, launcher=["srun", "--nodes=2", "--mpi=pmi2" if "mpich" in MPIRUN else "--mpi=pmix"])

    def test_python_may_itself_be_a_task_of_a_launcher(self):
        frame = pd.DataFrame(X, columns=list("abcde"))
        with mock.patch.dict(os.environ, OMPI_COMM_WORLD_RANK="1", OMPI_COMM_WORLD_SIZE="2", PMI_RANK="1", PMI_SIZE="2"):
            model = LocalSGDClassifier().fit(frame, Y)
            self.assertEqual((len(model.predict(frame)), list(model.coef_names_)), (len(Y), list("abcde")))

    def test_joblibs_limit_on_threads_is_obeyed(self):
        cores = len(os.sched_getaffinity(0))
        for limit, given, want in [("1", None, 1), ("1", 2, 2), ("4096", None, cores), ("", None, cores)]:
            with mock.patch.dict(os.environ, OMP_NUM_THREADS=limit, GOMAXPROCS=str(cores)):
                self.assertEqual(LocalSGDClassifier(threads=given).fit(X, Y).summary_["settings"]["threads"], want)


class Failures(Case):
    def test_errors_name_their_cause(self):
        for kind, pattern, parameters, data in [
            (ValueError, "--l2", {"l2": -1}, (X, Y)),
            (ValueError, "give 0 for no penalty", {"l2": None}, (X, Y)),
            (ValueError, "unknown flag: --nonsense", {"flags": {"nonsense": 1}}, (X, Y)),
            (ValueError, "give it as a parameter", {"flags": {"--seed": 1}}, (X, Y)),
            (ValueError, "a classifier's is", {"loss": "squared"}, (X, Y)),
            (ValueError, r"^X\b.*\b4\b.*(?i:inf)", {}, (np.where(np.arange(200)[:, None] == 3, np.inf, X), Y)),
            (ValueError, "weight", {}, (X, Y, np.where(Y == 0, -1, 1))),
            (ValueError, "missing labels", {}, (X, pd.array([None, *"ab" * 99, "a"], "string"))),
            (ValueError, "class_weight names", {"class_weight": {"0": 2}}, (X, Y)),
            (ValueError, "log names the column 5", {"log": [5]}, (X, Y)),
            (ValueError, "absent.csv", {}, ("absent.csv",)),
            (ValueError, "names of columns", {}, ("absent.csv", Y)),
            (ValueError, "ranks is 0", {"ranks": 0}, (X, Y)),
            (FileNotFoundError, "launcher no-such-mpirun", {"launcher": "no-such-mpirun"}, (X, Y)),
            (RuntimeError, "sh exited with 2\nno partition", {"launcher": ["sh", "-c", "echo no partition >&2; exit 2"]}, (X, Y)),
        ]:
            with self.subTest(pattern), self.assertRaisesRegex(kind, pattern):
                LocalSGDClassifier(**parameters).fit(*data)

    def test_a_failed_fit_leaves_no_model(self):
        model = LocalSGDRegressor().fit(X, Y)
        with self.assertRaisesRegex(ValueError, "(?i)inf"):
            model.predict(np.full((1, 5), np.inf))
        with self.assertRaisesRegex(FloatingPointError, "diverged"):
            model.set_params(flags={"step": 100, "epochs": 5}).fit(X, Y)
        with self.assertRaises(NotFittedError):
            model.predict(X)

    def test_warnings(self):
        with self.assertWarnsRegex(ConvergenceWarning, "too few"):
            model = LocalSGDClassifier(tol=1e-8, flags={"method": "newton", "rounds": 1}).fit(X, Y)
        self.assertFalse(model.summary_["converged"])
        with self.assertWarnsRegex(UserWarning, "huber-delta") as caught:
            LocalSGDRegressor(loss="huber", huber_delta=1).fit(X, 1e3 * X[:, 4])
        self.assertEqual((caught.warnings[0].category, caught.filename), (UserWarning, __file__))

    def test_a_missing_program(self):
        for environment, pattern in [({"PATH": ""}, "make install"), ({"LOCALSGD": "/absent"}, "LOCALSGD is set to /absent")]:
            with mock.patch.dict(os.environ, environment, clear=True), self.assertRaisesRegex(FileNotFoundError, pattern):
                LocalSGDClassifier().fit(X, Y)


class Signals(Case):
    def stop(self, launcher, sent):
        python = self.enterContext(subprocess.Popen([sys.executable, "-c", ENDLESS, launcher], stderr=subprocess.PIPE, text=True))
        self.addCleanup(python.kill)
        self.assertTrue(any(line.startswith("plan") for line in python.stderr))
        (scratch,) = self.left_behind()
        self.assertGreaterEqual(len(processes_naming(scratch / "X")), 3 if launcher else 1)
        python.send_signal(sent)
        code, deadline = python.wait(60), time.monotonic() + 60
        while sent == signal.SIGKILL and scratch.exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        self.assertEqual(processes_naming(scratch / "X"), [])
        return code

    def test_ctrl_c_stops_the_program(self):
        self.assertEqual(self.stop("", signal.SIGINT), 7)

    def test_ctrl_c_stops_all_ranks(self):
        self.assertEqual(self.stop(MPIRUN, signal.SIGINT), 7)

    def test_killing_python_stops_the_program(self):
        self.assertEqual(self.stop("", signal.SIGKILL), -signal.SIGKILL)
