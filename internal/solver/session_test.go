package solver

import (
	"path/filepath"
	"slices"
	"testing"

	"localsgd/collective"
)

func TestAnotherMethodKeepsItsOwnState(t *testing.T) {
	type state struct{ Step float64 }
	checkpoints := &Checkpoints{Path: filepath.Join(t.TempDir(), "state.zip"), Resume: true}
	of := func(method string, s *state, model, moves *[]float64) Snapshot {
		return Snapshot{Method: method, State: s, Vectors: map[string]*[]float64{"model": model, "moves": moves},
			VectorSize: func(string) int { return 2 }}
	}
	s := NewSession(collective.Solo(), nil, checkpoints, false)
	s.Monitor.Stop()
	stop, save := s.Requests()
	err := s.Answer(stop, save, func() Snapshot { return of("other", &state{0.25}, &[]float64{1, 2}, &[]float64{3, 4, 5}) })
	if err != nil || s.Status != Interrupted {
		t.Fatal(s.Status, err)
	}

	var got state
	var model []float64
	moves := make([]float64, 3)
	found, err := checkpoints.Load(s.Comm, of("other", &got, &model, &moves))
	if !found || err != nil || got.Step != 0.25 || !slices.Equal(slices.Concat(model, moves), []float64{1, 2, 3, 4, 5}) {
		t.Errorf("found %v, with %v, %v and %v: %v", found, got, model, moves, err)
	}
	if _, err := checkpoints.Load(s.Comm, of("newton", &got, &model, &moves)); err == nil {
		t.Error("one method resumed from another's checkpoint")
	}
}
