//go:build !nompi

package collective

// #include "shim.h"
import "C"

import (
	"errors"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"
	"unsafe"

	"localsgd/internal/sys/pages"
)

// MPI_THREAD_FUNNELED allows calls from the initialising thread only. Locking in
// init ties the main goroutine to the process's first thread.
func init() { runtime.LockOSThread() }

// maxMessageBytes bounds the staging buffers, and keeps every count within a C int. A
// message is cut in the same places whether it is staged or not, since the ranks may
// differ in that. Tests lower it.
var maxMessageBytes = 1 << 26

// Library names the linked MPI library and its version. It does not start MPI.
func Library() string {
	var text [C.MPI_MAX_LIBRARY_VERSION_STRING]C.char
	var length C.int
	C.MPI_Get_library_version(&text[0], &length)
	first, _, _ := strings.Cut(C.GoString(&text[0]), "\n")
	first, _, _ = strings.Cut(first, ",")
	return strings.Join(strings.Fields(strings.Replace(first, "Version:", "", 1)), " ")
}

type world struct {
	rank, size int
	// An exchange uses both buffers at once; other calls use the first.
	first, second staging
	// channels has the buffers of the exchanges that do not block.
	channels [][]staging
}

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
	for part := range slices.Chunk(pages.Bytes(values), maxMessageBytes) {
		given := w.first.load(part)
		C.shim_allreduce(address(given), C.int(len(part)/8), isMax)
		copyUnlessSame(part, given)
	}
}

func (w *world) Broadcast(data []byte, root int) []byte {
	length := []int64{int64(len(data))}
	w.broadcastInto(bytesOf(length), root)
	if w.rank != root {
		data = make([]byte, length[0])
	}
	w.broadcastInto(data, root)
	return data
}

func (w *world) broadcastInto(data []byte, root int) {
	for part := range slices.Chunk(data, maxMessageBytes) {
		if w.rank == root {
			C.shim_broadcast(address(w.first.load(part)), C.int(len(part)), C.int(root))
			continue
		}
		given := w.first.standIn(part)
		C.shim_broadcast(address(given), C.int(len(part)), C.int(root))
		copyUnlessSame(part, given)
	}
}

func (w *world) Allgather(data []byte) [][]byte {
	lengths := make([]int64, w.size)
	lengths[w.rank] = int64(len(data))
	given := w.first.load(bytesOf(lengths))
	C.shim_allgather_lengths(address(given))
	copyUnlessSame(bytesOf(lengths), given)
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
	switch {
	case total > maxMessageBytes:
		copy(parts[w.rank], data)
		for r, part := range parts {
			w.broadcastInto(part, r)
		}
	case total > 0:
		given = w.first.standIn(all)
		copy(given[offsets[w.rank]:], data)
		C.shim_allgatherv(address(given), &counts[0], &offsets[0])
		copyUnlessSame(all, given)
	}
	return parts
}

// Alltoall pairs the ranks off in Size()-1 shifts. MPI_Alltoallv would need one
// contiguous buffer with 32-bit offsets.
func (w *world) Alltoall(send, receive [][]byte) {
	lengths := make([]int64, w.size)
	for r, data := range send {
		lengths[r] = int64(len(data))
	}
	incoming := w.second.standIn(bytesOf(lengths))
	C.shim_alltoall_lengths(address(w.first.load(bytesOf(lengths))), address(incoming))
	copyUnlessSame(bytesOf(lengths), incoming)
	for r, n := range lengths {
		receive[r] = resize(receive[r], int(n))
	}
	copy(receive[w.rank], send[w.rank])
	for shift := 1; shift < w.size; shift++ {
		to, from := (w.rank+shift)%w.size, (w.rank-shift+w.size)%w.size
		for out, in := send[to], receive[from]; len(out) > 0 || len(in) > 0; {
			sent, received := min(len(out), maxMessageBytes), min(len(in), maxMessageBytes)
			given := w.second.standIn(in[:received])
			C.shim_exchange(address(w.first.load(out[:sent])), C.int(sent), C.int(to), address(given), C.int(received), C.int(from))
			copyUnlessSame(in[:received], given)
			out, in = out[sent:], in[received:]
		}
	}
}

func (w *world) Alltoallv(send []byte, sendCounts []int, receive []byte, receiveCounts []int, size int) {
	layout := make([]C.int, 4*w.size)
	place := func(counts []int, to []C.int) (items int) {
		for r, count := range counts {
			to[r], to[w.size+r], items = C.int(count), C.int(items), items+count
		}
		if items > math.MaxInt32 {
			panic("collective: an Alltoallv takes fewer than 2^31 items")
		}
		return items
	}
	send, receive = send[:size*place(sendCounts, layout)], receive[:size*place(receiveCounts, layout[2*w.size:])]
	// Two empty buffers still need two addresses, since MPI refuses buffers that seem to overlap.
	var spare [2]byte
	from, to := w.first.load(send), w.second.standIn(receive)
	if len(send) == 0 {
		from = spare[:1]
	}
	if len(receive) == 0 {
		to = spare[1:]
	}
	C.shim_alltoallv(address(from), address(to), &layout[0], C.int(w.size), C.int(size))
	copyUnlessSame(receive, to)
}

// resize gives a buffer that the caller keeps a new length. One that has to grow
// moves to memory that needs no staging.
func resize(buffer []byte, n int) []byte {
	if n > cap(buffer) {
		buffer = pages.Make[byte](max(n, cap(buffer)+cap(buffer)/4))
	}
	return buffer[:n]
}

func (w *world) Send(data []byte, to int) {
	for _, message := range [][]byte{bytesOf([]int64{int64(len(data))}), data} {
		for part := range slices.Chunk(message, maxMessageBytes) {
			C.shim_send(address(w.first.load(part)), C.int(len(part)), C.int(to))
		}
	}
}

func (w *world) Receive(from int) []byte {
	length := []int64{0}
	w.receiveInto(bytesOf(length), from)
	data := make([]byte, length[0])
	w.receiveInto(data, from)
	return data
}

func (w *world) receiveInto(data []byte, from int) {
	for part := range slices.Chunk(data, maxMessageBytes) {
		given := w.first.standIn(part)
		C.shim_receive(address(given), C.int(len(part)), C.int(from))
		copyUnlessSame(part, given)
	}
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

func (w *world) Close() {
	C.shim_finalize()
	w.first.free()
	w.second.free()
	for _, stage := range slices.Concat(w.channels...) {
		stage.free()
	}
}

func address(data []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(data)) }

func bytesOf(lengths []int64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&lengths[0])), 8*len(lengths))
}
