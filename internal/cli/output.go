package cli

import (
	"cmp"
	"errors"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"localsgd/collective"
	"localsgd/internal/sys/store"
)

// newOutput writes the files of a job of some ranks. Unless the command is unnamed, it may replace what it wrote before.
func newOutput(command string, force bool, ranks int) store.Output {
	tidyOnSignal()
	launcher := collective.DetectLauncher()
	return store.Output{Command: command, Force: force, Shared: launcher.Name != "" && launcher.Ranks != ranks}
}

// tidyOnSignal removes the unfinished files before a signal ends the process.
var tidyOnSignal = sync.OnceFunc(func() {
	signals := make(chan os.Signal, 1)
	for _, kind := range []os.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP} {
		if !signal.Ignored(kind) {
			signal.Notify(signals, kind)
		}
	}
	go func() {
		received := (<-signals).(syscall.Signal)
		store.Abandon()
		signal.Reset(received)
		_ = syscall.Kill(os.Getpid(), received) // a process may always signal itself
	}()
})

// checkedWriter keeps the first error of standard output, so that no command has to check what it prints.
type checkedWriter struct {
	io.Writer
	lock sync.Mutex
	err  error
}

func (w *checkedWriter) Write(data []byte) (int, error) {
	n, err := w.Writer.Write(data)
	if !errors.Is(err, syscall.EPIPE) { // the reader has had all that it wants
		w.lock.Lock()
		defer w.lock.Unlock()
		w.err = cmp.Or(w.err, store.Unwritable("standard output", err))
	}
	return n, err
}

func (w *checkedWriter) failure() error {
	w.lock.Lock()
	defer w.lock.Unlock()
	return w.err
}
