package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"localsgd/internal/testbed"
)

// The manual's program is built in a module of its own, which can reach nothing internal.
func TestAnotherModuleTrainsFromMemoryOnTwoRanks(t *testing.T) {
	d := newWorkdir(t)
	testbed.Need(t, testbed.Launcher())
	root, err := filepath.Abs("..")
	d.check(err)
	page, err := os.ReadFile("../docs/fit.md")
	d.check(err)
	d.write("main.go", regexp.MustCompile("(?ms)^```go\n(.*?)^```").FindStringSubmatch(string(page))[1])
	// A workspace reuses the packages that are already compiled, where a replace line would not.
	d.write("go.mod", "module program\ngo 1.26.0\n")
	d.write("go.work", "go 1.26.0\nuse .\nuse "+strconv.Quote(root)+"\n")
	build := []string{"build", "-buildvcs=false", "-o", "program"}
	if testbed.MPICH() {
		build = append(build, "-tags", "mpich")
	}
	if got := testbed.Start(t, testbed.Program(t, d.dir, "go", build...)).Wait(); got.Code != 0 {
		t.Fatal(got.Stderr)
	}

	got := testbed.Start(t, testbed.Program(t, d.dir, testbed.Launcher(), "-n", "2", "./program")).Wait()
	if got.Code != 0 || !strings.Contains(got.Stdout, "rank 0 predicts 6.0\n") || !strings.Contains(got.Stdout, "rank 1 predicts 6.0\n") {
		t.Fatalf("%+v", got)
	}
	if s := d.summary("run"); s.Ranks != 2 || s.Data.Rows != 10_000 {
		t.Errorf("%d ranks trained on %d rows", s.Ranks, s.Data.Rows)
	}
	d.near("run", []float64{2, -1, 1}, 0.02)
}
