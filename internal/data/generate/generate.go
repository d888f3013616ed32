// Package generate writes made-up data with a known linear truth.
package generate

import (
	"bufio"
	"io"
	"math"
	"math/rand/v2"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"localsgd/internal/data/schema"
	"localsgd/internal/sys/random"
)

// Recipe describes made-up data with a linear truth.
type Recipe struct {
	Rows     int64
	Features int
	// Nonzeros is the mean number in a row; 0 means dense rows.
	Nonzeros int
	Task     schema.Task
	Classes  int // for Multiclass
	// Spectrum gives feature i the variance i^-Spectrum.
	Spectrum float64
	// Noise is the deviation of what is added to the true scores, whose own is 1.
	Noise float64
	// Seed picks the rows. The truth is the same for every seed, so another seed
	// gives test data.
	Seed uint64
}

// Write writes the rows as LIBSVM text, in constant memory.
func Write(w io.Writer, recipe Recipe) error {
	const generateKey, truthKey = 1 << 33, 1<<33 + 1
	source := random.Keyed(recipe.Seed, generateKey)
	draws := rand.New(&source)
	density := 1.0
	if recipe.Nonzeros > 0 {
		density = min(1, float64(recipe.Nonzeros)/float64(recipe.Features))
	}
	scores := make([]float64, 1)
	if recipe.Task == schema.Multiclass {
		scores = make([]float64, recipe.Classes)
	}
	trueWeight := 1 / math.Sqrt(density*sumOfPowers(recipe.Features, recipe.Spectrum))

	out := bufio.NewWriterSize(w, 1<<16)
	var entries, label []byte
	for range recipe.Rows {
		entries = entries[:0]
		clear(scores)
		for feature := gap(draws, density); feature <= int64(recipe.Features); feature += gap(draws, density) {
			value := draws.NormFloat64()
			if recipe.Spectrum != 0 {
				value *= math.Pow(float64(feature), -recipe.Spectrum/2)
			}
			signs := random.Keyed(truthKey, uint64(feature))
			for k := range scores {
				scores[k] += value * trueWeight * (float64(2*signs.Below(2)) - 1)
			}
			entries = append(strconv.AppendInt(append(entries, ' '), feature, 10), ':')
			entries = strconv.AppendFloat(entries, value, 'g', 6, 32)
		}
		for k := range scores {
			scores[k] += recipe.Noise * draws.NormFloat64()
		}
		label = appendLabel(label[:0], recipe.Task, scores)
		if _, err := out.Write(append(append(label, entries...), '\n')); err != nil {
			return err
		}
	}
	return out.Flush()
}

// gap draws the distance to the next feature that is present.
func gap(draws *rand.Rand, density float64) int64 {
	if density == 1 {
		return 1
	}
	return 1 + int64(draws.ExpFloat64()/-math.Log1p(-density))
}

// sumOfPowers is the sum of i^-exponent for i from 1 to n.
func sumOfPowers(n int, exponent float64) (sum float64) {
	if exponent == 0 {
		return float64(n)
	}
	for i := range n {
		sum += math.Pow(float64(i+1), -exponent)
	}
	return sum
}

func appendLabel(text []byte, task schema.Task, scores []float64) []byte {
	switch {
	case task == schema.Regression:
		return strconv.AppendFloat(text, scores[0], 'g', 6, 32)
	case task == schema.Multiclass:
		return strconv.AppendInt(text, int64(floats.MaxIdx(scores))+1, 10)
	case scores[0] > 0:
		return append(text, "1"...)
	default:
		return append(text, "-1"...)
	}
}
