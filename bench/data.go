package bench

import (
	"fmt"
	"math"

	"localsgd/bench/benchfile"
	"localsgd/collective"
	"localsgd/internal/data/load"
	"localsgd/internal/data/schema"
	"localsgd/internal/solver/sgd"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/memory"
	"localsgd/internal/sys/random"
	"localsgd/kernels/rows"
)

// The keys of the generated rows' random streams.
const (
	trainingRows = iota
	testRows
)

func layoutOf(shape benchfile.Shape, precision rows.Precision) rows.Layout {
	layout := rows.Layout{Features: shape.Features, Precision: precision, Sparse: shape.Sparse()}
	if shape.Values == benchfile.Ones {
		return layout.Packed(1)
	}
	if shape.Values == benchfile.Bytes {
		layout.Form = rows.Uint8
	}
	return layout
}

// generateRows makes rows first to end of an endless table, whose labels follow a
// logistic model. A row's k-th value has variance 1/k, so that the problem is
// neither trivial nor hopeless.
func generateRows(shape benchfile.Shape, precision rows.Precision, key uint64, first, end int) *rows.Shard {
	layout := layoutOf(shape, precision)
	if shape.Values == benchfile.Bytes {
		layout = layout.Scaled(nil, nil)
	}
	rows := rows.New(layout, end-first, (end-first)*shape.Nonzeros)
	values, widths := make([]float64, shape.Nonzeros), make([]float64, shape.Nonzeros)
	for k := range widths {
		widths[k] = math.Sqrt(12 / float64(k+1))
	}
	var index []uint32
	if shape.Sparse() {
		index = make([]uint32, shape.Nonzeros)
	}
	stride := uint64(shape.Features / shape.Nonzeros)
	for row := first; row < end; row++ {
		draws, score := random.Keyed(key, uint64(row)), 0.0
		uniform := func() float64 { return float64(draws.Uint64()>>11) / (1 << 53) }
		for k := range values {
			values[k] = widths[k] * (uniform() - 0.5)
			score += values[k] * float64(1-k%2*2)
		}
		for k := range index {
			index[k] = uint32(uint64(k)*stride + draws.Below(stride))
		}
		for k := 0; shape.Values == benchfile.Bytes && k < len(values); k++ {
			values[k] = math.Round(255 * (values[k]/widths[k] + 0.5))
		}
		for k := 0; shape.Values == benchfile.Ones && k < len(values); k++ {
			values[k] = 1
		}
		label := -1.0
		if uniform()*(1+math.Exp(-score)) < 1 {
			label = 1
		}
		rows.Set(row-first, label, 1, index, values)
	}
	return rows
}

// checkMemory refuses a table that, with some vectors of a model's size, would not fit on the ranks.
func checkMemory(comm collective.Comm, shape benchfile.Shape, precision rows.Precision, workers int) error {
	layout := cluster.Locate(comm)
	ranksOnHost, _ := layout.OnHost(layout[comm.Rank()].Host)
	footprint := sgd.Footprint
	footprint.RowBytes += 8 // the step benchmark also holds a permutation of the rows
	need := footprint.Need(float64(shape.Features+1), 1, int64(shape.Rows), workers, comm.Size())
	need.Shared += float64(shape.Rows) * float64(layoutOf(shape, precision).Bytes(1, shape.Nonzeros))
	need.What = fmt.Sprintf("a model of %d features", shape.Features)
	err := memory.Available(ranksOnHost, 1, 0).Check(need, comm.Size())
	if err != nil {
		err = fault.Input("%d rows of %d features: %w", shape.Rows, shape.Features, err)
	}
	return cluster.Agree(comm, err)
}

// Generate makes a classification data set in memory, with some held-out rows. Each
// rank makes only its own workers' rows, and the rows are the same however they are shared.
func Generate(comm collective.Comm, shape benchfile.Shape, precision rows.Precision, workers, heldOut int) (*load.Data, error) {
	if shape.Rows < workers {
		return nil, fault.Input("%d rows are too few for %d workers; raise --rows", shape.Rows, workers)
	}
	whole := shape
	whole.Rows += heldOut
	if err := checkMemory(comm, whole, precision, workers); err != nil {
		return nil, err
	}
	firstWorker, endWorker := cluster.Share(workers, comm.Rank(), comm.Size())
	data := &load.Data{
		Schema: schema.Schema{Task: schema.Binary, Features: shape.Features}, Layout: layoutOf(shape, precision),
		FirstWorker: firstWorker, Workers: workers,
		Rows: int64(shape.Rows), TestRows: int64(heldOut), Nonzeros: int64(shape.Rows) * int64(shape.Nonzeros),
	}
	for worker := firstWorker; worker < endWorker; worker++ {
		first, end := cluster.Share(shape.Rows, worker, workers)
		data.Shards = append(data.Shards, generateRows(shape, precision, trainingRows, first, end))
	}
	if heldOut > 0 {
		first, end := cluster.Share(heldOut, comm.Rank(), comm.Size())
		data.Test = generateRows(shape, precision, testRows, first, end)
	}
	return data, nil
}
