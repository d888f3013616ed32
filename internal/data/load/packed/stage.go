// Package packed holds the rows that a rank has parsed, until they are dealt to their workers.
// Packages scale and partition read them here.
package packed

import (
	"localsgd/collective"
	"localsgd/internal/sys/cluster"
)

// Stage is one rank's part of the parsed rows.
type Stage struct {
	Comm    collective.Comm
	Threads int
	// Pieces are in the order of the files.
	Pieces []*Piece
	// Bits is the precision of the values, to which narrow rows are widened.
	Bits int
	// Bytes is the memory that they take.
	Bytes int64
	// Total counts the rows of all ranks, and HeldOut those among them that are not trained on.
	Total, HeldOut int64
}

// TrainingRows counts those of all ranks.
func (s *Stage) TrainingRows() int64 { return s.Total - s.HeldOut }

// Each visits this rank's rows, with their numbers among all rows.
func (s *Stage) Each(visit func(row int64, r Row)) {
	for _, p := range s.Pieces {
		p.Each(visit)
	}
}

// EachTraining visits this rank's training rows, with their numbers among all training rows.
func (s *Stage) EachTraining(visit func(number int64, r Row)) {
	for _, p := range s.Pieces {
		p.EachTraining(visit)
	}
}

// ForEach calls work(0) to work(n-1) on the rank's threads.
func (s *Stage) ForEach(n int, work func(i int)) { cluster.ForEach(n, s.Threads, work) }

// Release frees the rows.
func (s *Stage) Release() {
	for _, p := range s.Pieces {
		p.Release()
	}
}
