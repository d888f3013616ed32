// Package scatter keeps numbers for the features of a model that no rank holds whole.
//
// Each feature has a home, a rank that follows from its index alone. So any rank can
// ask for any feature, without knowing which rank's rows use it.
package scatter

import (
	"slices"

	"localsgd/collective"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
	"localsgd/internal/sys/subset"
)

// Table is one rank's part of a table with Width numbers for each feature. All ranks
// call the methods that take a communicator together.
type Table struct {
	Width int
	// Features are indices in the whole model, in any order, each at most once.
	Features []uint32
	// Values has the numbers of one feature after another.
	Values []float64
}

// Share is this rank's part of values that every rank has, for all features. It does not copy them.
func Share(comm collective.Comm, whole []float64, width int) Table {
	first, end := cluster.Share(len(whole)/width, comm.Rank(), comm.Size())
	t := Table{Width: width, Features: make([]uint32, end-first), Values: whole[first*width : end*width]}
	for i := range t.Features {
		t.Features[i] = uint32(first + i)
	}
	return t
}

// At gives the numbers of Features[i].
func (t Table) At(i int) []float64 { return t.Values[i*t.Width:][:t.Width] }

// Home is a feature's home. The index is mixed, since the features in use may lie together or a fixed step apart.
func Home(feature uint32, ranks int) int {
	return int(uint64(feature*0x9e3779b1) * uint64(ranks) >> 32)
}

// AtHomes moves each feature to its home, where the features ascend. Merge is called for
// each rank that gives a feature, in rank order and starting from zeros; if it is nil, only one may.
func (t Table) AtHomes(comm collective.Comm, merge func(into, from []float64)) Table {
	route := newRoute(comm, t.Features)
	return merged(t.Width, route.asked, deliver(comm, byHome(route, t.Values, t.Width)), merge)
}

// Sorted gives this rank's features in ascending order. It copies them only if they are not.
func (t Table) Sorted() Table {
	if slices.IsSorted(t.Features) {
		return t
	}
	return merged(t.Width, [][]uint32{t.Features}, [][]float64{t.Values}, nil)
}

func merged(width int, features [][]uint32, values [][]float64, merge func(into, from []float64)) Table {
	set := subset.Of(features...)
	all := Table{Width: width, Features: set.Members(), Values: pages.Make[float64](set.Len() * width)}
	for rank, list := range features {
		for i, feature := range list {
			if into, from := all.At(set.Place(feature)), values[rank][i*width:][:width]; merge == nil {
				move(into, from)
			} else {
				merge(into, from)
			}
		}
	}
	return all
}

// move is a copy that saves the call for a feature's single number.
func move[T any](to, from []T) {
	if len(from) == 1 {
		to[0] = from[0]
	} else {
		copy(to, from)
	}
}

// Fetch gives the numbers of the features that this rank wants, from a table whose features are
// at their homes and ascend. A feature that the table lacks has absent for each number.
func (t Table) Fetch(comm collective.Comm, wanted []uint32, absent float64) []float64 {
	route, here, blank := newRoute(comm, wanted), subset.Of(t.Features), slices.Repeat([]float64{absent}, t.Width)
	answers := make([][]float64, comm.Size())
	for rank, asked := range route.asked {
		answers[rank] = pages.Make[float64](len(asked) * t.Width)
		for i, feature := range asked {
			values := blank
			if here.Has(feature) {
				values = t.At(here.Place(feature))
			}
			move(answers[rank][i*t.Width:], values)
		}
	}
	answers = deliver(comm, answers)
	if len(answers) == 1 {
		return answers[0]
	}
	values, next := pages.Make[float64](len(wanted)*t.Width), make([]int, comm.Size())
	for i, feature := range wanted {
		home := Home(feature, len(next))
		move(values[i*t.Width:], answers[home][next[home]:][:t.Width])
		next[home] += t.Width
	}
	return values
}

// Gathered gives every rank all the features that any rank has, in ascending order.
func (t Table) Gathered(comm collective.Comm) Table {
	if comm.Size() == 1 {
		return t.Sorted()
	}
	return merged(t.Width, views[uint32](comm.Allgather(pages.Bytes(t.Features))), views[float64](comm.Allgather(pages.Bytes(t.Values))), nil)
}

// Where copies the features that keep accepts, given their places in Features.
func (t Table) Where(keep func(i int) bool) Table {
	kept := Table{Width: t.Width}
	for i, feature := range t.Features {
		if keep(i) {
			kept.Features, kept.Values = append(kept.Features, feature), append(kept.Values, t.At(i)...)
		}
	}
	return kept
}

// route is the way from some of this rank's features to their homes.
type route struct {
	features []uint32
	// counts has the number that go to each rank, and asked those that came from each.
	counts []int
	asked  [][]uint32
}

func newRoute(comm collective.Comm, features []uint32) *route {
	r := &route{features: features, counts: make([]int, comm.Size())}
	for _, feature := range features {
		r.counts[Home(feature, len(r.counts))]++
	}
	r.asked = deliver(comm, byHome(r, features, 1))
	return r
}

// byHome sorts the numbers of the route's features by their homes.
func byHome[T uint32 | float64](r *route, values []T, width int) [][]T {
	if len(r.counts) == 1 {
		return [][]T{values}
	}
	parts, next, all := make([][]T, len(r.counts)), make([]int, len(r.counts)), pages.Make[T](len(r.features)*width)
	end := 0
	for home, count := range r.counts {
		next[home], end = end, end+count*width
		parts[home] = all[next[home]:end:end]
	}
	for i, feature := range r.features {
		home := Home(feature, len(next))
		move(all[next[home]:], values[i*width:][:width])
		next[home] += width
	}
	return parts
}

// deliver sends parts[r] to rank r, and returns what each rank sent here. This rank's own part is not copied.
func deliver[T uint32 | float64](comm collective.Comm, parts [][]T) [][]T {
	send, receive := make([][]byte, len(parts)), make([][]byte, len(parts))
	for rank, part := range parts {
		if rank != comm.Rank() {
			send[rank] = pages.Bytes(part)
		}
	}
	comm.Alltoall(send, receive)
	arrived := views[T](receive)
	arrived[comm.Rank()] = parts[comm.Rank()]
	return arrived
}

func views[T uint32 | float64](messages [][]byte) [][]T {
	parts := make([][]T, len(messages))
	for rank, data := range messages {
		parts[rank] = pages.View[T](data)
	}
	return parts
}
