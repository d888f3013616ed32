//go:build !cgo

package collective

import "errors"

// Library names the linked MPI library and its version. It does not start MPI.
func Library() string { return "none (built without cgo)" }

func startMPI() (Comm, error) {
	return nil, errors.New("this program was built without MPI; rebuild it with CGO_ENABLED=1")
}
