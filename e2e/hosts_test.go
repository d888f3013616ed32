//go:build !mpich

package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"localsgd/internal/testbed"
)

// onTwoHosts starts a command in two network namespaces, which the script joins with
// Open MPI. The function that it returns waits for the command's standard output.
func (d workdir) onTwoHosts(settings, command string) (wait func() string) {
	d.Helper()
	testbed.Need(d, "mpirun", "ip", "tc", "unshare")
	if os.Geteuid() != 0 {
		testbed.Unavailable(d, "network namespaces need root")
	}
	script, err := filepath.Abs("../scripts/two-hosts.sh")
	d.check(err)
	job := exec.Command(script, append([]string{testbed.Binary(d)}, strings.Fields(command)...)...)
	var stdout, stderr bytes.Buffer
	job.Dir, job.Stdout, job.Stderr = d.dir, &stdout, &stderr
	job.Env = slices.Concat(os.Environ(), []string{"LIMIT=170"}, strings.Fields(settings))
	d.check(job.Start())
	return func() string {
		d.Helper()
		if err := job.Wait(); err != nil {
			d.Fatalf("%s: %v\n%s", command, err, &stderr)
		}
		return stdout.String()
	}
}

func TestTrainingAcrossTwoHostsGivesTheModelOfOne(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 2000 --dim 40 --out data.svm")
	const train = "train data.svm --workers 4 --schedule 50 --step 0.05 --steps 2000 --out "
	// Both at once: each copy of the script has hosts of its own, at the same addresses.
	slow, crowded := d.onTwoHosts("RATE=1gbit SLOTS=1", train+"slow"), d.onTwoHosts("SLOTS=2", train+"crowded")
	slow()
	crowded()
	d.succeed(0, train+"alone")
	for run, ranks := range map[string]int{"slow": 2, "crowded": 4} {
		d.near(run, d.weights("alone"), 1e-12)
		if s := d.summary(run); s.Ranks != ranks || !slices.Equal(s.Provenance.Hosts, []string{"host1", "host2"}) {
			t.Errorf("%s ran on %d ranks of %v", run, s.Ranks, s.Provenance.Hosts)
		}
	}
}

// A busy machine can only make a link slower, so a bound from above always holds.
func TestBenchSeesNoMoreBandwidthThanTheLinkHas(t *testing.T) {
	d := newWorkdir(t)
	const bytesASecond = 100e6 / 8
	d.matches(d.onTwoHosts("RATE=100mbit", "bench strong --workers 2 --rows 100 --dim 2e4 --nonzeros 9 --steps 8 --local-steps 2 --repeats 1 --out b")(), `2 +2 +2 +2 `)
	size := d.benchmark().Scaling.Sizes[0]
	if got := size.Costs.Bandwidth(); !(got > 0 && got < 1.3*bytesASecond) || len(size.Hosts) != 2 {
		t.Errorf("%g bytes a second between %v, on a link of %g", got, size.Hosts, bytesASecond)
	}
}

func TestEachHostAveragesItsOwnWorkers(t *testing.T) {
	d := newWorkdir(t)
	p := newPaper(d, 21, 2, 1, 60, 25, 11, 4)
	p.nodeRounds, p.hosts, p.overlap = 4, [][]int{{0, 1}, {2, 3}}, true
	d.onTwoHosts("SLOTS=2", paperFlags+"--node-rounds 4 --overlap")()
	d.near("run", p.train(), 1e-10)
	if got := d.summary("run").Requested["workers_by_host"]; got != "2@0,2@1" {
		t.Errorf("the run would resume with the workers placed as %q", got)
	}
}
