//go:build !nompi

package collective

// #include <stdlib.h>
// #include "shim.h"
import "C"

import (
	"runtime"
	"slices"
)

// StartExchange begins to deliver send[r] to rank r, and to fill receive[r] with as many bytes
// from rank r. Only the pairs that have something to move take part. Exchanges that are under
// way together need different channels, which count from 0.
//
// done reports whether the exchange has ended, and with wait it does not return before. MPI moves
// the data only during its calls, so done must be called often. Until then the buffers are MPI's.
func (w *world) StartExchange(channel int, send, receive [][]byte) (done func(wait bool) bool) {
	type piece struct {
		data, given []byte
		peer        int
	}
	var pieces []piece
	cut := func(buffers [][]byte) {
		for shift := 1; shift < w.size; shift++ { // so that not all begin with rank 0
			peer := (w.rank + shift) % w.size
			for data := range slices.Chunk(buffers[peer], maxMessageBytes) {
				pieces = append(pieces, piece{data: data, peer: peer})
			}
		}
	}
	// The sends come first. Otherwise a late rank lets its peer's data onto a TCP connection before
	// it has asked to send its own, the answer queues behind that data, and the two take turns.
	cut(send)
	sends := len(pieces)
	cut(receive)
	if len(pieces) == 0 {
		return func(bool) bool { return true }
	}
	stages := w.stagesOf(channel, len(pieces))
	requests, pins := C.shim_new_requests(C.int(len(pieces))), new(runtime.Pinner)
	for i := range pieces {
		p := &pieces[i]
		if i < sends {
			p.given = stages[i].load(p.data)
		} else {
			p.given = stages[i].standIn(p.data)
		}
		pins.Pin(&p.given[0])
	}
	for i, p := range pieces {
		C.shim_start(address(p.given), C.int(len(p.given)), C.int(p.peer), C.int(channel), C.bool(i < sends), requests, C.int(i))
	}
	return func(wait bool) bool {
		if requests == nil || !C.shim_ended(requests, C.int(len(pieces)), C.bool(wait)) {
			return requests == nil
		}
		for _, p := range pieces[sends:] {
			copyUnlessSame(p.data, p.given)
		}
		pins.Unpin()
		C.free(requests)
		requests = nil
		return true
	}
}

// stagesOf returns at least n of a channel's own staging buffers.
func (w *world) stagesOf(channel, n int) []staging {
	w.channels = append(w.channels, make([][]staging, max(0, channel+1-len(w.channels)))...)
	w.channels[channel] = append(w.channels[channel], make([]staging, max(0, n-len(w.channels[channel])))...)
	return w.channels[channel]
}
