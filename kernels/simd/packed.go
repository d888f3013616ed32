package simd

import "unsafe"

// Packing is a way to keep a sparse entry in one word of 2 or 4 bytes. Its methods are the portable routines
// for such rows, and do what the functions of the same names do for [Entry], with the same bits.
// They read up to two bytes past a row.
type Packing struct {
	Bytes int
	// MostFeatures and MostValue are what a word can hold.
	MostFeatures int
	MostValue    uint32
	// The feature is the word's featureBits, shifted right. The value is its valueBits, or else implied.
	featureBits, shift, valueBits, implied uint32
}

// The packings. Those of 4 bytes leave a zero below the feature, so that a shift gives [Entry.Pair].
var (
	Ones      = &Packing{Bytes: 4, MostFeatures: 1 << 31, MostValue: 1, featureBits: 1<<32 - 1, shift: 1, implied: 1}
	ShortOnes = &Packing{Bytes: 2, MostFeatures: 1 << 16, MostValue: 1, featureBits: 1<<16 - 1, implied: 1}
	Counts    = &Packing{Bytes: 4, MostFeatures: 1 << 23, MostValue: 255, featureBits: 1<<32 - 1, shift: 9, valueBits: 255}
)

func (p *Packing) word(x *byte, k int) unsafe.Pointer {
	return unsafe.Add(unsafe.Pointer(x), k*p.Bytes)
}

// At returns entry k of a row, as the fields of an [Entry].
func (p *Packing) At(x *byte, k int) (pair uint32, value float64) {
	word := *(*uint32)(p.word(x, k))
	return 2 * (word & p.featureBits >> (p.shift % 32)), float64(word&p.valueBits | p.implied)
}

// Words reads the entries of a packing of 4 bytes, in loops that cannot afford to unpack them.
type Words struct{ shift, valueBits uint32 }

// Words reports false for a packing of another size, or none.
func (p *Packing) Words() (Words, bool) {
	if p == nil || p.Bytes != 4 {
		return Words{}, false
	}
	return Words{p.shift, p.valueBits}, true
}

// Feature is that of an entry.
func (w Words) Feature(word uint32) uint32 { return word >> (w.shift % 32) }

// With gives an entry another feature.
func (w Words) With(word, feature uint32) uint32 { return feature<<(w.shift%32) | word&w.valueBits }

// Put stores entry k of a row. It reports whether the value was kept.
func (p *Packing) Put(x *byte, k int, feature uint32, value float64) bool {
	bits := uint32(value) & p.valueBits
	if word := feature<<(p.shift%32) | bits; p.Bytes == 2 {
		*(*uint16)(p.word(x, k)) = uint16(word)
	} else {
		*(*uint32)(p.word(x, k)) = word
	}
	return float64(bits|p.implied) == value
}

// PutOnes stores a whole row of ones.
func (p *Packing) PutOnes(x *byte, features []uint32) {
	if p.Bytes == 2 {
		for k, words := 0, unsafe.Slice((*uint16)(unsafe.Pointer(x)), len(features)); k < len(words); k++ {
			words[k] = uint16(features[k])
		}
		return
	}
	words, shift, one := unsafe.Slice((*uint32)(unsafe.Pointer(x)), len(features)), p.shift%32, 1&p.valueBits
	for k, feature := range features {
		words[k] = feature<<shift | one
	}
}

func (p *Packing) portable() Routines {
	return Routines{
		SparseStep: p.sparseStep, GatherGroup: p.gatherGroup, ScatterGroup: p.scatterGroup,
		SparseDot: p.sparseDot, SparseAdd: p.sparseAdd, Runs: entryReader(p.At).runs(),
	}
}

func (p *Packing) sparseStep(
	pairs *float64, x *byte, n int, next *byte, nextN int, _ *byte, _ int, _ *byte, _ int, _ *byte, r, q float64,
) (sum float64) {
	for k := range n {
		pair, value := p.At(x, k)
		vu := groupOf(pairs, 8, pair, 2)
		vu[0], vu[1] = vu[0]+r*value, vu[1]+q*value
	}
	for k := range nextN {
		pair, value := p.At(next, k)
		sum += groupOf(pairs, 8, pair, 1)[0] * value
	}
	return sum
}

func (p *Packing) gatherGroup(model *float64, pairBytes int, x *byte, n int, scores *float64, vectors int) {
	sums := unsafe.Slice(scores, GroupLanes*vectors)
	clear(sums)
	for k := range n {
		pair, value := p.At(x, k)
		for i, weight := range groupOf(model, pairBytes, pair, len(sums)) {
			sums[i] += value * weight
		}
	}
}

func (p *Packing) scatterGroup(model *float64, pairBytes int, x *byte, n int, factors *float64, vectors int) {
	for k := range n {
		pair, value := p.At(x, k)
		weights := groupOf(model, pairBytes, pair, GroupLanes*vectors)
		for i, factor := range unsafe.Slice(factors, len(weights)) {
			weights[i] += value * factor
		}
	}
}

func (p *Packing) sparseDot(v *float64, x *byte, n int, _ *byte, _ int, _ *byte, _ int) (sum float64) {
	for k := range n {
		pair, value := p.At(x, k)
		sum += *featureOf(v, pair) * value
	}
	return sum
}

func (p *Packing) sparseAdd(v *float64, x *byte, n int, _ *byte, _ int, _ *byte, _ int, factor float64) {
	for k := range n {
		pair, value := p.At(x, k)
		*featureOf(v, pair) += factor * value
	}
}
