package e2e

import (
	"bytes"
	"compress/gzip"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"localsgd/internal/sys/fault"
	"localsgd/internal/testbed"
)

// endless trains for longer than any test waits.
const endless = "train data.svm --schedule 1000 --step 0.01 --steps 1e13 --out run"

// Each rank works in a directory of its own, as if on a node with its own disk.
func TestFaultsInTheDataLeaveEarlierResults(t *testing.T) {
	rows := testbed.Succeed(t, "", 0, "generate", "--rows", "400").Stdout
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if _, err := packer.Write([]byte(rows)); err != nil || packer.Close() != nil {
		t.Fatal(err)
	}
	everywhere := func(text string) func(workdir) {
		return func(d workdir) {
			d.write("0/data.svm", text)
			d.write("1/data.svm", text)
		}
	}
	for name, c := range map[string]struct {
		spoil   func(workdir)
		message string
	}{
		"missing on one rank": {func(d workdir) { d.check(os.Remove(d.path("1/data.svm"))) }, "data.svm: on rank 1.*no such file"},
		"unreadable on one rank": {func(d workdir) { // root can read anything but a link to itself
			d.check(os.Remove(d.path("1/data.svm")))
			d.check(os.Symlink("data.svm", d.path("1/data.svm")))
		}, "data.svm: on rank 1.*must be able to read"},
		"shorter on one rank": {func(d workdir) { d.write("1/data.svm", rows[:len(rows)/2]) }, "rank 1 sees different contents"},
		"different on one rank": {func(d workdir) { d.write("1/data.svm", strings.Replace(rows, "7", "8", 1)) },
			"rank 1 sees different contents"},
		"a truncated archive": {everywhere(packed.String()[:packed.Len()/2]), "data.svm.*(truncated|cut short)"},
		"an empty file":       {everywhere(""), "data.svm.*(empty|no rows)"},
		"one class":           {everywhere("1 1:1\n1 1:2\n1 2:1\n"), "only one class"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newWorkdir(t)
			everywhere(rows)(d)
			d.succeed(0, "train 0/data.svm --epochs 1 --out 0/run")
			before := d.results("0/run")
			c.spoil(d)
			d.refused(d.start(2, "cd $rank", "train data.svm --out run --force").Wait(), fault.BadInput, c.message)
			if d.results("0/run") != before {
				t.Error("the earlier results have changed")
			}
		})
	}
}

// privateMounts are the options of unshare with which a test can mount a small disk that only its own processes see.
func privateMounts(t *testing.T) []string {
	t.Helper()
	private := []string{"--mount", "--map-root-user"}
	if os.Geteuid() == 0 {
		private = private[:1]
	}
	if output, err := testbed.Program(t, "", "unshare", append(private, "mount", "-t", "tmpfs", "none", t.TempDir())...).CombinedOutput(); err != nil {
		testbed.Unavailable(t, "cannot mount a private file system: "+string(output))
	}
	return private
}

func TestAnUnwritableDirectoryIsFoundBeforeTraining(t *testing.T) {
	private := privateMounts(t)
	for name, c := range map[string]struct{ spoil, data, message string }{
		"full":                    {"cat /dev/zero >run/filler 2>/dev/null", "data.svm", "no space left"},
		"read-only":               {"mount -o remount,bind,ro run", "data.svm", "read-only"},
		"too small for the model": {"", "wide.svm", "the results need"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newWorkdir(t)
			d.write("data.svm", "1 1:1\n-1 2:1\n")
			d.write("wide.svm", "1 1:1\n-1 200000:1\n")
			d.succeed(0, "train data.svm --epochs 1 --out before")
			script := "mkdir run && mount -t tmpfs -o size=256k none run && cp before/* run || exit 99\n" + c.spoil +
				"\n\"$@\"; code=$?; cp -r run after; exit $code"
			args := slices.Concat(private, []string{"sh", "-c", script, "sh"})
			args = append(args, testbed.Command(t, "", 2, strings.Fields(strings.Replace(endless, "data.svm", c.data, 1)+" --force")...).Args...)
			d.refused(testbed.Start(t, testbed.Program(t, d.dir, "unshare", args...)).Wait(), fault.Failure, "cannot write to run: .*"+c.message)
			if d.results("after") != d.results("before") {
				t.Error("the earlier results have changed")
			}
		})
	}
}

func TestADiskThatFillsKeepsTheLastCheckpoint(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 40 --dim 20000 --nonzeros 50 --out data.svm")
	d.interrupt(2, endless+" --workers 6", syscall.SIGUSR1)
	before := d.read("run/checkpoint/state.zip")
	job := d.startTraining(2, endless+" --resume")
	d.check(unix.Prlimit(d.rank(1).Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1 << 10, Max: 1 << 10}, nil))
	d.signal(1, syscall.SIGUSR1)
	d.refused(job.Wait(), fault.Failure, "cannot save a checkpoint.*file too large")
	if files, _ := os.ReadDir(d.path("run/checkpoint")); len(files) != 1 || d.read("run/checkpoint/state.zip") != before {
		t.Error("the checkpoint has changed")
	}
}

// spoilings are what becomes of a file in a bad copy or on a bad disk.
func spoilings(good string) []string {
	flipped := []byte(good)
	flipped[len(good)/4] ^= 1
	return append(truncations(good), string(flipped))
}

func truncations(good string) []string {
	return []string{"", "not an archive\n", good[:len(good)/2], good[:len(good)-1]}
}

func TestACorruptModelIsRefused(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 100 --dim 200 --out data.svm")
	d.succeed(0, "train data.svm --epochs 1 --out run")
	for _, spoilt := range spoilings(d.read("run/model.npz")) {
		d.write("bad.npz", spoilt)
		d.refused(d.run(0, "predict bad.npz data.svm"), fault.BadInput, "bad.npz.*corrupt")
		d.refused(d.run(2, "train data.svm --init bad.npz"), fault.BadInput, "bad.npz.*corrupt")
	}
}

func TestACorruptCheckpointIsRefusedAndKept(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 100 --dim 2000 --out data.svm")
	d.interrupt(2, endless, syscall.SIGUSR1)
	const file = "run/checkpoint/state.zip"
	good := d.read(file)
	lastWorker := []byte(good)
	lastWorker[strings.Index(good, "PK\x03\x04\x14")-100] ^= 1 // the blocks lie before the archive
	firstWorker := string([]byte{^good[0]}) + good[1:]
	for _, spoilt := range append(truncations(good), firstWorker, string(lastWorker)) {
		d.write(file, spoilt)
		d.refused(d.run(2, endless+" --resume"), fault.BadInput, "state.zip: the checkpoint is corrupt.*--force")
		if d.read(file) != spoilt {
			t.Error("the checkpoint was overwritten")
		}
	}
	d.succeed(2, "train data.svm --epochs 1 --out run --force")
	if d.has("run/checkpoint") {
		t.Error("a finished run kept a checkpoint")
	}
}

func TestTwoRunsCannotShareADirectory(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 100 --out data.svm")
	first := d.startTraining(0, endless)
	for _, flag := range []string{"", "--force", "--resume"} {
		d.refused(d.run(2, endless+" "+flag), fault.BadInput, "run is in use by another run")
	}
	d.signal(0, syscall.SIGUSR1)
	d.refused(first.Wait(), fault.Interrupted, "saved a checkpoint")
	d.refused(d.run(2, endless), fault.BadInput, "unfinished run.*--resume")
}

func TestAStoppedRankEndsTheJob(t *testing.T) {
	for rank, name := range []string{"first", "second"} {
		t.Run(name, func(t *testing.T) {
			d := newWorkdir(t)
			d.succeed(0, "generate --rows 100 --out data.svm")
			job := d.startTraining(2, endless+" --timeout 2s")
			job.Await(func() bool { return strings.Contains(job.Said(), ", round ") })
			stopped := d.rank(rank)
			defer stopped.Kill() //nolint:errcheck // the launcher should have
			d.check(stopped.Signal(syscall.SIGSTOP))
			d.refused(job.Wait(), fault.Failure, `stuck in round \d+: .*waited over 2s`)
		})
	}
}
