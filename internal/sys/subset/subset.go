// Package subset numbers some of a model's features, in ascending order.
package subset

import (
	"math/bits"
	"sync/atomic"
)

// Set takes a bit and a half for each feature that it could hold, and the pages
// of it that hold none are never written.
type Set struct {
	words []uint64
	// before counts the members in the words before each one. It is kept only for words that have any.
	before []uint32
	size   int
}

// New makes an empty set for the features below end. [Set.Number] must follow the last [Set.Add].
func New(end int) *Set { return &Set{words: make([]uint64, end/64+1)} }

// Of makes a numbered set of the features in some lists, which may repeat.
func Of(lists ...[]uint32) *Set {
	last := uint32(0)
	for _, list := range lists {
		for _, feature := range list {
			last = max(last, feature)
		}
	}
	s := New(int(last) + 1)
	for _, list := range lists {
		s.Add(list...)
	}
	s.Number()
	return s
}

// Add makes features members.
func (s *Set) Add(features ...uint32) {
	for _, feature := range features {
		s.words[feature/64] |= 1 << (feature % 64)
	}
}

// AddTogether is [Set.Add] for threads that add at once.
func (s *Set) AddTogether(features []uint32) {
	for _, feature := range features {
		if word, bit := &s.words[feature/64], uint64(1)<<(feature%64); atomic.LoadUint64(word)&bit == 0 {
			atomic.OrUint64(word, bit)
		}
	}
}

// Number gives each member its place.
func (s *Set) Number() {
	s.before, s.size = make([]uint32, len(s.words)), 0
	for i, word := range s.words {
		if word != 0 {
			s.before[i] = uint32(s.size)
			s.size += bits.OnesCount64(word)
		}
	}
}

// Len counts the members.
func (s *Set) Len() int { return s.size }

// Has reports whether a feature is a member.
func (s *Set) Has(feature uint32) bool {
	return int(feature/64) < len(s.words) && s.words[feature/64]&(1<<(feature%64)) != 0
}

// Place counts the members below a member.
func (s *Set) Place(member uint32) int {
	return int(s.before[member/64]) + bits.OnesCount64(s.words[member/64]&(1<<(member%64)-1))
}

// Members lists them in ascending order.
func (s *Set) Members() []uint32 {
	members := make([]uint32, 0, s.size)
	for i, word := range s.words {
		for ; word != 0; word &= word - 1 {
			members = append(members, uint32(64*i+bits.TrailingZeros64(word)))
		}
	}
	return members
}
