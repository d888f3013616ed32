package scatter

import (
	"math"
	"slices"

	"localsgd/collective"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
)

// Reader fills values with one of the numbers of each feature from first on, or 0 where no rank has the feature.
type Reader func(values []float64, first, number int)

// AllNumbers asks a [Reader] for all the numbers of each feature.
const AllNumbers = -1

// request is what rank 0 wants next. It is empty once there is nothing more.
type request struct{ First, End, Number int }

// Stream runs work on rank 0, which may read any stretch of the table, as often as it likes. The
// other ranks answer it until it returns, and all get its error. Only what is not 0 travels.
func (t Table) Stream(comm collective.Comm, work func(read Reader) error) error {
	t = t.Sorted()
	var mine []float64
	send, receive := make([][]byte, comm.Size()), make([][]byte, comm.Size())
	if comm.Rank() != 0 {
		for r := cluster.FromRoot(comm, request{}); r.End > 0; r = cluster.FromRoot(comm, request{}) {
			mine = mine[:0]
			t.each(r, func(place int, value float64) { mine = append(mine, float64(place), value) })
			send[0] = pages.Bytes(mine)
			comm.Alltoall(send, receive)
		}
		return cluster.Agree(comm, nil)
	}
	err := work(func(values []float64, first, number int) {
		if len(values) == 0 {
			return
		}
		r := request{first, first + len(values), number}
		if number == AllNumbers {
			r.End = first + len(values)/t.Width
		}
		cluster.FromRoot(comm, r)
		clear(values)
		t.each(r, func(place int, value float64) { values[place] = value })
		clear(receive) // or each rank's buffer would grow to a whole stretch
		comm.Alltoall(send, receive)
		for _, theirs := range views[float64](receive) {
			for pair := range slices.Chunk(theirs, 2) {
				values[int(pair[0])] = pair[1]
			}
		}
	})
	cluster.FromRoot(comm, request{})
	return cluster.Agree(comm, err)
}

// each visits this rank's numbers in a request that are not 0. The features must ascend.
func (t Table) each(r request, visit func(place int, value float64)) {
	from, to := r.Number, r.Number+1
	if r.Number == AllNumbers {
		from, to = 0, t.Width
	}
	i, _ := slices.BinarySearch(t.Features, uint32(r.First))
	for ; i < len(t.Features) && int(t.Features[i]) < r.End; i++ {
		for k, value := range t.At(i)[from:to] {
			if math.Float64bits(value) != 0 {
				visit((int(t.Features[i])-r.First)*(to-from)+k, value)
			}
		}
	}
}
