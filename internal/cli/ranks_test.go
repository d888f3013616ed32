package cli

import (
	"os"
	"strings"
	"testing"

	"localsgd/collective"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/testbed"
)

const panicVariable = "CLI_TEST_PANIC"

// The test binary plays the ranks here, on the main thread as MPI requires.
func init() {
	if os.Getenv(panicVariable) == "" {
		return
	}
	a := &app{results: os.Stdout, alarm: os.Stderr}
	_ = a.withRanks(launch{mode: "auto"}, func(comm collective.Comm) error {
		cluster.OnThreads(2, func(thread int) {
			if comm.Rank() == 1 && thread == 1 {
				panic("on purpose")
			}
		})
		return cluster.Agree(comm, nil)
	})
	os.Exit(0)
}

func TestAPanicOnOneRankAbortsTheJob(t *testing.T) {
	testbed.Need(t, testbed.Launcher())
	command := testbed.Program(t, "", testbed.Launcher(), "-n", "2", os.Args[0])
	command.Env = append(command.Env, panicVariable+"=1")
	if got := testbed.Start(t, command).Wait(); got.Code != 1 || strings.Count(got.Stderr, "rank 1 failed: on purpose") != 1 {
		t.Errorf("%+v", got)
	}
}
