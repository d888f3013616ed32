package schema

import (
	"iter"
	"math/bits"

	"github.com/cespare/xxhash/v2"
)

// spellings counts the different texts of a column, in bounded memory.
//
// Up to MaxCategories it keeps them all. Past that it counts every cell in a bucket, and
// keeps only a sample of the texts, with their exact counts: those whose hash starts with
// Level zero bits. What it ends with does not depend on the order of the cells.
type spellings struct {
	// Counts has, by the hash of a text, its count above two bits.
	Counts keyTable
	// Text holds the texts one after another, and Ends where each ends.
	Text  []byte
	Ends  []int
	Level int
	// Buckets is by the low Bits of a category's hash.
	Buckets keyTable
	Bits    int
	// KeepsCase says that the buckets tell letter cases apart.
	KeepsCase bool
}

const (
	// wordBit marks a text that is known to be no number or date, which is slow to find out.
	wordBit = 1 << iota
	// repeatedBit marks a text that is in several rows, which a count by weight does not show.
	repeatedBit
	flagBits = iota
	flags    = 1<<flagBits - 1
)

// levelStep thins the sample to a sixteenth, which still leaves thousands of texts.
const levelStep = 4

func (s *spellings) sampled() bool { return s.Level > 0 }

func (s *spellings) samples(hash uint64) bool { return bits.LeadingZeros64(hash) >= s.Level }

// addKnownWord counts a cell if it is a word that has been seen before. It is the common case.
func (s *spellings) addKnownWord(hash uint64, n Tally) bool {
	if s.Level > 0 || s.Counts.Len == 0 {
		return false
	}
	slot := s.Counts.slot(hash)
	if slot.Value&wordBit == 0 {
		return false
	}
	slot.Value = (slot.Value + uint64(n.Count)<<flagBits) | repeatedBit
	return true
}

// expect prepares for a cell with this hash, which is most often that of its category too.
func (s *spellings) expect(hash uint64) {
	if s.sampled() {
		s.Buckets.expect(bucket(hash, s.Bits))
	} else {
		s.Counts.expect(hash)
	}
}

// add counts a cell, whose text has this hash.
func (s *spellings) add(text []byte, hash uint64, isWord bool, n Tally) {
	if s.sampled() {
		s.Buckets.add(categoryBucket(text, s.Bits, s.KeepsCase), uint64(n.Count))
	}
	value := uint64(n.Count) << flagBits
	if n.Rows > 1 {
		value |= repeatedBit
	}
	if isWord {
		value |= wordBit
	}
	s.keep(text, hash, value)
	s.bound()
}

// keep counts a text that belongs to the sample.
func (s *spellings) keep(text []byte, hash, value uint64) {
	if !s.samples(hash) {
		return
	}
	if s.Counts.add(hash, value&^flags) {
		s.Text = append(s.Text, text...)
		s.Ends = append(s.Ends, len(s.Text))
	} else {
		value |= repeatedBit
	}
	s.Counts.slot(hash).Value |= value & flags
}

func (s *spellings) bound() {
	for s.Counts.Len > MaxCategories {
		s.thin(s.Level + levelStep)
	}
}

// thin raises the level of the sample.
func (s *spellings) thin(level int) {
	if level <= s.Level {
		return
	}
	old := *s
	*s = spellings{Level: level, Buckets: old.buckets(), Bits: old.Bits, KeepsCase: old.KeepsCase}
	s.keepAll(&old)
}

func (s *spellings) keepAll(other *spellings) {
	start := 0
	for _, end := range other.Ends {
		text := other.Text[start:end]
		if hash := xxhash.Sum64(text); s.samples(hash) {
			s.keep(text, hash, other.Counts.get(hash))
		}
		start = end
	}
}

// buckets counts all the cells by bucket.
func (s *spellings) buckets() keyTable {
	if s.sampled() {
		return s.Buckets
	}
	var buckets keyTable
	buckets.reserve(s.Counts.Len)
	for text, count := range s.all() {
		buckets.add(categoryBucket(text, s.Bits, s.KeepsCase), uint64(count))
	}
	return buckets
}

func (s *spellings) merge(other *spellings) {
	s.thin(other.Level)
	if s.sampled() {
		s.Buckets.merge(new(other.buckets()))
	}
	s.keepAll(other)
	s.bound()
}

// all yields the kept texts and their counts, in no fixed order.
func (s *spellings) all() iter.Seq2[[]byte, int64] {
	return func(yield func([]byte, int64) bool) {
		start := 0
		for i, end := range s.Ends {
			if i+ahead < len(s.Ends) {
				s.Counts.expect(xxhash.Sum64(s.Text[s.Ends[i+ahead-1]:s.Ends[i+ahead]]))
			}
			text := s.Text[start:end]
			if !yield(text, int64(s.Counts.get(xxhash.Sum64(text))>>flagBits)) {
				return
			}
			start = end
		}
	}
}

// singles is the number of texts that are in one row: an estimate, if they are sampled.
func (s *spellings) singles() (n int64) {
	for _, value := range s.Counts.all() {
		if value&repeatedBit == 0 {
			n++
		}
	}
	return n << s.Level
}
