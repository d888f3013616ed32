package schema

import (
	"math"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"localsgd/internal/data/source/cell"
)

// vocabulary finds the feature of a category or word. Its results count from 1 within
// the column, and 0 means none.
type vocabulary struct {
	bits       int
	letterCase Case
	// places is by bucket, or by the hash of a category's spelling and of its key. Two
	// categories share all 64 bits in fewer than one column of a billion.
	places keyTable
	// codes is by the bits of the number that a category spells.
	codes keyTable
	// anyFormat says that a code may be a truth value, or have passed through 32 bits.
	anyFormat bool
}

// KeepVocabularies indexes the categories once, for all the inputs to come. The table must not change afterwards.
func (s *Table) KeepVocabularies() {
	for _, c := range s.Spans() {
		s.vocabularies = append(s.vocabularies, s.newVocabulary(c))
	}
}

func (s *Table) vocabulary(i int) *vocabulary {
	if s.vocabularies != nil {
		return s.vocabularies[i]
	}
	return s.newVocabulary(s.at(i))
}

func (s *Table) newVocabulary(c *Column) *vocabulary {
	v := &vocabulary{bits: c.HashBits, letterCase: c.Case, anyFormat: s.IsRevised() && c.Codes}
	v.places.reserve(len(c.Categories) + len(c.Buckets))
	for place, bucket := range c.Buckets {
		v.places.addOnce(uint64(bucket), uint64(place+1))
	}
	for place, name := range c.Categories {
		v.places.addOnce(xxhash.Sum64String(name), uint64(place+1))
	}
	for place, name := range c.Categories {
		if key := cell.Key(name); key != name && c.Case != CaseKeep {
			v.places.addOnce(xxhash.Sum64String(key), uint64(place+1))
		}
	}
	if c.Codes {
		v.addCodes(c.Categories)
	}
	return v
}

// ambiguous marks a number that two categories spell, such as 01 and 001.
const ambiguous = 1 << 32

// exactCode is the bound below which different whole numbers are different floats.
const exactCode = 1 << 53

func (v *vocabulary) addCodes(names []string) {
	for place, name := range names {
		number := v.value(name)
		if math.Abs(number) < exactCode && !v.codes.add(math.Float64bits(number), uint64(place+1)) {
			v.codes.slot(math.Float64bits(number)).Value = ambiguous
		}
	}
	for place, name := range names {
		number := v.value(name)
		if !v.anyFormat || !(math.Abs(number-math.Trunc(number)) > 0) {
			continue
		}
		// Parquet holds a 32-bit 0.1 as 0.10000000149011612, which CSV prints as 0.1.
		other := float64(float32(number))
		if other == number {
			other = v.value(strconv.FormatFloat(number, 'g', -1, 32))
		}
		v.codes.addOnce(math.Float64bits(other), uint64(place+1))
	}
}

// value is the number that a code spells, or NaN.
func (v *vocabulary) value(name string) float64 {
	if truth, ok := cell.Truth([]byte(name)); ok && v.anyFormat {
		return truth
	}
	if number, err := strconv.ParseFloat(name, 64); err == nil {
		return number
	}
	return math.NaN()
}

// Codes lists, for each of a column's categories, the numbers that find it.
func (s *Table) Codes(c *Column) [][]float64 {
	numbers := make([][]float64, len(c.Categories))
	for bits, place := range s.newVocabulary(c).codes.all() {
		if place != ambiguous {
			numbers[place-1] = append(numbers[place-1], math.Float64frombits(bits))
		}
	}
	return numbers
}

// key is what a category is first looked up by.
func (v *vocabulary) key(text []byte) uint64 {
	if v.bits > 0 {
		return categoryBucket(text, v.bits, v.letterCase == CaseKeep)
	}
	return xxhash.Sum64(text)
}

// respelled finds a category that its key did not. The number is NaN unless the text is known to be one.
func (v *vocabulary) respelled(text []byte, number float64) uint32 {
	if v.bits == 0 && !cell.IsKey(text) {
		var place uint64
		if v.letterCase != "" {
			place = v.places.get(xxhash.Sum64String(cell.Clean(text)))
		}
		if place == 0 && v.letterCase != CaseKeep {
			place = v.places.get(hashCategory(text))
		}
		if place > 0 {
			return uint32(place)
		}
	}
	if v.anyFormat && v.codes.Len > 0 && math.IsNaN(number) {
		number = v.value(string(text))
	}
	return uint32(v.codes.get(math.Float64bits(number)) % ambiguous)
}

func (v *vocabulary) find(text []byte) uint32 {
	if place := v.places.get(v.key(text)); place > 0 {
		return uint32(place)
	}
	return v.respelled(text, math.NaN())
}
