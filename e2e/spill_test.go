package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"localsgd/internal/run/rundir"
	"localsgd/internal/testbed"
)

func TestRowsBeyondMemoryAreSpilled(t *testing.T) {
	d := newWorkdir(t)
	d.check(os.Mkdir(d.path("scratch"), 0o777))
	// With --kernel blas these rows are stored dense, in 400 MB. Sorting them by label is the worst for blocks.
	d.succeed(0, "generate --rows 25000 --dim 4000 --nonzeros 40 --out mixed.svm")
	d.write("rows.svm", d.tool("sort", "-s", "-k1,1", "mixed.svm"))
	const train = "train rows.svm --kernel blas --l2 0.01 --workers 2 --threads 1 --force --out run "
	summary := func() *rundir.Summary {
		s, err := rundir.ReadSummary(d.path("run"))
		d.check(err)
		return s
	}
	d.succeed(0, train)
	optimum := *summary().Objective
	for flags, c := range map[string]struct {
		ranks int
		tol   float64
	}{"": {0, 1e-4}, "--method sgd": {0, 0.01}, "--seed 2": {2, 1e-4}} {
		said := d.succeed(c.ranks, train+"--memory 150MB --spill scratch "+flags).Stderr
		if s := summary(); !strings.Contains(said, "are kept in scratch") || s.Converged == nil || !*s.Converged || *s.Objective > optimum*(1+c.tol) {
			t.Errorf("%q ends at %v, and in memory at %v:\n%s", flags, *s.Objective, optimum, said)
		}
	}
	// The rows alone would fit in this limit, but not beside the program.
	d.says(d.done(d.start(0, "export SLURM_MEM_PER_NODE=400", train+"--spill scratch")).Stderr, "are kept in scratch")
	d.refused(d.run(0, train+"--memory 150MB --spill absent"), 2, "ranks with that much memory each would fit.*absent cannot take the rest")
	d.refused(d.run(0, train+"--memory 20MB --spill scratch"), 2, "not enough memory")

	endless := testbed.Start(d, testbed.Command(d, d.dir, 0, strings.Fields(train+"--memory 150MB --spill scratch --epochs 1e6")...))
	spilled := endless.Await(func() bool {
		maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", endless.Process.Pid))
		return strings.Contains(string(maps), "/scratch/")
	})
	endless.Kill()
	if left, _ := filepath.Glob(d.path("scratch/*")); !spilled || len(left) > 0 {
		t.Errorf("mapped a file: %v; left after SIGKILL: %q", spilled, left)
	}
}

// Go's runtime dies with a stack trace when it runs out of addresses, so the limit must be seen coming.
func TestALimitOnAddressesGivesAModelOrOneMessage(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 400000 --dim 100 --nonzeros 2 --out rows.svm")
	codes := map[int]bool{}
	for megabytes := 1900; megabytes <= 3100 && !codes[0]; megabytes += 150 {
		got := d.start(0, fmt.Sprint("export OPENBLAS_NUM_THREADS=1; ulimit -v ", 1000*megabytes), "train rows.svm --kernel blas --threads 2 --tol 0.1 --quiet --force --out run").Wait()
		codes[got.Code] = true
		if got.Code != 0 {
			d.refused(got, 2, "not enough memory.*ulimit -v")
		}
	}
	if !codes[0] {
		t.Error("no limit was enough")
	}
}
