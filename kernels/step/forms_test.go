package step

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"localsgd/internal/objective/loss"
	"localsgd/kernels"
	"localsgd/kernels/matrix"
	"localsgd/kernels/rows"
)

const twinRows = 22

// twins are the same rows in a compact form and as floats.
type twins struct{ compact, plain *rows.Shard }

func newTwins(layout rows.Layout, row func() (index []uint32, values []float64)) twins {
	t := twins{rows.New(layout, twinRows, twinRows*layout.Features), rows.New(layout.Plain(), twinRows, twinRows*layout.Features)}
	for i := range twinRows {
		index, values := row()
		t.compact.Set(i, float64(i%2), 1+float64(i%3), index, values)
		t.plain.Set(i, float64(i%2), 1+float64(i%3), index, values)
	}
	return t
}

func wholeTwins(random *rand.Rand, layout rows.Layout, centred, scaled bool) twins {
	least, count := map[rows.Form]int{rows.Int16: -1 << 15}[layout.Form], 1<<(8*layout.ItemBytes())
	var centre, factor []float64
	for range layout.Features {
		if centred {
			centre = append(centre, float64(float32(least)+float32(count)*random.Float32()))
		}
		if scaled {
			factor = append(factor, 1/(0.5+random.Float64()))
		}
	}
	layout = layout.Scaled(centre, factor)
	return newTwins(layout, func() (_ []uint32, values []float64) {
		for j := range layout.Features {
			x := least + []int{0, count - 1, random.IntN(count), random.IntN(count)}[random.IntN(4)]
			values = append(values, (float64(x)-layout.Scaling.Centre[j])*layout.Scaling.Factor[j])
		}
		return nil, values
	})
}

// packedTwins have rows of any length, and now and then an empty one.
func packedTwins(random *rand.Rand, layout rows.Layout) twins {
	return newTwins(layout, func() ([]uint32, []float64) {
		index, values := []uint32{}, []float64{}
		for _, feature := range random.Perm(layout.Features)[:random.IntN(layout.Features+1)] {
			value := 1
			if layout.Form == rows.Counts {
				value = []int{1, 255, 1 + random.IntN(255)}[random.IntN(3)]
			}
			index, values = append(index, uint32(feature)), append(values, float64(value))
		}
		return index, values
	})
}

func TestPackedEntriesHoldTheLastFeatureAndRefuseOtherValues(t *testing.T) {
	for _, c := range []struct {
		features int
		most     uint32
		want     rows.Form
	}{
		{1<<16 - 64, 1, rows.ShortOnes}, {1 << 16, 1, rows.Ones}, {1<<31 - 64, 1, rows.Ones},
		{1<<23 - 64, 255, rows.Counts}, {1 << 23, 2, rows.Floats}, {10, 256, rows.Floats},
	} {
		layout := rows.Layout{Features: c.features, Precision: rows.Float32, Sparse: true}.Packed(c.most)
		shard, index, values := rows.New(layout, 2, 3), []uint32{uint32(c.features - 1), 0}, []float64{float64(c.most), 1}
		shard.Set(0, 1, 1, index, values)
		if gotIndex, got := shard.Row(0, nil, nil); layout.Form != c.want || !slices.Equal(gotIndex, index) || !slices.Equal(got, values) {
			t.Errorf("%+v: form %d gives %v at %v", c, layout.Form, got, gotIndex)
		}
		func() {
			defer func() {
				if refused := recover() != nil; refused != (c.want != rows.Floats) {
					t.Errorf("%+v: a half is refused: %v", c, refused)
				}
			}()
			shard.Set(1, 1, 1, []uint32{0}, []float64{0.5})
		}()
	}
}

func eachForm(t *testing.T, test func(t *testing.T, pair twins)) {
	random := rand.New(rand.NewPCG(4, 4))
	for _, precision := range []rows.Precision{rows.Float32, rows.Float64} {
		for i, features := range []int{1, 8, 21, 64, 75, 139, 147} {
			for _, form := range []rows.Form{rows.Uint8, rows.Int16} {
				layout := rows.Layout{Features: features, Precision: precision, Form: form}
				t.Run(fmt.Sprint(layout), func(t *testing.T) { test(t, wholeTwins(random, layout, i%3 > 0, i%2 > 0)) })
			}
			for _, form := range []rows.Form{rows.Counts, rows.Ones, rows.ShortOnes} {
				layout := rows.Layout{Features: features, Precision: precision, Form: form, Sparse: true}
				t.Run(fmt.Sprint(layout), func(t *testing.T) { test(t, packedTwins(random, layout)) })
			}
		}
	}
}

// size is that of the largest value.
func (t twins) size() float64 {
	if t.compact.Layout().Form == rows.Int16 {
		return 1 << 16
	}
	return 1 << 8
}

func TestCompactRowsReadAsFloatsDoAndCanBeCopied(t *testing.T) {
	eachForm(t, func(t *testing.T, pair twins) {
		copied := rows.New(pair.compact.Layout(), twinRows, twinRows*pair.plain.Layout().Features)
		for i := range twinRows {
			wantIndex, want := pair.plain.Row(i, nil, nil)
			copied.Set(i, 0, 1, wantIndex, want)
			for _, shard := range []*rows.Shard{pair.compact, copied} {
				if index, values := shard.Row(i, nil, nil); !slices.Equal(index, wantIndex) || !slices.Equal(values, want) {
					t.Fatalf("row %d is %v at %v, want %v at %v", i, values, index, want, wantIndex)
				}
			}
		}
	})
}

func TestAFormRefusesWhatItCannotHold(t *testing.T) {
	for _, value := range []float64{-1, 256, 1.5, 1e12} {
		for _, at := range []int{2, 7, 8} {
			func() {
				defer func() {
					if recover() == nil {
						t.Errorf("%v was stored as a byte, at %d", value, at)
					}
				}()
				layout := rows.Layout{Features: 9, Precision: rows.Float32, Form: rows.Uint8}.Scaled(nil, nil)
				rows.New(layout, 1, 0).Set(0, 1, 1, []uint32{uint32(at)}, []float64{value})
			}()
		}
	}
}

func TestStepsOnCompactRowsKeepEveryBit(t *testing.T) {
	eachForm(t, func(t *testing.T, pair twins) {
		visits, features := make([]Visit, 150), pair.plain.Layout().Features
		for j := range visits {
			visits[j] = Visit{Row: uint32(j * 7 % twinRows), Gain: 1}
		}
		for _, tier := range kernels.Tiers() {
			for _, l := range []Loss{loss.New(loss.Squared, loss.Options{}), loss.New(loss.Softmax, loss.Options{Classes: 3})} {
				for _, batch := range []int{1, 3} {
					config := Config{Loss: l, L2: 0.1, InterceptRate: 1, Batch: batch, Tier: tier}
					rates := slices.Repeat([]float64{0.1 / pair.size() / pair.size() / float64(features)}, len(visits)/batch)
					states := func(shard *rows.Shard) []float64 {
						s, work := New(shard, config), newRowWork(shard, config)
						s.Step(visits, rates)
						vector, products := make([]float64, work.m.Len), make([]float64, 6*l.Outputs())
						work.addRows(vector, visits[:6], slices.Repeat([]float64{0.3}, len(products)))
						work.multiply(products, visits[6:12], vector)
						return slices.Concat(s.State(), vector, products)
					}
					if got, want := states(pair.compact), states(pair.plain); !slices.Equal(got, want) {
						t.Fatalf("%+v: got %v, want %v", config, got, want)
					}
				}
			}
		}
	})
}

func TestNewtonKernelsOnCompactRowsAgreeWithFloats(t *testing.T) {
	eachForm(t, func(t *testing.T, pair twins) {
		for _, tier := range kernels.Tiers()[1:] {
			for _, outputs := range []int{1, 3} {
				got, want := newtonResults(pair.compact, outputs, tier), newtonResults(pair.plain, outputs, tier)
				for i := range want {
					size := max(slices.Max(want[i]), -slices.Min(want[i]))
					if !slices.EqualFunc(got[i], want[i], func(a, b float64) bool { return max(a-b, b-a) <= 1e-5*size }) {
						t.Fatalf("%s, %d outputs, result %d: got %v, want %v", tier, outputs, i, got[i], want[i])
					}
				}
			}
		}
	})
}

// newtonResults are two pairs of products, and the outcome of quadratic steps.
func newtonResults(shard *rows.Shard, outputs int, tier kernels.Tier) (results [][]float64) {
	random, m := rand.New(rand.NewPCG(1, 1)), matrix.New(shard.Layout(), outputs, tier)
	v, gradient := make([]float64, m.Len), make([]float32, m.Len)
	for k := range m.Features * outputs {
		at := m.Index(k/outputs, k%outputs)
		v[at], gradient[at] = random.NormFloat64(), random.Float32()
	}
	for _, b := range []matrix.Block{{Shard: shard, First: 1, End: twinRows}, {Shard: shard, Picks: []uint32{9, 2, 20, 4, 5}}} {
		scores, sums := make([]float64, outputs*b.Width()), slices.Clone(v)
		m.Multiply(scores, b, v)
		m.AddTransposed(sums, b, scores)
		results = append(results, scores, sums)
	}
	visits := make([]uint32, 141)
	for j := range visits {
		visits[j] = uint32(random.IntN(twinRows))
	}
	s, d := NewQuadratic(m), make([]float64, m.Len)
	s.Start(Quadratic{Gradient: gradient, Shrink: 0.01, Gain: 0.5, InterceptSquare: 1})
	s.Step(shard, visits, matrix.Curvature{
		Largest: slices.Repeat([]float32{1}, twinRows), Probabilities: slices.Repeat([]float32{0.2, 0.3, 0.5}, twinRows),
	}, slices.Repeat([]float64{1}, len(visits)))
	s.AddTo(d)
	return append(results, d)
}
