package cli

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"localsgd/collective"
	"localsgd/internal/sys/fault"
)

// stopSignals delivers the signals that ask long work to save itself and stop. That work
// must also outlive whatever reads its output, so writing to a closed pipe now just fails.
func stopSignals() <-chan os.Signal {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // children would inherit Ignore
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGTERM, syscall.SIGINT)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	return signals
}

// obeySignals stops the run at the first signal. A second does not hurry it, since
// launchers repeat them.
func (t *trainRun) obeySignals(signals <-chan os.Signal, stop func()) {
	for received := range signals {
		stop()
		if received == syscall.SIGUSR1 && !slices.ContainsFunc(slices.Concat(t.paths, t.config.Test), mayNeverEnd) {
			continue
		}
		// If all ranks were signalled, the first speaks for them.
		const grace = 2 * time.Second
		rank := collective.DetectLauncher().Rank
		time.Sleep(grace + time.Duration(min(rank, 2))*time.Second)
		switch {
		case !t.joined.Load():
			fmt.Fprintf(t.alarm, "localsgd: stopped while MPI was starting; %s\n", aloneAdvice)
			os.Exit(fault.Interrupted)
		case !t.loaded.Load():
			t.abort(t.comm, fault.Errorf(fault.Interrupted,
				"rank %d was stopped while loading, with nothing new to save; any earlier checkpoint is still good", t.comm.Rank()))
		}
	}
}

// mayNeverEnd recognises input for which SIGUSR1 cannot wait: a pipe or a terminal.
func mayNeverEnd(path string) bool {
	info, err := os.Stat(path)
	if path == "-" {
		info, err = os.Stdin.Stat()
	}
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
}
