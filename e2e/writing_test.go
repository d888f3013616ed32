package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"localsgd/internal/sys/fault"
	"localsgd/internal/testbed"
)

// tableOf has a column of addresses, and two classes.
func tableOf(rows int, no, yes string) string {
	var text strings.Builder
	text.WriteString("x,address,y\n")
	for i := range rows {
		fmt.Fprintf(&text, "%d,%d Elm Street,%s\n", i%17, i%3, map[bool]string{false: no, true: yes}[i%17+i%5 > 10])
	}
	return text.String()
}

// withModel makes t.csv, and run from it.
func (d workdir) withModel() workdir {
	d.Helper()
	d.write("t.csv", tableOf(300, "no", "yes"))
	d.succeed(0, "train t.csv --l2 1e-2 --out run")
	return d
}

func (d workdir) shell(text string) testbed.Outcome { return d.script(0, text).Wait() }

func (d workdir) mode(name string) fs.FileMode {
	d.Helper()
	info, err := os.Stat(d.path(name))
	d.check(err)
	return info.Mode().Perm()
}

func TestTheOldModelStaysUntilANewOneIsWhole(t *testing.T) {
	d := newWorkdir(t)
	d.succeed(0, "generate --rows 1000 --dim 50 --out data.svm")
	d.succeed(0, "train data.svm --l2 1e-2 --out run")
	all := func() string { return d.read("run/model.npz") + d.read("run/summary.json") + d.read("run/trace.csv") }
	before := all()
	d.refused(d.run(0, "train data.svm --loss squared --step 1e6 --steps 1000 --out run --force"), fault.Diverged, "diverged")
	again := longRun + "--schedule oneshot --init run/model.npz --out run --force"
	if d.interrupt(0, again, syscall.SIGINT); all() != before {
		t.Fatal("the finished run has changed")
	}
	if d.succeed(0, again+" --resume"); d.summary("run").Steps != 6e6 || d.has("run/checkpoint") {
		t.Errorf("resuming gave %+v", d.summary("run"))
	}
}

func TestNoCommandReplacesAnInputNorAnothersFileWithoutForce(t *testing.T) {
	d := newWorkdir(t).withModel()
	table := d.read("t.csv")
	for i, c := range []struct{ file, reading, beside string }{
		{"cv.csv", "train t.csv --test D/cv.csv --l2 cv --out D", "train t.csv --l2 cv --out D"},
		{"trace.csv", "train D/trace.csv --out D --resume", "train t.csv --out D --resume"},
		{"coefficients.csv", "train D --std-errors --out D", "train t.csv --std-errors --out D"},
		{"test_thresholds.csv", "evaluate run/model.npz D/test_thresholds.csv --out D", "evaluate run/model.npz t.csv --out D"},
		{"report.html", "evaluate run/model.npz D/report.html --out D", "report run --out D"},
		{"in.csv", "predict run/model.npz - --out D/in.csv < D/in.csv", "predict run/model.npz t.csv --out D/in.csv"},
		{"in.csv", "convert - --out D/in.csv < D/in.csv", "convert t.csv --out D/in.csv"},
		{"in.csv", "predict run/model.npz D --out D/../D/in.csv", "generate --rows 10 --out D/in.csv"},
	} {
		in := strings.NewReplacer("D", fmt.Sprint("dir", i)).Replace
		file := in("D/") + c.file
		d.write(file, table)
		d.refused(d.shell("localsgd "+in(c.reading)+" --force"), fault.BadInput, c.file+" is one of the files to read")
		if d.refused(d.run(0, in(c.beside)), fault.BadInput, c.file+" exists.*--force"); d.read(file) != table {
			t.Errorf("%s was replaced", file)
		}
		if d.succeed(0, in(c.beside)+" --force"); d.read(file) == table {
			t.Errorf("%s --force left %s", c.beside, file)
		}
	}
}

func TestACommandReplacesItsOwnOutput(t *testing.T) {
	d := newWorkdir(t).withModel()
	for _, command := range []string{"report run", "evaluate run/model.npz t.csv --out evaluated"} {
		d.succeed(0, command)
		d.succeed(0, command)
	}
	if unix.Setxattr(d.path("t.csv"), "user.test", nil, 0) != nil {
		testbed.Unavailable(t, "the file system has no extended attributes")
	}
	for _, command := range []string{"generate --rows 10 --out own", "predict run/model.npz t.csv --out own"} {
		d.succeed(0, command)
		d.succeed(0, command)
		d.write("own", d.read("own")+"a line by hand\n")
		d.refused(d.run(0, command), fault.BadInput, "own exists")
		d.check(os.Remove(d.path("own")))
	}
}

func TestTwoPredictionsAtOnceLeaveOneWholeFile(t *testing.T) {
	d := newWorkdir(t).withModel()
	d.write("large.csv", tableOf(200_000, "no", "yes"))
	const predict = "predict run/model.npz large.csv "
	first, second := d.start(0, "", predict+"--out p --force"), d.start(0, "", predict+"--out p --force --proba")
	d.done(first)
	d.done(second)
	if got := d.read("p"); got != d.succeed(0, predict).Stdout && got != d.succeed(0, predict+"--proba").Stdout {
		t.Errorf("%d lines, which are neither command's", strings.Count(got, "\n"))
	}
}

func TestALinkIsFollowedAndItsTargetKeptOnAFailure(t *testing.T) {
	d := newWorkdir(t).withModel()
	d.write("bad.csv", d.read("t.csv")+"not a number,1 Elm Street,no\n")
	d.write("elsewhere/target", "precious\n")
	d.check(os.Symlink("elsewhere/target", d.path("link")))
	d.refused(d.run(0, "predict run/model.npz bad.csv --out link --force"), fault.BadInput, "bad.csv")
	if files, _ := os.ReadDir(d.path("elsewhere")); len(files) != 1 || d.read("elsewhere/target") != "precious\n" {
		t.Errorf("the target has changed, among %v", files)
	}
	if d.succeed(0, "predict run/model.npz t.csv --out link --force"); strings.Count(d.read("elsewhere/target"), "\n") != 300 {
		t.Error("the target was not written")
	}
}

func TestAnOutputIsNoMoreReadableThanItsInputOrWhatItReplaces(t *testing.T) {
	d := newWorkdir(t).withModel()
	for _, mode := range []fs.FileMode{0o600, 0o664} {
		d.write("p", "old\n")
		d.check(os.Chmod(d.path("p"), mode))
		if d.succeed(0, "predict run/model.npz t.csv --out p --force"); d.mode("p") != mode {
			t.Errorf("mode %v became %v", mode, d.mode("p"))
		}
	}
	for _, mode := range []fs.FileMode{0o644, 0o640, 0o600} {
		d.check(os.Chmod(d.path("t.csv"), mode))
		d.check(os.RemoveAll(d.path("out")))
		d.done(d.script(0, `umask 022; localsgd train t.csv --holdout 0.3 --out out/run; localsgd report out/run
			localsgd evaluate out/run/model.npz t.csv --out out/evaluated; localsgd convert t.csv --out out/t.npz
			localsgd predict run/model.npz t.csv --keep address --out out/p`))
		d.interrupt(0, "train t.csv --step 1e-6 --steps 1e12 --out out/unfinished", syscall.SIGUSR1)
		d.check(filepath.WalkDir(d.path("out"), func(path string, entry fs.DirEntry, err error) error {
			name := strings.TrimPrefix(path, d.dir)
			if err != nil || entry.IsDir() || entry.Name() == ".lock" {
				return err
			}
			if got := d.mode(name); got&^mode != 0 || got != mode && !strings.Contains(name, "unfinished") {
				t.Errorf("%s has mode %v, and the data %v", name, got, mode)
			}
			return nil
		}))
	}
}

func TestOtherNamesForTheSameNumbersAreOtherData(t *testing.T) {
	d := newWorkdir(t).withModel()
	table := d.read("t.csv")
	for other, message := range map[string]string{
		tableOf(300, "bad", "good"):              `other data, with the class "no" in place of "bad"`,
		strings.Replace(table, "x,", "z,", 1):    `other data, with the feature "x" in place of "z"`,
		strings.ReplaceAll(table, "Elm", "Pine"): "other data, with the feature .*Elm.* in place of .*Pine",
	} {
		d.write("other.csv", other)
		d.refused(d.run(0, "train other.csv --l2 1e-2 --out run --resume"), fault.BadInput, message)
	}
	d.write("other.csv", table)
	d.succeed(0, "train other.csv --l2 1e-2 --out run --resume")
}

func TestEveryCommandReportsAFullStandardOutput(t *testing.T) {
	d := newWorkdir(t).withModel()
	for _, command := range []string{
		"evaluate run/model.npz t.csv", "evaluate run/model.npz t.csv --json", "predict run/model.npz t.csv", "export run/model.npz",
		"report run", "generate --rows 10", "train t.csv --out again", "version", "--help",
	} {
		d.refused(d.shell("localsgd "+command+" > /dev/full"), fault.Failure, "no space left")
	}
}

func TestAPredictedLabelIsNeverAFormula(t *testing.T) {
	d := newWorkdir(t)
	d.write("t.csv", tableOf(300, "=cmd|a", `"b,c"`))
	d.succeed(0, "train t.csv --out run")
	plain := d.succeed(0, "predict run/model.npz t.csv").Stdout
	for line := range strings.Lines(plain) {
		if line != "'=cmd|a\n" && line != `"b,c"`+"\n" {
			t.Fatalf("a line is %q", line)
		}
	}
	d.mentions(d.succeed(0, "predict run/model.npz t.csv --keep x").Stdout, `,'=cmd\|a\n\d+,"b,c"`)
}

func TestASignalEndsTheWaitForInput(t *testing.T) {
	d := newWorkdir(t)
	d.check(syscall.Mkfifo(d.path("pipe"), 0o666))
	job := d.start(0, "exec <>pipe", "train - --out run")
	job.Await(func() bool { return strings.Contains(job.Said(), "loading") })
	d.signal(0, syscall.SIGUSR1)
	d.refused(job.Wait(), fault.Interrupted, "stopped while loading")
}

func TestWithoutExtendedAttributesACommandMayStillBeRepeated(t *testing.T) {
	private := privateMounts(t)
	d := newWorkdir(t)
	const script = `mkdir plain && mount -t ramfs none plain && for seed in 1 1 2; do "$0" generate --seed $seed --out plain/f && echo ok; done`
	got := testbed.Start(t, testbed.Program(t, d.dir, "unshare", append(private, "sh", "-c", script, testbed.Binary(t))...)).Wait()
	if d.refused(got, fault.BadInput, "plain/f exists"); got.Stdout != "ok\nok\n" {
		t.Errorf("it printed %q", got.Stdout)
	}
}

func TestASweepIsAsPrivateAsItsDataAndSparesAnothersFiles(t *testing.T) {
	d := newWorkdir(t)
	d.write("t.csv", tableOf(300, "no", "yes"))
	d.check(os.Chmod(d.path("t.csv"), 0o600))
	d.write("grid.toml", "train = ['t.csv', '--epochs', '1']\n[grid]\nschedule = [4]\n")
	if d.succeed(0, "sweep grid.toml --out grid --dry-run"); d.mode("grid") != 0o700 {
		t.Errorf("the directory has mode %v", d.mode("grid"))
	}
	for i, name := range []string{"results.csv", "traces.csv", "report.html"} {
		d.write(fmt.Sprint(i, "/", name), "precious")
		d.refused(d.run(0, fmt.Sprint("sweep grid.toml --out ", i)), fault.BadInput, "holds "+name)
	}
}
