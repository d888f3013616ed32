package bench

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"localsgd/bench/benchfile"
	"localsgd/collective"
	"localsgd/internal/objective/loss"
	"localsgd/internal/sys/pages"
	"localsgd/internal/sys/random"
	"localsgd/kernels"
	"localsgd/kernels/rows"
	"localsgd/kernels/step"
)

// Kernels times each tier's step on one core: logistic loss with L2 and averaging,
// over whole passes in shuffled order.
func Kernels(shapes []benchfile.Shape, precision rows.Precision, repeats int) (*benchfile.Kernels, error) {
	for _, shape := range shapes {
		shape.Rows *= 2 // the rows, and as many bytes to stream
		if err := checkMemory(collective.Solo(), shape, precision, len(kernels.Tiers())); err != nil {
			return nil, err
		}
	}
	result := &benchfile.Kernels{CacheBytes: largestCache()}
	for _, shape := range shapes {
		result.Tables = append(result.Tables, timeTable(shape, precision, repeats))
		runtime.GC() // gives the table back before the next is made
	}
	return result, nil
}

func timeTable(shape benchfile.Shape, precision rows.Precision, repeats int) benchfile.KernelTable {
	rows := generateRows(shape, precision, trainingRows, 0, shape.Rows)
	table := benchfile.KernelTable{Shape: shape, Bytes: rows.Layout().Bytes(shape.Rows, shape.Rows*shape.Nonzeros)}
	table.Reading = &benchfile.Sample{}
	source := random.Keyed()
	visits := make([]step.Visit, shape.Rows)
	for i, row := range rand.New(&source).Perm(shape.Rows) {
		visits[i] = step.Visit{Row: uint32(row), Gain: 1}
	}
	rates := slices.Repeat([]float64{min(0.01, 0.1/rows.SquaredNorm(0))}, shape.Rows)

	stream := pages.Map(table.Bytes)
	defer stream.Release()
	clear(stream.Data) // pages that were never written would all be one page
	var steppers []*step.Stepper
	for _, tier := range kernels.Tiers() {
		if tier != kernels.BLAS || !shape.Sparse() { // which has no sparse step
			table.Tiers = append(table.Tiers, benchfile.KernelTier{Tier: string(tier)})
			steppers = append(steppers, step.New(rows,
				step.Config{Loss: loss.New(loss.Logistic, loss.Options{}), L2: 1e-4, InterceptRate: 1, Tier: tier}))
		}
	}
	figures := readings{}
	for repeat := -1; repeat < repeats; repeat++ {
		read := func(figure *benchfile.Sample, work func()) {
			if seconds := timed(work); repeat >= 0 {
				figures.add(figure, 1e9*seconds/float64(shape.Rows))
			}
		}
		// The search for a byte that is not there is vector code that does little but read.
		read(&table.Streaming, func() { runtime.KeepAlive(bytes.IndexByte(stream.Data, 1)) })
		read(table.Reading, func() { readRows(rows, visits) })
		for i, stepper := range steppers {
			read(&table.Tiers[i].Step, func() { stepper.Step(visits, rates) })
		}
	}
	for i, stepper := range steppers {
		table.Tiers[i].Loss = meanLoss(rows, stepper)
	}
	return table
}

// meanLoss is that of the stepper's model on the first rows.
func meanLoss(rows *rows.Shard, stepper *step.Stepper) (mean float64) {
	const enough = 2000
	model, n := make([]float64, rows.Layout().Features+1), min(rows.Len(), enough)
	stepper.Model(model, 1, false)
	var index []uint32
	var values []float64
	for row := range n {
		index, values = rows.Row(row, index[:0], values[:0])
		score := model[len(model)-1]
		for k, feature := range index {
			score += model[feature] * values[k]
		}
		mean += loss.New(loss.Logistic, loss.Options{}).Value([]float64{score}, rows.Label(row)) / float64(n)
	}
	return mean
}

func largestCache() (size int) {
	files, _ := filepath.Glob("/sys/devices/system/cpu/cpu0/cache/index*/size") // the pattern is well formed
	for _, file := range files {
		text, _ := os.ReadFile(file) // an unreadable size stays unknown
		var kilobytes int
		if _, err := fmt.Sscanf(string(text), "%dK", &kilobytes); err == nil {
			size = max(size, kilobytes<<10)
		}
	}
	return size
}
