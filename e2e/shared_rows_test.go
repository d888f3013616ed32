package e2e

import (
	"os"
	"syscall"
	"testing"

	"localsgd/internal/testbed"
)

func TestWorkersInLockstepMatchThePlainLoops(t *testing.T) {
	d := newWorkdir(t)
	b := newBaseline(newPaper(d, 40, 2, 0.1, 60, 25, 11, 4))
	all := make([]int, len(b.x))
	for i := range all {
		all[i] = i
	}
	b.shards = make([][]int, 50)
	b.sample = func(worker, step int) []int { return cycle(all, 2*worker+step, 1) }
	b.weight = func(int) float64 { return 1.0 / 50 }
	for _, ranks := range []int{1, 3} {
		for flags, loop := range baselineLoops {
			d.matchesLoop(ranks, paperFlags+"--partition shared --workers 50 "+flags, b, loop)
		}
	}
}

// On three ranks the workers are too few for lockstep.
func TestWorkersInLockstepResumeOnAnyRanks(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 1000 --dim 100 --nonzeros 10 --out data.svm")
	const train = "train data.svm --method fedac --partition shared --workers 40 --schedule 1000 --step 1e-6 --steps 3e5 --average none --resume "
	d.succeed(0, train+"--threads 2 --out unbroken")
	d.interrupt(0, train+"--out run", syscall.SIGTERM)
	d.check(os.CopyFS(d.path("moved"), os.DirFS(d.path("run"))))
	d.succeed(0, train+"--threads 1 --out run")
	d.identical("run", "unbroken")
	d.succeed(3, train+"--out moved")
	d.near("moved", d.weights("unbroken"), 1e-9)
}

func TestARunThatWasOnceEmulatedStaysMarked(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 1000 --dim 50 --out data.svm")
	const train = "train data.svm --workers 2 --threads 1 --schedule 1000 --step 1e-6 --steps 1e7 --resume --out "
	d.interrupt(1, train+"run", syscall.SIGTERM)
	d.succeed(2, train+"run")
	if s := d.summary("run"); s.Ranks != 2 || !s.Oversubscribed || !s.Emulated {
		t.Errorf("on %d ranks, oversubscribed is %v and emulated %v", s.Ranks, s.Oversubscribed, s.Emulated)
	}
	if d.succeed(2, "train data.svm --workers 2 --steps 10 --out real"); d.summary("real").Emulated {
		t.Error("a run with a rank for each worker is marked")
	}
}

// With exact gradients a run has no randomness but its shards and its start.
func TestAScriptRepeatsARunFromItsShards(t *testing.T) {
	const script = `
import json, sys
import numpy as np, scipy.optimize, scipy.sparse
z = np.load("shards.npz")
assert (scipy.sparse.load_npz("shards.npz").toarray() == z["X"]).all()
X, y, bounds = np.c_[z["X"], np.ones(len(z["y"]))], z["y"], z["bounds"]
l2 = np.append(np.full(X.shape[1] - 1, z["l2"]), 0)
F = lambda x: np.mean(np.logaddexp(0, -y * (X @ x))) + l2 @ x**2 / 2
gradient = lambda x, r: X[r].T @ (-y[r] / (1 + np.exp(y[r] * (X[r] @ x)))) / len(y[r]) + l2 * x
x = z["start"]
for _ in range(3):
    models = []
    for own in map(slice, bounds, bounds[1:]):
        models.append(x)
        for _ in range(4):
            models[-1] = models[-1] - 0.5 * gradient(models[-1], own)
    x = np.average(models, axis=0, weights=np.diff(bounds))
np.testing.assert_allclose(F(x), json.load(open("run/summary.json"))["objective"], rtol=1e-7)
best = scipy.optimize.minimize(F, x, jac=lambda x: gradient(x, slice(None)), tol=1e-9)
np.testing.assert_allclose(z["optimum"], best.fun, rtol=1e-7)
`
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 300 --dim 200 --nonzeros 5 --out data.svm")
	for _, partition := range []string{"random", "dirichlet:0.5", "shared"} {
		flags := " --l2 0.01 --workers 5 --seed 3 --start normal --batch all --schedule 4 --steps 12 --step 0.5 --average none --partition " + partition
		d.succeed(0, "shards data.svm --out shards.npz --force --"+flags)
		d.succeed(3, "train data.svm --out run --force"+flags)
		if got := testbed.Start(t, testbed.Program(t, d.dir, "/usr/bin/python3", "-c", script)).Wait(); got.Code != 0 {
			t.Errorf("%s: %s", partition, got.Stderr)
		}
	}
}
