// Package testbed starts the real binary under a real MPI launcher, for tests.
//
// LOCALSGD_TEST_MPI=mpich builds against MPICH and uses its launcher.
// LOCALSGD_TEST_QUICK=1 skips the tests that need another program.
// LOCALSGD_TEST_BINARY names a binary to test in place of one built from this tree.
package testbed

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// MPICH reports whether the tests run against MPICH rather than Open MPI.
func MPICH() bool { return os.Getenv("LOCALSGD_TEST_MPI") == "mpich" }

// Need skips a test if a program is missing, except under CI, where it fails.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	if os.Getenv("LOCALSGD_TEST_QUICK") != "" {
		t.Skip("needs " + strings.Join(programs, ", "))
	}
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Unavailable(t, program+" is not installed; make test installs it")
		}
	}
}

// Unavailable skips a test that cannot run here, except under CI, where it fails.
func Unavailable(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

var binDir string

var build = sync.OnceValues(func() (binary string, err error) {
	if binary := os.Getenv("LOCALSGD_TEST_BINARY"); binary != "" {
		return binary, nil
	}
	if binDir, err = os.MkdirTemp("", "localsgd-test-"); err != nil {
		return "", err
	}
	binary = filepath.Join(binDir, "localsgd")
	tags := ""
	if MPICH() {
		tags = "mpich"
	}
	if output, err := exec.Command("go", "build", "-ldflags=-s", "-tags", tags, "-o", binary, "localsgd").CombinedOutput(); err != nil {
		return "", fmt.Errorf("building localsgd: %w\n%s", err, output)
	}
	return binary, nil
})

// Main is the TestMain of a package that uses [Binary].
func Main(m *testing.M) {
	defer func() { _ = os.RemoveAll(binDir) }()
	// Under nohup, or as a script's background job, the tests' programs would inherit
	// these signals as ignored. One that is caught here starts with its default there.
	for _, each := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(each) {
			signal.Notify(make(chan os.Signal, 1), each)
		}
	}
	m.Run()
}

// Binary is the path of localsgd, built once from this tree.
func Binary(t testing.TB) string {
	t.Helper()
	binary, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

//go:embed mpi.env
var settings string

// Environment lets many ranks run on one small machine, as root too, on loopback alone.
func Environment() []string {
	return slices.DeleteFunc(strings.Split(strings.TrimSpace(settings), "\n"), func(line string) bool { return line[0] == '#' })
}

// Launcher is the mpirun that matches [Binary].
func Launcher() string {
	if MPICH() {
		return "mpirun.mpich"
	}
	return "mpirun"
}
