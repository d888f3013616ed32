package jobs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// storedSweep is a sweep that ran on SLURM, copied to a machine without it.
func storedSweep(t *testing.T) *workdir {
	t.Helper()
	d := newWorkdir(t)
	d.env = []string{"PATH=" + t.TempDir()}
	if err := os.CopyFS(d.dir, os.DirFS("testdata/v1")); err != nil {
		t.Fatal(err)
	}
	return d
}

func TestFormat1IsCollectedAndContinued(t *testing.T) {
	d := storedSweep(t)
	stored := d.results("sweep")
	d.expect(d.localsgd(0, "status", "sweep", "--collect"), "1 done, 1 diverged, 2 failed, of 4",
		"exit 2: t.svm: this loss needs two labels")
	for i, row := range d.results("sweep") {
		for column, want := range stored[i] {
			if row[column] != want {
				t.Errorf("row %d has %s = %q, not %q", i, column, row[column], want)
			}
		}
	}
	d.write("s.toml", strings.Replace(d.read("s.toml"), "logistic", "huber", 1))
	d.expect(d.localsgd(0, "sweep", "s.toml", "--out", "sweep"), "skipping 2 runs", "[2/2]")
	d.expect(d.read("sweep/runs/loss-huber_step-0.01_seed-1/summary.json"), `"--data-rules": "1"`)
}

// The sample tunes its step, and has a target and a method from outside.
func TestFormat3IsCollectedAndContinued(t *testing.T) {
	d := newWorkdir(t)
	if err := os.CopyFS(d.dir, os.DirFS("testdata/v3")); err != nil {
		t.Fatal(err)
	}
	d.expect(d.read("sweep/sweep.json"), `"format": 3`)
	stored := d.results("sweep")
	d.expect(d.localsgd(0, "status", "sweep", "--collect"), "3 done, of 3")
	collected := d.results("sweep")
	if len(collected) != len(stored) {
		t.Fatalf("%d rows became %d", len(stored), len(collected))
	}
	for i, row := range collected {
		for column, want := range stored[i] {
			if row[column] != want {
				t.Errorf("row %d has %s = %q, not %q", i, column, row[column], want)
			}
		}
	}
	d.write("s.toml", strings.Replace(d.read("s.toml"), "0.3,", "0.3, 0.1,", 1))
	d.expect(d.localsgd(0, "sweep", "s.toml", "--out", "sweep"), "skipping 3 runs", "Reaching the target", "Mine")
	d.expect(d.read("sweep/results.csv"), "runs/step-0.1_seed-1,0.1,1,completed,")
	if logs, _ := filepath.Glob(d.path("sweep/optima/*/log.txt")); logs != nil { // the sample has none
		t.Errorf("the optimum was found again: %v", logs)
	}
}

// The first run of each sweep names no setting of a method, and the grid gains a value.
func TestASweepKeepsTheDefaultMethodOfItsFormat(t *testing.T) {
	for format, method := range map[string]string{"1": "sgd", "2": "newton"} {
		t.Run(method, func(t *testing.T) {
			d := newWorkdir(t)
			if err := os.CopyFS(d.dir, os.DirFS("testdata/v"+format+"/defaults")); err != nil {
				t.Fatal(err)
			}
			d.expect(d.read("sweep/sweep.json"), `"format": `+format)
			before := d.results("sweep")
			d.write("s.toml", strings.Replace(d.read("s.toml"), "[0.1]", "[0.1, 0.2]", 1))
			d.expect(d.localsgd(0, "sweep", "s.toml", "--out", "sweep"), fmt.Sprintf("skipping %d run", len(before)))
			d.expect(d.read("sweep/sweep.json"), `"format": 3`, `"begun_as": `+format)
			rows := d.results("sweep")
			for column, want := range before[0] {
				if rows[0][column] != want {
					t.Errorf("%s is %q, and was %q", column, rows[0][column], want)
				}
			}
			if rows[0]["method"] != method || rows[1]["method"] != method || rows[1]["gap_bound"] == "" || rows[1]["passes"] == "" {
				t.Errorf("got %v", rows)
			}
		})
	}
}

func TestStatusOfAJobThatHasLeftTheQueue(t *testing.T) {
	d := storedSweep(t)
	const run, log = "runs/loss-logistic_step-0.01_seed-1", "sweep/logs/31_1.log"
	d.write("sweep/"+run+"/attempt", "running\n")
	// As SLURM 22.05 words them.
	for reason, want := range map[string]string{
		" DUE TO TIME LIMIT": "timed-out",
		" DUE TO PREEMPTION": "failed",
		"":                   "failed",
	} {
		d.write(log, "slurmstepd-n1: error: *** JOB 33 ON n1 CANCELLED AT 2026-12-25T20:33:19"+reason+" ***\n")
		d.expect(d.localsgd(0, "status", "sweep", "--json"), run+"\",\n    \"status\": \""+want+`"`)
	}
	d.write(log, "slurmstepd-n1: error: *** JOB 33 ON n1 CANCELLED AT 2026-12-25T20:33:19 DUE TO JOB REQUEUE ***\nmodule: "+
		"command not found\n")
	d.expect(d.localsgd(0, "status", "sweep"), "job 31_1 ended early: module: command not found")
	if err := os.Remove(d.path(log)); err != nil {
		t.Fatal(err)
	}
	d.expect(d.localsgd(0, "status", "sweep"), "job 31_1 left the queue without starting")
}

func TestSilentSlurmIsNotAnEmptyQueue(t *testing.T) {
	d := storedSweep(t)
	d.write("bin/squeue", "#!/bin/sh\necho 'Unable to contact slurm controller' >&2; exit 1\n")
	if err := os.Chmod(d.path("bin/squeue"), 0o755); err != nil {
		t.Fatal(err)
	}
	d.env = []string{"PATH=" + d.path("bin")}
	d.expect(d.localsgd(1, "sweep", "s.toml", "--out", "sweep"), "cannot tell which runs are still queued", "Unable to contact")
}

func TestUnreadableManifestsAreRefused(t *testing.T) {
	d := storedSweep(t)
	good := d.read("sweep/sweep.json")
	for text, want := range map[string]string{
		strings.Replace(good, `"format": 1`, `"format": 4`, 1): "has format 4, and this localsgd reads up to 3",
		strings.Replace(good, `"runs/`, `"../`, 1):             "is not the manifest of a localsgd sweep",
		`{"format": 1}`:    "is not the manifest of a localsgd sweep",
		good[:len(good)/2]: "is corrupt",
	} {
		d.write("sweep/sweep.json", text)
		d.expect(d.localsgd(2, "status", "sweep"), want)
		d.expect(d.localsgd(2, "sweep", "s.toml", "--out", "sweep"), want)
	}
	d.expect(d.localsgd(2, "status", "nowhere"), "name the directory that was given to sweep")
}
