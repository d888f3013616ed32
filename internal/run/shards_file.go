package run

import (
	"archive/zip"
	"bufio"
	"errors"
	"io"
	"slices"

	"localsgd/internal/data/npz"
	"localsgd/kernels/rows"
)

const (
	// shardsFormat is the version of the archive that [Shards.Write] writes.
	shardsFormat = 1
	// mostDenseValues bounds the sparse rows that are also written as a dense array, for scripts that have only NumPy.
	mostDenseValues = 1 << 25
)

// arrays adds members to a NumPy archive, and keeps the first error.
type arrays struct {
	*zip.Writer
	err error
}

// add takes a function that lists the numbers.
func (a *arrays) add(name string, t npz.Type, list func(put func(...float64)), shape ...int) {
	header := npz.Header{Type: t}
	for _, n := range shape {
		header.Shape = append(header.Shape, int64(n))
	}
	member, err := npz.Create(a.Writer, name, header)
	if err == nil {
		out := bufio.NewWriter(member)
		list(func(values ...float64) {
			for _, value := range values {
				_, _ = out.Write(t.AppendNumber(out.AvailableBuffer(), value)) // Flush reports it
			}
		})
		err = out.Flush()
	}
	if a.err == nil {
		a.err = err
	}
}

func (a *arrays) addValues(name string, t npz.Type, values []float64, shape ...int) {
	a.add(name, t, func(put func(...float64)) { put(values...) }, shape...)
}

// Write writes the NumPy archive that docs/comparing.md describes.
func (s *Shards) Write(w io.Writer) error {
	a, data, meta := &arrays{Writer: zip.NewWriter(w)}, s.Task.Dataset, &s.Task.Meta
	bounds := []float64{0}
	for _, shard := range data.Shards {
		bounds = append(bounds, bounds[len(bounds)-1]+float64(shard.Len()))
	}
	n := int(bounds[len(bounds)-1])
	s.addRows(a, n)
	ofRows := func(name string, value func(*rows.Shard, int) float64) {
		a.add(name, npz.Float64, func(put func(...float64)) { s.eachRow(func(r *rows.Shard, i int) { put(value(r, i)) }) }, n)
	}
	ofRows("y", (*rows.Shard).Label)
	ofRows("sample_weight", (*rows.Shard).Weight)
	if data.Shards[0].Offsets != nil {
		ofRows("offset", func(r *rows.Shard, i int) float64 { return r.Offsets[i] })
	}
	a.addValues("bounds", npz.Int64, bounds, len(bounds))
	start, shape := make([]float64, (meta.Features+1)*meta.Outputs()), []int{meta.Features + 1}
	if copy(start, s.SGD.Start); meta.Outputs() > 1 {
		shape = append(shape, meta.Outputs())
	}
	a.addValues("start", npz.Float64, start, shape...)
	intercept := map[bool]float64{true: 1}[meta.Intercept]
	a.addValues("intercept", npz.Int64, []float64{intercept})
	a.addValues("l1", npz.Float64, []float64{meta.L1})
	a.addValues("l2", npz.Float64, []float64{meta.L2})
	a.addValues("optimum", npz.Float64, []float64{s.Optimum})
	a.addValues("version", npz.Int64, []float64{shardsFormat})
	return errors.Join(a.err, a.Close())
}

func (s *Shards) eachRow(visit func(shard *rows.Shard, i int)) {
	for _, shard := range s.Task.Dataset.Shards {
		for i := range shard.Len() {
			shard.Reach(i)
			visit(shard, i)
		}
	}
}

// addRows writes sparse rows in the members that scipy.sparse.load_npz reads.
func (s *Shards) addRows(a *arrays, n int) {
	var index []uint32
	var values []float64
	eachRow := func(visit func()) {
		s.eachRow(func(shard *rows.Shard, i int) {
			index, values = shard.Row(i, index[:0], values[:0])
			visit()
		})
	}
	features, sparse := s.Task.Meta.Features, s.Task.Dataset.Shards[0].Layout().Sparse
	if !sparse || n*features <= mostDenseValues {
		dense := make([]float64, features)
		a.add("X", npz.Float64, func(put func(...float64)) {
			eachRow(func() {
				clear(dense)
				for k, feature := range index {
					dense[feature] = values[k]
				}
				put(dense...)
			})
		}, n, features)
	}
	if !sparse {
		return
	}
	starts := slices.Grow([]float64{0}, n)
	eachRow(func() { starts = append(starts, starts[len(starts)-1]+float64(len(index))) })
	a.addValues("indptr", npz.Int64, starts, n+1)
	a.add("data", npz.Float64, func(put func(...float64)) { eachRow(func() { put(values...) }) }, int(starts[n]))
	a.add("indices", npz.Int64, func(put func(...float64)) {
		eachRow(func() {
			for _, feature := range index {
				put(float64(feature))
			}
		})
	}, int(starts[n]))
	a.addValues("shape", npz.Int64, []float64{float64(n), float64(features)}, 2)
	member, err := npz.Create(a.Writer, "format", npz.Header{Type: npz.Type{Kind: 'S', Size: 3}})
	if err == nil {
		_, err = io.WriteString(member, "csr")
	}
	a.err = errors.Join(a.err, err)
}
