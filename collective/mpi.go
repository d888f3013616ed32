package collective

// #include "shim.h"
import "C"

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"
	"unsafe"
)

// MPI_THREAD_FUNNELED allows calls from the initialising thread only. Locking in
// init ties the main goroutine to the process's first thread.
func init() { runtime.LockOSThread() }

// maxMessageBytes keeps every count, and every byte length that a library
// derives from one, within a C int. Tests lower it.
var maxMessageBytes = 1 << 30

// Library names the linked MPI library and its version. It does not start MPI.
func Library() string {
	var text [C.MPI_MAX_LIBRARY_VERSION_STRING]C.char
	var length C.int
	C.MPI_Get_library_version(&text[0], &length)
	first, _, _ := strings.Cut(C.GoString(&text[0]), "\n")
	first, _, _ = strings.Cut(first, ",")
	return strings.Join(strings.Fields(strings.Replace(first, "Version:", "", 1)), " ")
}

type world struct{ rank, size int }

func startMPI() (Comm, error) {
	if C.shim_started() != 0 {
		return nil, errors.New("MPI has been started before in this process, and cannot be started twice")
	}
	if C.shim_init() == 0 {
		C.shim_finalize()
		return nil, errors.New("the MPI library does not offer MPI_THREAD_FUNNELED, which a Go program needs; link one built with thread support")
	}
	return &world{rank: int(C.shim_rank()), size: int(C.shim_size())}, nil
}

func (w *world) Rank() int { return w.rank }
func (w *world) Size() int { return w.size }

func (w *world) Allreduce(values []float64, op Op) {
	var isMax C.int
	if op == Max {
		isMax = 1
	}
	for part := range slices.Chunk(values, maxMessageBytes/8) {
		C.shim_allreduce((*C.double)(&part[0]), C.int(len(part)), isMax)
	}
}

func (w *world) Broadcast(data []byte, root int) []byte {
	length := int64(len(data))
	C.shim_broadcast(addressOf(&length), 8, C.int(root))
	if w.rank != root {
		data = make([]byte, length)
	}
	broadcastInto(data, root)
	return data
}

func broadcastInto(data []byte, root int) {
	for part := range slices.Chunk(data, maxMessageBytes) {
		C.shim_broadcast(address(part), C.int(len(part)), C.int(root))
	}
}

func (w *world) Allgather(data []byte) [][]byte {
	lengths := make([]C.int64_t, w.size)
	C.shim_allgather_length(C.int64_t(len(data)), &lengths[0])
	total := 0
	for _, n := range lengths {
		total += int(n)
	}
	all := make([]byte, total)
	parts := make([][]byte, w.size)
	counts, offsets := make([]C.int, w.size), make([]C.int, w.size)
	offset := 0
	for r, n := range lengths {
		end := offset + int(n)
		parts[r], counts[r], offsets[r] = all[offset:end:end], C.int(n), C.int(offset)
		offset = end
	}
	copy(parts[w.rank], data)
	switch {
	case total > maxMessageBytes:
		for r, part := range parts {
			broadcastInto(part, r)
		}
	case total > 0:
		C.shim_allgatherv(address(all), &counts[0], &offsets[0])
	}
	return parts
}

// Alltoall pairs the ranks off in Size()-1 shifts. MPI_Alltoallv would need one
// contiguous buffer with 32-bit offsets.
func (w *world) Alltoall(send, receive [][]byte) {
	outgoing, incoming := make([]C.int64_t, w.size), make([]C.int64_t, w.size)
	for r, data := range send {
		outgoing[r] = C.int64_t(len(data))
	}
	C.shim_alltoall_lengths(&outgoing[0], &incoming[0])
	for r, n := range incoming {
		receive[r] = slices.Grow(receive[r][:0], int(n))[:n]
	}
	copy(receive[w.rank], send[w.rank])
	for shift := 1; shift < w.size; shift++ {
		to, from := (w.rank+shift)%w.size, (w.rank-shift+w.size)%w.size
		for out, in := send[to], receive[from]; len(out) > 0 || len(in) > 0; {
			sent, received := min(len(out), maxMessageBytes), min(len(in), maxMessageBytes)
			C.shim_exchange(address(out), C.int(sent), C.int(to), address(in), C.int(received), C.int(from))
			out, in = out[sent:], in[received:]
		}
	}
}

func (w *world) Send(data []byte, to int) {
	length := int64(len(data))
	C.shim_send(addressOf(&length), 8, C.int(to))
	for part := range slices.Chunk(data, maxMessageBytes) {
		C.shim_send(address(part), C.int(len(part)), C.int(to))
	}
}

func (w *world) Receive(from int) []byte {
	var length int64
	C.shim_receive(addressOf(&length), 8, C.int(from))
	data := make([]byte, length)
	for part := range slices.Chunk(data, maxMessageBytes) {
		C.shim_receive(address(part), C.int(len(part)), C.int(from))
	}
	return data
}

// Abort may come from any thread, which MPI_THREAD_FUNNELED does not allow. But the
// main thread may be stuck in a call, and a mere exit leaves the other ranks of an
// srun waiting. Open MPI and MPICH do end the job; should a library block, or return
// as the standard lets it, this rank exits anyway.
func (w *world) Abort(code int) {
	time.AfterFunc(5*time.Second, func() { os.Exit(code) })
	// MPICH's mpirun drops the output that it has not yet passed on, which says why the job ended.
	time.Sleep(time.Second / 4)
	C.shim_abort(C.int(code))
	os.Exit(code)
}

func (w *world) Close() { C.shim_finalize() }

func address(data []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(data)) }

func addressOf(length *int64) unsafe.Pointer { return unsafe.Pointer(length) }
