package testbed

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"testing"
	"time"
)

// patience turns a hang into a failure.
const patience = 3 * time.Minute

// Program runs any program in dir with [Environment], for no longer than the test.
func Program(t testing.TB, dir, name string, args ...string) *exec.Cmd {
	t.Helper()
	// Open MPI launchers that share a directory race to make and remove it, and
	// killed ranks leave their shared memory behind.
	scratch := t.TempDir()
	limited, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	command := exec.CommandContext(limited, name, args...)
	command.Dir, command.Env, command.WaitDelay = dir, append(os.Environ(), Environment()...), 5*time.Second
	command.Env = append(command.Env, "OMPI_MCA_orte_tmpdir_base="+scratch, "OMPI_MCA_btl_vader_backing_directory="+scratch,
		"OMPI_MCA_odls_base_sigkill_timeout=0") // else a failed job lingers for two seconds
	return command
}

// Command runs localsgd in dir on some ranks, or without a launcher if ranks is 0.
func Command(t testing.TB, dir string, ranks int, args ...string) *exec.Cmd {
	t.Helper()
	if ranks == 0 {
		return Program(t, dir, Binary(t), args...)
	}
	Need(t, Launcher())
	return Program(t, dir, Launcher(), append([]string{"-n", strconv.Itoa(ranks), Binary(t)}, args...)...)
}

// Outcome is how a command ended. Code is -1 if the test killed it.
type Outcome struct {
	Stdout, Stderr string
	Code           int
}

// Process is a command that has been started.
type Process struct {
	*exec.Cmd
	t              testing.TB
	stdout, stderr transcript
	ended          chan struct{}
	err            error
	killed         bool
}

// transcript may be read while it is written.
type transcript struct {
	lock sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(data []byte) (int, error) {
	t.lock.Lock()
	defer t.lock.Unlock()
	return t.text.Write(data)
}

func (t *transcript) String() string {
	t.lock.Lock()
	defer t.lock.Unlock()
	return t.text.String()
}

// Start starts a command and collects its output.
func Start(t testing.TB, command *exec.Cmd) *Process {
	t.Helper()
	p := &Process{Cmd: command, t: t, ended: make(chan struct{})}
	command.Stdout, command.Stderr = &p.stdout, &p.stderr
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.ended)
		p.err = command.Wait()
	}()
	t.Cleanup(func() { <-p.ended })
	return p
}

// Said is what the process has written to standard error so far.
func (p *Process) Said() string { return p.stderr.String() }

// Await waits until something holds, and reports false if the process ends first.
func (p *Process) Await(holds func() bool) bool {
	for !holds() {
		select {
		case <-p.ended:
			return holds()
		case <-time.After(time.Millisecond):
		}
	}
	return true
}

// Kill sends SIGKILL, and waits for the end.
func (p *Process) Kill() Outcome { return p.Stop(os.Kill) }

// Stop sends a signal of which the process may die, and waits for the end.
func (p *Process) Stop(signal os.Signal) Outcome {
	p.t.Helper()
	p.killed = true
	_ = p.Process.Signal(signal) // it may just have ended
	return p.Wait()
}

// Wait waits for the end. A hang or a crash fails the test.
func (p *Process) Wait() Outcome {
	p.t.Helper()
	if <-p.ended; p.err != nil && !p.killed {
		if exit, ok := errors.AsType[*exec.ExitError](p.err); !ok || !exit.Exited() {
			p.t.Fatalf("%v: %v\n%s", p.Args, p.err, p.Said())
		}
	}
	return Outcome{p.stdout.String(), p.Said(), p.ProcessState.ExitCode()}
}

// Run runs a [Command] to its end.
func Run(t testing.TB, dir string, ranks int, args ...string) Outcome {
	t.Helper()
	return Start(t, Command(t, dir, ranks, args...)).Wait()
}

// Succeed is [Run] for a command that must exit with 0.
func Succeed(t testing.TB, dir string, ranks int, args ...string) Outcome {
	t.Helper()
	outcome := Run(t, dir, ranks, args...)
	if outcome.Code != 0 {
		t.Fatalf("localsgd %q on %d ranks: exit %d\n%s", args, ranks, outcome.Code, outcome.Stderr)
	}
	return outcome
}
