package e2e

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/store"
	"localsgd/internal/testbed"
)

// interrupt signals the last rank alone, soon after training has begun.
func (d workdir) interrupt(ranks int, command string, signal syscall.Signal) {
	d.Helper()
	job := d.startTraining(ranks, command)
	time.Sleep(10 * time.Millisecond)
	d.signal(max(0, ranks-1), signal)
	d.refused(job.Wait(), fault.Interrupted, "saved a checkpoint.*--resume")
}

// stepsSaved is the sum of the workers' steps in a run's checkpoint, or 0 if it has none.
func (d workdir) stepsSaved(run string) (total int64) {
	d.Helper()
	if !d.has(run + "/checkpoint/state.zip") {
		return 0
	}
	archive, err := zip.OpenReader(d.path(run + "/checkpoint/state.zip"))
	d.check(err)
	defer archive.Close()
	text, err := store.ReadMember(&archive.Reader, "state.json", 1<<20)
	d.check(err)
	var state struct {
		Steps []int64 `json:"worker_steps"`
	}
	d.check(json.Unmarshal(text, &state))
	for _, steps := range state.Steps {
		total += steps
	}
	return total
}

// longRun takes a second or so, and converges so slowly that a lost step would show.
const longRun = "train data.svm --workers 4 --step 1e-6 --steps 6e6 "

func TestSignalsStopARoundAndResumingGivesTheSameBits(t *testing.T) {
	for name, c := range map[string]struct{ data, flags string }{
		"one-shot":    {"--dim 50", "--schedule oneshot"},
		"long rounds": {"--dim 500 --nonzeros 20", "--schedule 2500000 --momentum 0.5 --average all"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newWorkdir(t)
			d.succeed(0, "generate --rows 1000 --out data.svm "+c.data)
			train := longRun + c.flags + " --resume --out "
			d.succeed(2, train+"unbroken")
			saved := int64(0)
			for _, signal := range []syscall.Signal{syscall.SIGUSR1, syscall.SIGTERM, syscall.SIGINT} {
				d.interrupt(2, train+"run", signal)
				before := saved
				if saved = d.stepsSaved("run"); saved <= before || saved%2_500_000 == 0 || d.summary("run").Status != "interrupted" || d.has("run/model.npz") {
					t.Fatalf("%v: saved %d steps after %d, with status %s", signal, saved, before, d.summary("run").Status)
				}
			}
			d.check(os.CopyFS(d.path("moved"), os.DirFS(d.path("run"))))
			d.succeed(2, train+"run")
			d.identical("run", "unbroken")

			// The workers stay four without being asked for again.
			d.interrupt(0, train+"moved", syscall.SIGUSR1)
			d.succeed(3, strings.Replace(train, "--workers 4", "", 1)+"moved")
			d.near("moved", d.weights("unbroken"), 1e-9)
		})
	}
}

func TestASignalToTheLauncherSavesACheckpoint(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 100 --out data.svm")
	prelude := ""
	if testbed.MPICH() {
		// Once it has passed on a signal, MPICH 4.0's mpirun keeps a rank's exit
		// code only if it collects the rank while output is still arriving.
		prelude = `(trap '' USR1; while kill -0 $$ 2>/dev/null; do echo; sleep 0.05; done) &`
	}
	job := d.awaitTraining(d.start(2, prelude, endless))
	d.check(job.Process.Signal(syscall.SIGUSR1))
	if d.refused(job.Wait(), fault.Interrupted, "saved a checkpoint"); d.stepsSaved("run") == 0 {
		t.Error("no steps were saved")
	}
}

func TestOtherDataOrSettingsAreRefusedByName(t *testing.T) {
	for name, length := range map[string]string{"interrupted": "1e13", "finished": "100"} {
		t.Run(name, func(t *testing.T) {
			d := newWorkdir(t)
			rows := d.succeed(0, "generate --rows 100").Stdout
			d.write("data.svm", rows)
			train := "train data.svm --schedule 10 --step 0.01 --out run --resume --steps " + length
			if name == "finished" {
				d.succeed(2, train)
			} else {
				d.interrupt(2, train, syscall.SIGUSR1)
			}
			before := d.read("run/summary.json")
			for flag, message := range map[string]string{
				"--step 0.02":  `--step was "0.01" and is now "0.02"`,
				"--workers 4":  `--workers was "2" and is now "4"`,
				"--seed 2":     "--seed was",
				"--schedule 5": "--schedule was",
			} {
				d.refused(d.run(2, train+" "+flag), fault.BadInput, message)
			}
			lines := slices.Collect(strings.Lines(rows))
			slices.Reverse(lines)
			for _, other := range []string{strings.Replace(rows, ":0.", ":1.", 1), rows + "1 1:1\n", strings.Join(lines, "")} {
				d.write("data.svm", other)
				d.refused(d.run(2, train), fault.BadInput, "data_fingerprint was")
			}
			if name == "finished" {
				d.write("data.svm", "# The same rows.\n"+rows)
				d.succeed(2, train+" --step 1e-2 --threads 2")
			}
			if d.read("run/summary.json") != before {
				t.Error("the summary has changed")
			}
		})
	}
}

// A run is killed and resumed over and over, so its model depends on every resume
// on the way. When it finishes, another is begun.
func TestKillsAtRandomMoments(t *testing.T) {
	const fixed, automatic = "--schedule 3000 --step 1e-4 --momentum 0.5 --steps 150000", "--method sgd --tol 0.002 --l2 1e-5"
	const dense = "--rows 3000 --dim 40 --spectrum 1.5"
	// The first Newton run changes from local steps to the Hessian, and the second splits its vectors among the ranks.
	const narrow, wide, newton = "--rows 3000 --dim 150 --noise 0.02", "--rows 1000 " + wideData, "--tol 1e-9 --l2 1e-7"
	for _, c := range []struct {
		name, data, flags string
		ranks, kills      int
	}{
		{"fixed", dense, fixed, 0, 100}, {"automatic", dense, automatic, 0, 100}, {"newton", narrow, newton, 0, 100},
		{"fixed", dense, fixed, 2, 10}, {"automatic", dense, automatic, 2, 10}, {"newton", wide, newton, 2, 10},
	} {
		t.Run(fmt.Sprint(c.name, c.ranks), func(t *testing.T) {
			d := newWorkdir(t)
			if testing.Short() {
				c.kills = 4
			}
			d.succeed(0, "generate --out data.svm "+c.data)
			train := "train data.svm --workers 4 --resume " + c.flags
			d.succeed(c.ranks, train+" --out unbroken --checkpoint-every 2ms")
			trainingSeconds := func(run string) float64 {
				seconds := d.summary(run).Seconds
				return seconds.Total - seconds.Load
			}
			span := trainingSeconds("unbroken")
			train += " --out run --checkpoint-every 2ms"

			draws, saved, resumes := rand.New(rand.NewPCG(8, uint64(c.ranks))), int64(0), 0
			for kills, tries := 0, 0; kills < c.kills || resumes == 0; tries++ {
				if tries > 100+10*c.kills {
					t.Fatalf("the run is too short: %d tries gave %d kills and %d resumes", tries, kills, resumes)
				}
				if d.killAfter(c.ranks, train, time.Duration(draws.Float64()*span/2*float64(time.Second))).Code != 0 {
					kills++
				}
				if d.has("run/summary.json") {
					if saved == 0 {
						// A whole run fitted before the kill. With so long a span, few kills would land.
						span = trainingSeconds("run")
					}
					d.succeed(c.ranks, train)
					d.identical("run", "unbroken")
					d.check(os.RemoveAll(d.path("run")))
					saved = 0
				} else if now := d.stepsSaved("run"); now < saved {
					t.Fatalf("the checkpoint went back from %d steps to %d", saved, now)
				} else if saved = now; saved > 0 {
					resumes++
				} else {
					span *= 1.1 // the machine may have become busier
				}
			}
			d.succeed(c.ranks, train)
			d.identical("run", "unbroken")
			if got, want := d.summary("run"), d.summary("unbroken"); got.Passes != want.Passes {
				t.Errorf("%v passes, and %v without the kills", got.Passes, want.Passes)
			}
			t.Logf("%d resumes from a checkpoint", resumes)
		})
	}
}

// killAfter kills the last rank a while into training, and waits for the job to end.
func (d workdir) killAfter(ranks int, command string, wait time.Duration) testbed.Outcome {
	d.Helper()
	job := d.startTraining(ranks, command)
	last := job.Process
	if ranks > 0 {
		last = d.rank(ranks - 1)
	}
	time.Sleep(wait)
	if ranks == 0 {
		return job.Kill()
	}
	_ = last.Kill() // it may have finished
	return job.Wait()
}

func TestRanksNeedNotShareTheRunDirectory(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 1000 --dim 50 --out data.svm")
	train := strings.Replace(longRun, "data.svm", d.path("data.svm"), 1) + "--schedule oneshot --resume --out "
	d.succeed(2, train+"unbroken")
	d.check(os.Mkdir(d.path("elsewhere"), 0o777))
	const apart = `[ $rank = 0 ] || cd elsewhere;`
	job := d.awaitTraining(d.start(2, apart, train+"run"))
	d.signal(0, syscall.SIGUSR1)
	d.refused(job.Wait(), fault.Interrupted, "saved a checkpoint")
	d.done(d.start(2, apart, train+"run"))
	if d.identical("run", "unbroken"); d.has("elsewhere/run") {
		t.Error("the second rank made a directory of its own")
	}
}
