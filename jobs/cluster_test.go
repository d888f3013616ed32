package jobs_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"localsgd/internal/testbed"
)

var stopCluster = func() {}

// startCluster starts the private SLURM cluster that the tests share, and returns its slurm.conf.
var startCluster = sync.OnceValues(func() (string, error) {
	dir, err := os.MkdirTemp("/tmp", "localsgd-slurm-") // TMPDIR may be too long for a socket
	if err != nil {
		return "", err
	}
	plugin := "pmix"
	if testbed.MPICH() {
		plugin = "pmi2"
	}
	command := exec.Command("../scripts/slurm-cluster.sh", dir, strconv.Itoa(freePorts()), "MpiDefault="+plugin, "MaxArraySize=3")
	var stderr bytes.Buffer
	command.Stderr = &stderr
	stdin, inErr := command.StdinPipe()
	stdout, outErr := command.StdoutPipe()
	if err := errors.Join(inErr, outErr, command.Start()); err != nil {
		return "", err
	}
	stopCluster = sync.OnceFunc(func() {
		_, _, _ = stdin.Close(), command.Wait(), os.RemoveAll(dir)
	})
	if line, _ := bufio.NewReader(stdout).ReadString('\n'); line != "ready\n" {
		stopCluster()
		return "", fmt.Errorf("the SLURM cluster did not start:\n%s", &stderr)
	}
	return filepath.Join(dir, "slurm.conf"), nil
})

// freePorts finds three in a row, below those that the kernel hands out by itself.
func freePorts() int {
	taken := func(port int) bool {
		listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
		return err != nil || listener.Close() != nil
	}
	port := 0
	for range 100 {
		if port = 20000 + rand.IntN(10000); !slices.ContainsFunc([]int{port, port + 1, port + 2}, taken) {
			break
		}
	}
	return port
}

// loginNode is a workdir whose SLURM commands reach the private cluster and no other.
func loginNode(t *testing.T) *workdir {
	t.Helper()
	return newWorkdir(t).onCluster()
}

func (d *workdir) onCluster() *workdir {
	d.Helper()
	testbed.Need(d, "sbatch", "/usr/sbin/slurmctld", "/usr/sbin/slurmd", "/usr/sbin/munged", "shellcheck")
	conf, err := startCluster()
	if err != nil {
		testbed.Unavailable(d, err.Error())
	}
	// The two nodes share /dev/shm, where their segments would collide.
	d.env = append(d.env, "SLURM_CONF="+conf, "OMPI_MCA_btl=self,tcp")
	return d
}

// sbatch submits one of the shipped scripts, from where it lies.
func (d *workdir) sbatch(options, script string, args ...string) (job string) {
	d.Helper()
	path, err := filepath.Abs(script)
	if err != nil {
		d.Fatal(err)
	}
	return strings.TrimSpace(d.run(0, "sbatch", slices.Concat([]string{"--parsable"}, strings.Fields(options), []string{path}, args)...))
}

// submit queues a sweep, and returns what it printed and its jobs, the collector last.
func (d *workdir) submit(spec, out string) (said string, jobs []string) {
	d.Helper()
	said = d.localsgd(0, "sweep", spec, "--out", out, "--slurm")
	for line := range strings.Lines(said) {
		if rest, ok := strings.CutPrefix(line, "job "); ok {
			job, _, _ := strings.Cut(rest, ":")
			jobs = append(jobs, job)
		}
	}
	return said, jobs
}

func (d *workdir) showJob(job string) string {
	d.Helper()
	return d.run(0, "scontrol", "show", "job", job)
}

// finish waits for a job to leave the queue, and returns SLURM's record of it.
func (d *workdir) finish(job string) string {
	d.Helper()
	d.await("the end of job "+job, 200*time.Millisecond, func() bool { return d.run(0, "squeue", "--noheader", "--jobs="+job) == "" })
	return d.showJob(job)
}

// complete submits a sweep and waits for its collector.
func (d *workdir) complete(spec, out string) (said string) {
	d.Helper()
	said, jobs := d.submit(spec, out)
	d.expect(d.finish(jobs[len(jobs)-1]), "JobState=COMPLETED")
	return said
}

// warn does to a running job what SLURM does before its time limit.
func (d *workdir) warn(job, run string) {
	d.Helper()
	rank := d.freeze(run)
	d.run(0, "scancel", "--batch", "--signal=USR1", job)
	d.thawWhenWarned(rank)
}

func (d *workdir) shellcheck(out string) {
	d.Helper()
	files, err := os.ReadDir(d.path(out + "/scripts"))
	if err != nil || len(files) < 2 {
		d.Fatal(files, err)
	}
	for _, file := range files {
		d.run(0, "shellcheck", d.path(out+"/scripts/"+file.Name()))
	}
}
