package e2e

import (
	"fmt"
	"regexp"
	"testing"

	"localsgd/internal/testbed"
)

// compileShim builds a library to preload, with the wrapper of the MPI under test.
func (d workdir) compileShim(source, library string) {
	d.Helper()
	compiler := "mpicc"
	if testbed.MPICH() {
		compiler = "mpicc.mpich"
	}
	testbed.Need(d, compiler)
	if output, err := testbed.Program(d, "", compiler, "-O2", "-shared", "-fPIC", "-o", d.path(library), "testdata/"+source).CombinedOutput(); err != nil {
		d.Fatalf("%v\n%s", err, output)
	}
}

// watchPages preloads the shim. UCX and Open MPI would overwrite its madvise with hooks of their own.
const watchPages = "export LD_PRELOAD=./watch.so UCX_MEM_EVENTS=no OMPI_MCA_memory=^patcher"

// A memory limit far below the need makes Go collect garbage, and return pages, all the time.
func TestNoPageThatMPIWasGivenIsDroppedBehindLibc(t *testing.T) {
	for method, flags := range map[string]string{"sgd": "--schedule 50 --step 0.01 --rounds 6", "newton": "--method newton --rounds 2"} {
		t.Run(method, func(t *testing.T) {
			d := newWorkdir(t)
			d.compileShim("watch_pages.c", "watch.so")
			d.succeed(0, "generate --rows 5000 --dim 2000000 --nonzeros 100 --out data.svm")
			got := d.start(2, watchPages+" GOMEMLIMIT=1MiB", "train data.svm --out run --checkpoint-every 20ms "+flags).Wait()
			reports := regexp.MustCompile(`pages \d+ \d+ bytes \d+ \d+`).FindAllString(got.Stderr, -1)
			if got.Code != 0 || len(reports) != 2 || d.summary("run").Seconds.Checkpoint == 0 {
				t.Fatalf("no run with checkpoints on two ranks: %+v", got)
			}
			for _, report := range reports {
				var given, dropped, bytes, copied int
				_, err := fmt.Sscanf(report, "pages %d %d bytes %d %d", &given, &dropped, &bytes, &copied)
				d.check(err)
				if t.Log(report); dropped > 0 || bytes < 16e6 {
					t.Errorf("%d of the %d pages that MPI was given were dropped behind libc's back", dropped, given)
				}
			}
		})
	}
}

func TestTheRoundsLargeMessagesAreNotCopied(t *testing.T) {
	for method, flags := range map[string]string{"sgd": "--schedule 50 --step 0.01", "newton": "--method newton --l2 1e-7 --tol 1e-9"} {
		t.Run(method, func(t *testing.T) {
			d := newWorkdir(t)
			d.compileShim("watch_pages.c", "watch.so")
			d.succeed(0, "generate --rows 100000 --dim 300000 --nonzeros 12 --out data.svm")
			sent := func(rounds int) (bytes, copied int) {
				got := d.start(2, "[ $rank = 1 ] || "+watchPages, fmt.Sprint("train data.svm --out run --force ", flags, " --rounds ", rounds)).Wait()
				if _, err := fmt.Sscanf(regexp.MustCompile(`bytes \d+ \d+`).FindString(got.Stderr), "bytes %d %d", &bytes, &copied); err != nil || got.Code != 0 {
					t.Fatalf("%v: %+v", err, got)
				}
				return bytes, copied
			}
			few, fewCopied := sent(2)
			many, manyCopied := sent(6)
			// The small messages of a Newton round, which are copied, add up to some 40 KB.
			if fewCopied == 0 || many-few < 1e6 || 20*(manyCopied-fewCopied) > many-few {
				t.Errorf("four more rounds gave MPI %d bytes, of which %d were copies", many-few, manyCopied-fewCopied)
			}
		})
	}
}
