// Package cluster keeps the ranks of a job in step: they agree on
// every error, know which hosts they are on, and never wait for ever.
package cluster

import (
	"bytes"
	"encoding/gob"
	"fmt"

	"localsgd/collective"
	"localsgd/internal/sys/fault"
)

// Agree returns, on every rank, the error of the lowest rank that has one, with
// its exit code. It must follow any work that can fail on some ranks only.
func Agree(comm collective.Comm, err error) error {
	if comm.Size() == 1 {
		return err
	}
	// The maximum of Size-rank picks the lowest rank that failed.
	vote := []float64{0}
	var message []byte
	if err != nil {
		vote[0] = float64(comm.Size() - comm.Rank())
		message = append([]byte{byte(fault.Code(err))}, err.Error()...)
	}
	comm.Allreduce(vote, collective.Max)
	if vote[0] == 0 {
		return nil
	}
	failed := comm.Size() - int(vote[0])
	message = comm.Broadcast(message, failed)
	return fault.Errorf(int(message[0]), "%s", message[1:])
}

// OnRoot runs work on rank 0 alone and returns its error on every rank.
func OnRoot(comm collective.Comm, work func() error) error {
	var err error
	if comm.Rank() == 0 {
		err = work()
	}
	return Agree(comm, err)
}

// Gather returns every rank's value, in rank order. T must suit encoding/gob.
func Gather[T any](comm collective.Comm, value T) []T {
	if comm.Size() == 1 {
		return []T{value}
	}
	values := make([]T, comm.Size())
	for rank, data := range comm.Allgather(encode(value)) {
		values[rank] = decode[T](data)
	}
	return values
}

// FromRoot returns rank 0's value on every rank. T must suit encoding/gob.
func FromRoot[T any](comm collective.Comm, value T) T {
	if comm.Size() == 1 {
		return value
	}
	return decode[T](comm.Broadcast(encode(value), 0))
}

// Send passes a value to a rank that calls [Receive]. T must suit encoding/gob.
func Send[T any](comm collective.Comm, value T, to int) { comm.Send(encode(value), to) }

// Receive returns the value that another rank passed to [Send].
func Receive[T any](comm collective.Comm, from int) T { return decode[T](comm.Receive(from)) }

// envelope lets gob carry nil pointers and empty values.
type envelope[T any] struct{ Value T }

func encode[T any](value T) []byte {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(envelope[T]{value}); err != nil {
		panic(fmt.Sprintf("cluster: encoding %T: %v", value, err))
	}
	return data.Bytes()
}

func decode[T any](data []byte) T {
	var e envelope[T]
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&e); err != nil {
		panic(fmt.Sprintf("cluster: decoding %T (do all ranks run the same binary?): %v", e.Value, err))
	}
	return e.Value
}

// Share is the range [first, end) of n things that falls to one of several
// holders, such as a rank's workers or bytes. Shares differ by at most one.
func Share[T int | int64](n T, holder, holders int) (first, end T) {
	boundary := func(h T) T { return n/T(holders)*h + min(h, n%T(holders)) }
	return boundary(T(holder)), boundary(T(holder + 1))
}

// Holder is the inverse of [Share]: the holder of thing i.
func Holder[T int | int64](i, n T, holders int) int {
	small, extra := n/T(holders), n%T(holders)
	if i < extra*(small+1) {
		return int(i / (small + 1))
	}
	return int((i - extra) / small)
}
