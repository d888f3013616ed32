package libsvm

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"localsgd/internal/data/source/decimal"
	"localsgd/internal/data/source/raw"
)

// FuzzIDs writes any indices in any order, and wants them back.
func FuzzIDs(f *testing.F) {
	f.Add(uint64(3), uint64(1<<64-1), uint64(raw.MaxFeatures), 0.5)
	f.Add(uint64(raw.MaxFeatures-1), uint64(123456789), uint64(0), 1e-30)
	f.Add(uint64(1<<40), uint64(7), uint64(1<<40), 0.0)
	f.Fuzz(func(t *testing.T, a, b, c uint64, value float64) {
		if value-value != 0 {
			return
		}
		want := map[uint64]float64{a: 1, b: value, c: -2.5}
		repeats := len(want) < 3
		maps.DeleteFunc(want, func(_ uint64, value float64) bool { return value == 0 })
		var r raw.Record
		err := Each(slices.Grow(fmt.Appendf(nil, "1 %d:1 %d:%v\t%d:-2.5\n", a, b, value, c), decimal.Slack), &r,
			func(*raw.Record) error { return nil })
		if repeats || err != nil {
			if repeats != (err != nil) {
				t.Errorf("an index repeats: %v, but the error is %v", repeats, err)
			}
			return
		}
		ids, got := r.Row.IDs, map[uint64]float64{}
		for _, index := range r.Row.Index {
			ids = append(ids, uint64(index))
		}
		for k, id := range ids {
			got[id] = r.Row.Values[k]
		}
		if !maps.Equal(got, want) || !slices.IsSorted(ids) {
			t.Errorf("got %v in the order %v, want %v", got, ids, want)
		}
	})
}
