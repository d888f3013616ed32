package step

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"localsgd/internal/objective/loss"
	"localsgd/kernels"
	"localsgd/kernels/rows"
)

// BenchmarkStep times a logistic step with L2 and averaging, in shuffled order,
// on tables several times larger than a processor's cache.
func BenchmarkStep(b *testing.B) {
	for _, shape := range []struct{ rows, features, nonzeros int }{
		{581_000, 54, 54}, {60_000, 784, 784}, {40_000, 2000, 2000}, {400_000, 47_000, 75},
	} {
		random := rand.New(rand.NewPCG(1, 1))
		layout := rows.Layout{Features: shape.features, Precision: rows.Float32, Sparse: shape.nonzeros < shape.features}
		shard := rows.New(layout, shape.rows, shape.rows*shape.nonzeros)
		index, values := make([]uint32, shape.nonzeros), make([]float64, shape.nonzeros)
		visits, gap := make([]Visit, shape.rows), shape.features/shape.nonzeros
		for i, row := range random.Perm(shape.rows) {
			for k := range index {
				index[k], values[k] = uint32(k*gap+random.IntN(gap)), random.Float64()-0.5
			}
			shard.Set(i, float64(2*(i%2)-1), 1, index, values)
			visits[i] = Visit{Row: uint32(row), Gain: 1}
		}
		rates := slices.Repeat([]float64{1e-3}, shape.rows)
		for _, tier := range kernels.Tiers() {
			b.Run(fmt.Sprintf("d=%d/%s", shape.features, tier), func(b *testing.B) {
				stepper := New(shard, Config{Loss: loss.New(loss.Logistic, loss.Options{}), L2: 1e-4, InterceptRate: 1, Tier: tier})
				for b.Loop() {
					stepper.Step(visits, rates)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*shape.rows), "ns/row")
			})
		}
	}
}
