// Package random gives numbers that are a function of their keys, so that a run
// can be repeated or resumed from any point without storing a generator.
//
// Stored checkpoints depend on these exact sequences: they must never change.
package random

import "math/bits"

// Stream is a SplitMix64 generator. It is a math/rand/v2 Source.
type Stream uint64

const increment = 0x9e3779b97f4a7c15

// Keyed returns the stream that belongs to a list of keys, such as a seed, a
// worker and an epoch.
func Keyed(keys ...uint64) Stream {
	var s Stream
	for _, key := range keys {
		s ^= Stream(key)
		s = Stream(s.Uint64())
	}
	return s
}

// Skip moves on by n draws.
func (s *Stream) Skip(n uint64) { *s += Stream(n * increment) }

// Uint64 draws 64 bits.
func (s *Stream) Uint64() uint64 {
	*s += increment
	z := uint64(*s)
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// Below draws a number in [0, n), using one draw.
func (s *Stream) Below(n uint64) uint64 {
	high, _ := bits.Mul64(s.Uint64(), n)
	return high
}
