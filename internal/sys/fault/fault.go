// Package fault attaches the program's exit codes to errors.
package fault

import (
	"errors"
	"fmt"
)

// The exit codes.
const (
	Failure     = 1
	BadInput    = 2 // bad usage too
	Diverged    = 3
	Interrupted = 75 // EX_TEMPFAIL: stopped on a signal, with a checkpoint
)

type coded struct {
	error
	code int
}

func (c coded) Unwrap() error { return c.error }

// Errorf is [fmt.Errorf] with an exit code.
func Errorf(code int, format string, args ...any) error {
	return coded{fmt.Errorf(format, args...), code}
}

// Input reports a mistake in the command line or in a file it names.
func Input(format string, args ...any) error { return Errorf(BadInput, format, args...) }

// Code is the exit code for err: 0 for nil, and Failure if it carries none.
func Code(err error) int {
	if err == nil {
		return 0
	}
	if c, ok := errors.AsType[coded](err); ok {
		return c.code
	}
	return Failure
}

// Fatal ends the job where no error can be returned, as in a read of mapped memory. A program may replace it before it starts one.
var Fatal = func(err error) { panic(err) }
