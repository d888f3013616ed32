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
	bits int
	// places is by bucket, or by the hash of a category's spelling and of its key. Two
	// categories share all 64 bits in fewer than one column of a billion.
	places keyTable
	// codes is by the bits of the number that a category spells.
	codes keyTable
}

func newVocabulary(c *Column) *vocabulary {
	v := &vocabulary{bits: c.HashBits}
	v.places.reserve(len(c.Categories) + len(c.Buckets))
	for place, bucket := range c.Buckets {
		v.places.addOnce(uint64(bucket), uint64(place+1))
	}
	for place, name := range c.Categories {
		v.places.addOnce(xxhash.Sum64String(name), uint64(place+1))
		if key := cell.Key(name); key != name {
			v.places.addOnce(xxhash.Sum64String(key), uint64(place+1))
		}
		if c.Codes {
			v.addCode(name, place)
		}
	}
	return v
}

// ambiguous marks a number that two categories spell, such as 01 and 001.
const ambiguous = 1 << 32

// exactCode is the bound below which different whole numbers are different floats.
const exactCode = 1 << 53

func (v *vocabulary) addCode(name string, place int) {
	number, err := strconv.ParseFloat(name, 64)
	if err == nil && math.Abs(number) < exactCode && !v.codes.add(math.Float64bits(number), uint64(place+1)) {
		v.codes.slot(math.Float64bits(number)).Value = ambiguous
	}
}

// CodeFinder returns what gives the number that a text spells, if that number finds one of the column's categories.
func (c *Column) CodeFinder() func(text string) (number float64, found bool) {
	v := newVocabulary(c)
	return func(text string) (float64, bool) {
		number, err := strconv.ParseFloat(text, 64)
		return number, err == nil && v.codes.get(math.Float64bits(number))%ambiguous > 0
	}
}

// key is what a category is first looked up by.
func (v *vocabulary) key(text []byte) uint64 {
	if v.bits > 0 {
		return categoryBucket(text, v.bits)
	}
	return xxhash.Sum64(text)
}

// respelled finds a category that its key did not. The number is NaN unless the text is one.
func (v *vocabulary) respelled(text []byte, number float64) uint32 {
	if v.bits == 0 && !cell.IsKey(text) {
		if place := v.places.get(hashCategory(text)); place > 0 {
			return uint32(place)
		}
	}
	return uint32(v.codes.get(math.Float64bits(number)) % ambiguous)
}

func (v *vocabulary) find(text []byte) uint32 {
	if place := v.places.get(v.key(text)); place > 0 {
		return uint32(place)
	}
	return v.respelled(text, math.NaN())
}
