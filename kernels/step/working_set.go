package step

import (
	"math/bits"

	"localsgd/kernels/matrix"
)

// WorkingSet is a quadratic plus a penalty that has a kink for each weight, on the few features that may move.
// The others stay on their kinks. Its steppers share it.
type WorkingSet struct {
	m *matrix.Matrix
	// words has a bit for each feature, and counts the members before each word.
	words    []word
	features []uint32
	// start holds each member's numbers before any step; see [ProximalStepper].
	start []float32
	// InterceptStep is the step size of the intercepts, and L2 the penalty on the squares.
	InterceptStep, L2 float64
}

type word struct{ members, before uint64 }

// place is that of a feature among the members, if its bit is set.
func (w *word) place(bit uint32) uint32 {
	return uint32(w.before) + uint32(bits.OnesCount64(w.members&(1<<bit-1)))
}

// A member has its step size, the time of its last visit and the inverse of the worker's part of it, and then for each output these.
const (
	memberStep, memberTime, memberFactor, memberHead = 0, 1, 2, 3

	changeAt, risingAt, fallingAt, zeroAt, outputSize = 0, 1, 2, 3, 4
)

// NewWorkingSet takes the weights w and the gradient of the smooth part there. A feature is a
// member unless its weights rest on their kinks, with a gradient that the slopes there hold.
func NewWorkingSet(m *matrix.Matrix, w, gradient []float64, kinkOf func(i int, w float64) (at, below, above float64)) *WorkingSet {
	s := &WorkingSet{m: m, words: make([]word, m.Features/64+1)}
	for feature := range m.Features {
		word := &s.words[feature/64]
		if feature%64 == 0 {
			word.before = uint64(len(s.features))
		}
		member := false
		for output := range m.Outputs {
			at := m.Index(feature, output)
			kink, below, above := kinkOf(at, w[at])
			member = member || w[at] != kink || gradient[at]+below > 0 || gradient[at]+above < 0
		}
		if !member {
			continue
		}
		word.members |= 1 << (feature % 64)
		s.features, s.start = append(s.features, uint32(feature)), append(s.start, 0, 0, 1)
		for output := range m.Outputs {
			at := m.Index(feature, output)
			kink, below, above := kinkOf(at, w[at])
			s.start = append(s.start, 0, float32(gradient[at]+above), float32(gradient[at]+below), float32(kink-w[at]))
		}
	}
	return s
}

// Restrict makes this set the part of another that one worker has; see [Shares].
func (s *WorkingSet) Restrict(all *WorkingSet, shares *Shares) {
	if s.m == nil {
		s.m, s.words = all.m, make([]word, len(all.words))
	}
	for _, feature := range s.features {
		s.words[feature/64] = word{}
	}
	s.features, s.start = s.features[:0], s.start[:0]
	stride := all.stride()
	for i, feature := range shares.Features {
		from, to, bit := &all.words[feature/64], &s.words[feature/64], feature%64
		if from.members>>bit&1 == 0 {
			continue
		}
		if to.members == 0 {
			to.before = uint64(len(s.features))
		}
		to.members |= 1 << bit
		s.features, s.start = append(s.features, feature), append(s.start, all.start[int(from.place(bit))*stride:][:stride]...)
		s.start[len(s.start)-stride+memberFactor] = 1 / shares.Parts[i]
	}
}

// Features lists the members.
func (s *WorkingSet) Features() []uint32 { return s.features }

func (s *WorkingSet) stride() int { return memberHead + outputSize*s.m.Outputs }

// SetStep gives a member, by its place in the list, a step size of its own.
func (s *WorkingSet) SetStep(member int, step float64) {
	s.start[member*s.stride()+memberStep] = float32(step)
}
