package load

import (
	"fmt"
	"testing"

	"localsgd/internal/data/npz"
	"localsgd/internal/data/scale"
	"localsgd/kernels/rows"
)

// One odd value, in the last row, decides the form on every rank. Whatever the form, the rows are the scaled values.
func TestRowsTakeTheFewestBytesThatHoldThem(t *testing.T) {
	const count = 200
	for odd, want := range map[float64]rows.Form{255: rows.Uint8, 256: rows.Int16, -1: rows.Int16, 32768: rows.Floats, 0.5: rows.Floats} {
		value := func(i int) float64 { return map[bool]float64{false: float64(i), true: odd}[i == count-1] }
		paths := saved(t, lines("a,b,y", count, func(i int) string { return fmt.Sprintf("%v,%d,%d", value(i), i%3, i%2) }))
		test := saved(t, "a,b,y\n0.25,-7,1\n")
		got := mustLoad(t, Options{Paths: paths, TestPaths: test, Workers: 1, Scale: scale.Standard, Intercept: true})
		equal(t, fmt.Sprint("the form for ", odd), got.Layout.Form, want)
		scaled := func(x float64) float64 { return (x - got.Transform.Centre(0)) * got.Transform.Factor[0] }
		held := map[float64]bool{}
		for _, x := range column(got.rows(), 0) {
			held[x] = true
		}
		for i := range count {
			equal(t, fmt.Sprint("a row with ", value(i)), held[scaled(value(i))], true)
		}
		equal(t, "the test row", column(got.test, 0), []float64{scaled(0.25)})
	}
}

func TestAColumnThatIsShiftedIsStoredAsFloats(t *testing.T) {
	paths := saved(t, lines("a,y", 50, func(i int) string { return fmt.Sprintf("%d,%d", 30000+i%2, i%2) }))
	got := mustLoad(t, Options{Paths: paths, Workers: 1, Scale: scale.None, Centre: true, Intercept: true})
	equal(t, "the form", got.Layout.Form, rows.Floats)
	for _, row := range got.rows() {
		equal(t, "a value's size", max(column([]stored{row}, 0)[0], -column([]stored{row}, 0)[0]), 0.5)
	}
}

func TestConvertWritesBytesWhereTheyHoldTheValues(t *testing.T) {
	for text, want := range map[string]npz.Type{"1 1:255 2:1\n0 1:3 2:9\n": npz.Uint8, "1 1:255 2:1\n0 1:256 2:9\n": npz.Float64} {
		paths := converted(t, Conversion{Paths: saved(t, text)})
		archive, err := npz.Open(paths[0])
		check(t, err)
		x, err := archive.Array("X")
		check(t, err)
		equal(t, "the type", x.Type, want)
		archive.Close()
		equal(t, "the rows", mustLoad(t, Options{Paths: paths}).shards, mustLoad(t, Options{Paths: saved(t, text)}).shards)
	}
}

func TestAnArrayOfBytesGivesTheRowsOfItsFloats(t *testing.T) {
	const count, features = 40, 45
	x, y := make([]float64, count*features), make([]float64, count)
	for k := range x {
		if row := k / features; row%4 > 0 && k%[]int{1, 1, 3, 13}[row%4] == 0 {
			x[k], y[row] = float64(k%256), float64(row%2)
		}
	}
	var all []any
	for _, kind := range []npz.Type{npz.Uint8, npz.Float32} {
		paths := savedArrays(t, map[string]testArray{"X": {kind, []int64{count, features}, x}, "y": {npz.Float64, []int64{count}, y}})
		got := mustLoad(t, Options{Paths: paths, Workers: 2, Scale: scale.Spread, Intercept: true})
		equal(t, "the form", got.Layout.Form, rows.Uint8)
		all = append(all, []any{got.Fingerprint, got.Nonzeros, got.shards})
	}
	equal(t, "the rows", all[0], all[1])
}

func TestSparseWholeNumbersArePackedUnlessTheyAreTransformed(t *testing.T) {
	defer takenAsWide()()
	plain, centred := Options{Scale: scale.None}, Options{Scale: scale.None, Intercept: true, Centre: true}
	kept := centred
	kept.KeepPacked = true
	for name, c := range map[string]struct {
		// last is an entry that a single row has.
		last    string
		options Options
		want    rows.Form
	}{
		"indicators": {"99:1", plain, rows.ShortOnes}, "a zero that is spelt out": {"99:0", plain, rows.ShortOnes},
		"many features": {"70000:1", plain, rows.Ones}, "counts": {"99:255", plain, rows.Counts},
		"a large count": {"99:256", plain, rows.Floats}, "a negative one": {"99:-1", plain, rows.Floats},
		"scaled": {"99:2", Options{Scale: scale.MaxAbs}, rows.Floats}, "centred": {"99:1", centred, rows.Floats},
		"left uncentred": {"99:1", kept, rows.ShortOnes},
	} {
		var text string
		for i := range 40 {
			text += fmt.Sprintf("%d 1:1 %d:1\n", i%2, 2+2*i)
		}
		c.options.Paths, c.options.Workers = saved(t, text+"1 1:1 "+c.last+"\n"), 2
		got := mustLoad(t, c.options)
		equal(t, name, got.Layout.Form, c.want)
		if c.options.Dense = true; c.want != rows.Floats && !c.options.Centre {
			equal(t, name+": the rows", got.shards, mustLoad(t, c.options).shards)
		}
	}
}
