package step_test

import (
	"fmt"
	"slices"

	"localsgd/internal/objective/loss"
	"localsgd/kernels/rows"
	"localsgd/kernels/step"
)

// Fit y = 2x + 1 by the average of the later iterates.
func Example() {
	layout := rows.Layout{Features: 1, Precision: rows.Float32}
	shard := rows.New(layout, 3, 0)
	var pass []step.Visit
	for i, x := range []float64{-1, 0, 1} {
		shard.Set(i, 2*x+1, 1, nil, []float64{x})
		pass = append(pass, step.Visit{Row: uint32(i), Gain: 1})
	}
	visits, rates := slices.Repeat(pass, 100), slices.Repeat([]float64{0.1}, 300)

	stepper := step.New(shard, step.Config{Loss: loss.New(loss.Squared, loss.Options{}), InterceptRate: 1})
	stepper.Step(visits, rates)
	stepper.ClearSum()
	stepper.Step(visits, rates)

	average := make([]float64, 2)
	stepper.AddSum(average)
	for i := range average {
		average[i] /= float64(len(rates))
	}
	fmt.Printf("weight %.3f, intercept %.3f\n", average[0], average[1])
	// Output: weight 2.000, intercept 1.000
}
