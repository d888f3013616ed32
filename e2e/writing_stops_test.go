package e2e

import (
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"localsgd/internal/run/rundir"
	"localsgd/internal/solver"
)

// writingCommand writes under OUT. earlier fills that with other results, and input is a file that it reads.
type writingCommand struct{ command, earlier, input string }

var writingCommands = map[string]writingCommand{
	"generate": {"generate --rows 20000 --out OUT/file", "generate --rows 10 --out OUT/file", ""},
	"predict":  {"predict a/model.npz large.svm --proba --out OUT/file", "predict a/model.npz small.svm --out OUT/file", "large.svm"},
	"convert":  {"convert large.svm --out OUT/file", "convert small.svm --out OUT/file", "large.svm"},
	"evaluate": {"evaluate a/model.npz small.svm --out OUT", "evaluate b/model.npz small.svm --out OUT", "small.svm"},
	"report":   {"report a --out OUT", "report b --out OUT", "a/summary.json"},
	"train":    {"train small.svm --l2 1e-3 --holdout 0.2 --out OUT", "train small.svm --l2 1 --holdout 0.2 --out OUT", "small.svm"},
}

// contents reads the files below a directory, through links, apart from hidden ones.
func (d workdir) contents(dir string) map[string]string {
	files := map[string]string{}
	d.check(fs.WalkDir(os.DirFS(d.path(dir)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && entry.Name()[0] != '.' {
			files[name] = d.read(filepath.Join(dir, name))
		}
		return err
	}))
	return files
}

func (d workdir) partials() []string {
	near, _ := filepath.Glob(d.path("out/.*.partial"))
	far, _ := filepath.Glob(d.path("targets/.*.partial"))
	return append(near, far...)
}

// stopAtRandom stops a command while it writes, or at any moment of the time that it takes.
func (d workdir) stopAtRandom(draws *rand.Rand, command string, takes time.Duration) (signal syscall.Signal) {
	job := d.start(0, "", command)
	if draws.IntN(3) > 0 {
		job.Await(func() bool { return d.partials() != nil })
		takes /= 4
	}
	time.Sleep(time.Duration(draws.Float64() * float64(takes)))
	signal = []syscall.Signal{syscall.SIGKILL, syscall.SIGKILL, syscall.SIGTERM}[draws.IntN(3)]
	job.Stop(signal)
	return signal
}

// isWholeRecord stands in for a comparison of bytes in the files that hold times.
func (d workdir) isWholeRecord(name string, fresh map[string]string) bool {
	switch name {
	case rundir.TraceFile:
		trace, err := rundir.ReadTrace(d.path("out"))
		return err == nil && (len(trace) == len(d.trace("fresh")) || d.summary("out").Status == solver.Interrupted)
	case rundir.SummaryFile:
		return d.summary("out").Status == solver.Interrupted || d.read("out/model.npz") == fresh[rundir.ModelFile]
	}
	return false
}

func TestACommandThatIsStoppedLeavesEachFileOldOrNew(t *testing.T) {
	for name, c := range writingCommands {
		t.Run(name, func(t *testing.T) {
			d := newWorkdir(t)
			d.done(d.script(0, `localsgd generate --rows 20000 > large.svm; head -500 large.svm > small.svm
				localsgd train small.svm --l2 1e-3 --out a; localsgd train small.svm --l2 1 --out b`))
			into := func(command, dir string) string { return strings.Replace(command, "OUT", dir, 1) }
			d.succeed(0, into(c.earlier, "earlier"))
			began := time.Now()
			d.succeed(0, into(c.command, "fresh"))
			takes, fresh, draws := time.Since(began), d.contents("fresh"), rand.New(rand.NewPCG(23, uint64(len(c.command))))
			names := slices.DeleteFunc(slices.Sorted(maps.Keys(d.contents("earlier"))), func(name string) bool { return fresh[name] == "" })
			for trial := range 12 {
				d.check(errors.Join(os.RemoveAll(d.path("out")), os.RemoveAll(d.path("targets"))))
				d.check(os.CopyFS(d.path("out"), os.DirFS(d.path("earlier"))))
				// One file becomes a link: to itself elsewhere, or in every fourth trial to the command's input.
				linked, overInput := names[draws.IntN(len(names))], trial%4 == 3 && c.input != ""
				target := "targets/file"
				if d.write(target, d.read("out/"+linked)); overInput {
					target = c.input
				}
				d.check(errors.Join(os.Remove(d.path("out/"+linked)), os.Symlink(d.path(target), d.path("out/"+linked))))
				old, mode := d.contents("out"), d.mode(target)

				signal := d.stopAtRandom(draws, into(c.command, "out")+" --force", takes)
				now := d.contents("out")
				for name, text := range old {
					if now[name] != text && (overInput || now[name] != fresh[name] && !d.isWholeRecord(name, fresh)) {
						t.Fatalf("trial %d, %v: %s is neither old nor new", trial, signal, name)
					}
				}
				if now[rundir.SummaryFile] != "" && now[rundir.SummaryFile] == old[rundir.SummaryFile] &&
					now[rundir.ModelFile] != old[rundir.ModelFile] {
					t.Fatalf("trial %d: the old summary vouches for the new model", trial)
				}
				if d.read(target) != now[linked] || d.mode(target) != mode {
					t.Fatalf("trial %d: the link %s was cut, or its target's mode changed", trial, linked)
				}
				if signal == syscall.SIGTERM && d.partials() != nil {
					t.Errorf("trial %d left %v", trial, d.partials())
				}
			}
		})
	}
}
