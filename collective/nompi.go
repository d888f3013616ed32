//go:build !cgo || nompi

package collective

import "errors"

// Library names the linked MPI library and its version. It does not start MPI.
func Library() string { return "none" }

func startMPI() (Comm, error) {
	return nil, errors.New("this program was built without MPI; use one that make install has built")
}
