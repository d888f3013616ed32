package raw

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
)

// MaxFeatures is one more than the highest index that a row may have.
const MaxFeatures = 1<<31 - 1

// Row is a record of numbers.
type Row struct {
	Label    Label
	HasLabel bool
	// HasWeight says that the row was written as label:weight, which an index:value
	// without a label also looks like.
	HasWeight bool
	Weight    float64
	// Offset is added to the row's score.
	Offset float64
	// Query is the text of a LIBSVM row's qid, in the memory of its line.
	Query []byte
	// Index rises strictly. Zeros are left out.
	Index  []uint32
	Values []float64
	// IDs, unless it is empty, stands in for Index, since an index is MaxFeatures or more.
	IDs []uint64
	// LabelID is the label of label:weight exactly, if it is such an index too.
	LabelID uint64
	// The row names the indices from Lowest to before End, zeros included. End is 0 for none.
	Lowest, End uint32
}

// Reset empties the row, and keeps its memory.
func (r *Row) Reset() {
	// One literal would be built on the stack and then copied, and the copy would wait for its narrow stores.
	index, values, ids := r.Index[:0], r.Values[:0], r.IDs[:0]
	*r = Row{}
	r.Weight, r.Index, r.Values, r.IDs = 1, index, values, ids
}

// SetDense takes the non-zeros among values[0], values[step] and so on, as the n indices from first.
func (r *Row) SetDense(values []float64, step, n int, first uint32) {
	index, kept, count := slices.Grow(r.Index[:0], n)[:n], slices.Grow(r.Values[:0], n)[:n], 0
	for column := range n {
		value := values[column*step]
		index[count], kept[count] = first+uint32(column), value
		if math.Float64bits(value)<<1 != 0 { // an integer test needs no branch
			count++
		}
	}
	r.Index, r.Values, r.Lowest, r.End = index[:count], kept[:count], first, first+uint32(n)
}

// CheckFinite refuses NaN and infinity, in a row of a matrix whose first column is Lowest.
func (r *Row) CheckFinite() error {
	for k, value := range r.Values {
		if !isFinite(value) {
			return fmt.Errorf("column %d (from 0) is %v; remove the row or fill in the value", r.Index[k]-r.Lowest, value)
		}
	}
	if !isFinite(r.Label.Number) || !isFinite(r.Weight) {
		return errors.New("the label or weight is empty or not finite; remove the row or fill in the value")
	}
	return nil
}

// OnlyNaN reports whether all that is not finite is NaN, among the values or as the label.
func (r *Row) OnlyNaN() bool {
	infinite := func(x float64) bool { return math.IsInf(x, 0) }
	return isFinite(r.Weight) && !infinite(r.Label.Number) && !slices.ContainsFunc(r.Values, infinite)
}

// SumRepeats sorts the entries and adds up those that share an index, as SciPy does.
func (r *Row) SumRepeats() {
	order := make([]int, len(r.Index))
	for k := range order {
		order[k] = k
	}
	index, values := slices.Clone(r.Index), slices.Clone(r.Values)
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(index[a], index[b]) })
	r.Index, r.Values = r.Index[:0], r.Values[:0]
	for _, k := range order {
		if last := len(r.Index) - 1; last >= 0 && r.Index[last] == index[k] {
			r.Values[last] += values[k]
		} else {
			r.Index, r.Values = append(r.Index, index[k]), append(r.Values, values[k])
		}
	}
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// Tidy sorts a row's entries, notes their span and drops the zeros.
func (r *Row) Tidy() error {
	index, values := r.Index, r.Values[:len(r.Index)]
	rising, zeros, last := true, false, int64(-1)
	for k, feature := range index {
		if int64(feature) <= last {
			rising = false
		}
		last = int64(feature)
		if values[k] == 0 {
			zeros = true
		}
	}
	if !rising {
		if err := r.sort(); err != nil {
			return err
		}
	}
	if len(index) > 0 {
		r.Lowest, r.End = index[0], index[len(index)-1]+1
	}
	if zeros {
		kept := 0
		for k, value := range values {
			index[kept], values[kept] = index[k], value
			if value != 0 {
				kept++
			}
		}
		r.Index, r.Values = index[:kept], values[:kept]
	}
	return nil
}

func (r *Row) sort() error {
	type entry struct {
		feature uint32
		value   float64
	}
	entries := make([]entry, len(r.Index))
	for k := range entries {
		entries[k] = entry{r.Index[k], r.Values[k]}
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.feature, b.feature) })
	for k, e := range entries {
		if k > 0 && e.feature == entries[k-1].feature {
			return fmt.Errorf("feature %d appears twice; keep one value, or their sum", e.feature)
		}
		r.Index[k], r.Values[k] = e.feature, e.value
	}
	return nil
}
