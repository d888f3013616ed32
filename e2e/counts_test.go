package e2e

import (
	"fmt"
	"regexp"
	"syscall"
	"testing"
)

// traffic is what MPI's profiling interface saw of rank 0.
type traffic struct{ allreduces, others, allreduceBytes int64 }

// profiler returns a function that trains into run on two ranks.
func (d workdir) profiler() func(flags string) traffic {
	d.compileShim("count_calls.c", "count.so")
	return func(flags string) (seen traffic) {
		got := d.start(2, `[ $rank = 1 ] || export LD_PRELOAD=./count.so`, "train data.svm --out run --force --workers 4 --eval-every 0 "+flags).Wait()
		line := regexp.MustCompile(`calls \d+ \d+ \d+`).FindString(got.Stderr)
		if _, err := fmt.Sscanf(line, "calls %d %d %d", &seen.allreduces, &seen.others, &seen.allreduceBytes); err != nil || got.Code != 0 {
			d.Fatalf("%v: %+v", err, got)
		}
		return seen
	}
}

func TestBytesSentAreWhatMPIWasGiven(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 500 --out data.svm")
	profile := d.profiler()
	for _, flags := range []string{"--schedule 8 --step 0.01", "--method newton --schedule 8"} {
		few, fewSent := profile(flags+" --rounds 2"), *d.summary("run").BytesSent
		many, manySent := profile(flags+" --rounds 6"), *d.summary("run").BytesSent
		// Newton rounds also broadcast a few numbers, which the profile does not weigh.
		seen, counted := many.allreduceBytes-few.allreduceBytes, manySent-fewSent
		if seen == 0 || counted < seen || counted > seen+100*(many.others-few.others) {
			t.Errorf("%s: four more rounds count %d more bytes; MPI saw %+v and %+v", flags, counted, few, many)
		}
	}
	if d.succeed(0, "train data.svm --workers 4 --out alone"); *d.summary("alone").BytesSent != 0 {
		t.Error("one process sent something")
	}
}

func TestPassesAndNonzeroWeights(t *testing.T) {
	d := newWorkdir(t)
	d.write("data.svm", "1 1:1 5:1\n-1 1:2\n1 2:1\n-1 5:3\n1 1:1\n-1 2:2\n")
	// Ten passes of steps, and those of the evaluations. With no penalty nothing is proven.
	for flags, want := range map[string]float64{"--eval-every 0": 11, "--eval-every 5": 13, "--eval-every 0 --batch 3": 31} {
		d.succeed(2, "train data.svm --l2 0 --step 0.1 --schedule 3 --rounds 10 --out run --force "+flags)
		if s := d.summary("run"); s.Passes != want || *s.NonzeroWeights != 3 {
			t.Errorf("%s: %v passes, not %v, and %d weights", flags, s.Passes, want, *s.NonzeroWeights)
		}
	}
}

func TestTheCountsSurviveAResume(t *testing.T) {
	for _, method := range []string{"newton", "sgd"} {
		t.Run(method, func(t *testing.T) {
			d := newWorkdir(t)
			d.succeed(0, "generate --rows 300 --dim 5 --out data.svm")
			flags := "--workers 2 --method " + method + " --resume --out "
			d.succeed(2, "train data.svm "+flags+"unbroken")
			for range 3 {
				d.nudge(flags + "run")
			}
			d.succeed(2, "train data.svm "+flags+"run")
			if got, want := d.summary("run").Passes, d.summary("unbroken").Passes; got != want || want < 5 {
				t.Errorf("%v passes, and %v in an unbroken run", got, want)
			}
		})
	}
	t.Run("bytes", func(t *testing.T) {
		d := newWorkdir(t)
		d.succeed(0, "generate --rows 100 --dim 50 --out data.svm")
		for range 3 {
			d.interrupt(2, endless+" --eval-every 0 --resume", syscall.SIGUSR1)
		}
		// A round's message is the model and five flags. Each signal may have cut one round short.
		s := d.summary("run")
		if messages := *s.BytesSent / (8 * (51 + 5)); messages < s.Rounds || messages > s.Rounds+3 {
			t.Errorf("%d bytes in %d rounds", *s.BytesSent, s.Rounds)
		}
	})
}
