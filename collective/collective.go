// Package collective moves numbers and bytes between the ranks of a job.
//
// A [Comm] is either the system's MPI, reached through a thin cgo binding, or a
// one-process twin that needs no MPI at run time. The package knows nothing of
// learning.
//
// Every rank must make the same collective calls in the same order. Calls
// return no error: MPI ends the whole job when communication fails, which is
// all a caller could do about it. Buffers of any length are accepted; those
// over 64 MiB travel in several messages, except in Alltoallv.
//
// Any slice is safe to pass, on RDMA networks too. MPI never sees memory that Go
// could give back to the kernel without its knowledge; such a slice is copied.
package collective

import "fmt"

// Op says how [Comm.Allreduce] combines the ranks' values.
type Op int

// The reductions.
const (
	Sum Op = iota
	Max
)

// Comm is one rank's view of a job. Apart from Abort, its methods must be
// called from the goroutine that runs main.
type Comm interface {
	// Rank is this process's number, from 0 to Size()-1.
	Rank() int
	// Size is the number of ranks.
	Size() int
	// Allreduce replaces each value by its combination over all ranks.
	Allreduce(values []float64, op Op)
	// Broadcast returns root's data on every rank.
	Broadcast(data []byte, root int) []byte
	// Allgather returns every rank's data, in rank order.
	Allgather(data []byte) [][]byte
	// Alltoall delivers send[r] to rank r and leaves what rank r sent here in
	// receive[r], whose memory it reuses. Both hold Size() slices, and they must
	// not overlap.
	Alltoall(send, receive [][]byte)
	// Alltoallv sends sendCounts[r] items, of size bytes each, to each rank r in turn, and fills receive with
	// receiveCounts[r] items from each. The counts must match the other ranks', and add up to less than 2^31.
	// It is one collective call, where Alltoall takes a step for each rank. See also [Exchange].
	Alltoallv(send []byte, sendCounts []int, receive []byte, receiveCounts []int, size int)
	// Send passes data to another rank, which must call Receive.
	Send(data []byte, to int)
	// Receive returns the next message that another rank sent with Send.
	Receive(from int) []byte
	// Abort ends every rank with the exit code. It does not return.
	Abort(code int)
	// Close leaves the job. Some launchers kill the other ranks as soon as one
	// exits with a failure, so Close returns only once all ranks have called it.
	Close()
}

// Mode says whether [Open] starts MPI.
type Mode string

// The modes.
const (
	// Auto starts MPI only if mpirun, srun or the like started several processes.
	// A launcher lets each start MPI once, and one alone may be a shell with more to run.
	Auto Mode = "auto"
	// On always starts MPI.
	On Mode = "on"
	// Off never starts MPI.
	Off Mode = "off"
)

// Open joins the job that this process belongs to. MPI can be started only once
// in a process's life.
//
// A launcher that does not match the linked MPI library starts many one-rank
// jobs without complaint; Open reports that as an error.
func Open(mode Mode) (Comm, error) {
	launcher := DetectLauncher()
	switch {
	case mode == Off, mode == Auto && (launcher.Name == "" || launcher.Ranks == 1):
		return Solo(), nil
	case mode != Auto && mode != On:
		return nil, fmt.Errorf("unknown MPI mode %q; use auto, on or off", mode)
	}
	if err := launcher.checkBeforeStart(Library()); err != nil && mode == Auto {
		return nil, err
	}
	skipFabricProbe()
	comm, err := startMPI()
	if err != nil {
		return nil, err
	}
	if comm.Size() == 1 && launcher.Ranks > 1 {
		comm.Close()
		return nil, launcher.mismatch(Library())
	}
	return comm, nil
}
