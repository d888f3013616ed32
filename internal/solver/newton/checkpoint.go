package newton

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"localsgd/internal/objective"
	"localsgd/internal/solver/newton/direction"
	"localsgd/internal/solver/newton/spread"
	"localsgd/internal/solver/newton/tuning"
	"localsgd/internal/sys/pages"
	"localsgd/kernels/matrix"
)

// savedSolver is a solver's part of a checkpoint's JSON. It is a stored format: its keys keep their meaning.
type savedSolver struct {
	Intercepts          []float64 `json:"intercepts"`
	InterceptCurvatures []float64 `json:"intercept_curvatures"`
	MoveErrors          []float64 `json:"move_errors"`
	Drifted             bool      `json:"drifted"`
	Cold                bool      `json:"cold"`
	LastDecrease        float64   `json:"fall"`
	Passes              float64   `json:"passes"`
	// History has the keys of savedHistory, and those of each way of finding a direction.
	History json.RawMessage `json:"history"`
}

type savedHistory struct {
	Rounds          int64   `json:"rounds"`
	FirstObjective  float64 `json:"first_objective"`
	LowestObjective float64 `json:"lowest_objective"`
	LowestGradNorm  float64 `json:"lowest_slope"`
	Improved        int64   `json:"improved"`
}

// vectors are what a checkpoint holds beside the JSON and the workers, by name. They are the same on
// all ranks. "weights" is a model without intercepts, and each "move-K" is another, as float32s.
type vectors map[string]*[]float64

func moveName(k int) string { return fmt.Sprintf("move-%d", k) }

// Format 2 held a lasso's Hessian under another name, and otherwise a factor, which is formed again.
const formerHessian, formerFactor = "lasso-hessian", "hessian"

// namedVectors are all that a checkpoint may hold. Only those of the ways are filled in.
func (s *Solver) namedVectors() vectors {
	named := vectors{"weights": new([]float64)}
	for k := range tuning.MostMoves {
		named[moveName(k)] = new([]float64)
	}
	for _, way := range s.ways {
		_, own := way.State()
		maps.Copy(named, own)
	}
	return named
}

func (s *Solver) vectorSize(name string) int {
	switch size := s.Scores.Unknowns(); name {
	case "weights":
		return s.Engine.Penalised
	case direction.HessianName, formerHessian:
		return size * size
	case formerFactor:
		return size * (size + 1)
	}
	return (s.Engine.Penalised + 1) / 2
}

func singles(numbers []float64) []float32 { return pages.View[float32](pages.Bytes(numbers)) }

// save returns the state of a solver that is between two rounds.
func (s *Solver) save() (*savedSolver, vectors) {
	saved := &savedSolver{
		Intercepts: s.Intercepts, InterceptCurvatures: s.interceptCurvatures, Drifted: s.drifted, Cold: s.Cold,
		LastDecrease: s.lastDecrease, Passes: s.Passes,
	}
	history := []any{savedHistory{s.Round, s.lows.firstObjective, s.lows.objective, s.lows.gradNorm, s.lows.round}}
	for _, way := range s.ways {
		if numbers, _ := way.State(); numbers != nil {
			history = append(history, numbers)
		}
	}
	saved.History = joinObjects(history)

	named := s.namedVectors()
	room := func(name string) []float64 {
		*named[name] = make([]float64, s.vectorSize(name))
		return *named[name]
	}
	matrix.ToModel(s.Scores.Matrix, room("weights"), s.wholeWeights())
	for k, move := range s.moves {
		saved.MoveErrors = append(saved.MoveErrors, move.noise)
		copy(spread.Own(s.Layout, s.Gradient), move.weights)
		spread.Gather(s.Layout, s.Gradient)
		matrix.ToModel(s.Scores.Matrix, singles(room(moveName(k))), s.Gradient)
	}
	return saved, named
}

// joinObjects makes one JSON object of some structures, whose numbers are finite.
func joinObjects(structures []any) json.RawMessage {
	keys := map[string]json.RawMessage{}
	for _, structure := range structures {
		text, err := json.Marshal(structure)
		if err := errors.Join(err, json.Unmarshal(text, &keys)); err != nil {
			panic(err)
		}
	}
	text, _ := json.Marshal(keys) //nolint:errchkjson // its parts have just been parsed
	return text
}

// toRestore names the vectors of any format, to be filled in.
func (s *Solver) toRestore() vectors {
	named := s.namedVectors()
	if hessian := named[direction.HessianName]; hessian != nil {
		named[formerHessian], named[formerFactor] = hessian, new([]float64)
	}
	return named
}

// restore continues from a saved state, once the workers have been read.
func (s *Solver) restore(saved *savedSolver, named vectors) error {
	var history savedHistory
	err := json.Unmarshal(saved.History, &history)
	for _, way := range s.ways {
		if numbers, _ := way.State(); numbers != nil && err == nil {
			err = json.Unmarshal(saved.History, numbers)
		}
	}
	outputs := s.Scores.Outputs
	whole := len(saved.Intercepts) == outputs && len(saved.InterceptCurvatures) == outputs && len(saved.MoveErrors) == len(s.moves)
	for k := range s.moves {
		whole = whole && *named[moveName(k)] != nil
	}
	if err != nil || !whole || *named["weights"] == nil {
		return errors.Join(errors.New("its state does not match its vectors"), err)
	}
	s.Intercepts, s.interceptCurvatures, s.drifted, s.Cold = saved.Intercepts, saved.InterceptCurvatures, saved.Drifted, saved.Cold
	s.lastDecrease, s.Passes, s.Round = saved.LastDecrease, saved.Passes, history.Rounds
	s.lows = lows{history.FirstObjective, history.LowestObjective, history.LowestGradNorm, history.Improved}

	weights := s.Scores.Scratch()
	matrix.FromModel(s.Scores.Matrix, weights, *named["weights"])
	copy(s.Weights, spread.Own(s.Layout, weights))
	for k, move := range s.moves {
		matrix.FromModel(s.Scores.Matrix, s.Gradient, singles(*named[moveName(k)]))
		copy(move.weights, spread.Own(s.Layout, s.Gradient))
		move.noise = saved.MoveErrors[k]
	}
	return nil
}

// workerScores is one worker's part of a checkpoint: its rows' scores, and then those of each move
// as float32s. They are sums of many moves, so no pass would give their bits again.
type workerScores struct {
	solver *Solver
	saved  *savedSolver
	shard  int
}

func (w workerScores) State() []float64 {
	s := w.solver
	for len(s.moves) < min(len(w.saved.MoveErrors), s.form.mostMoves()) { // for a state that is being restored
		s.moves = append(s.moves, s.newMove())
	}
	count := s.Scores.Shards[w.shard].Len() * s.Scores.Outputs
	state := make([]float64, count+(count*len(s.moves)+1)/2)
	w.each(state, func(stored, score *float64) { *stored = *score }, func(stored, score *float32) { *stored = *score })
	return state
}

func (w workerScores) Restore(state []float64) {
	w.each(state, func(stored, score *float64) { *score = *stored }, func(stored, score *float32) { *score = *stored })
}

func (w workerScores) each(state []float64, kept func(stored, score *float64), moved func(stored, score *float32)) {
	scores := w.solver.Scores
	objective.EachScore(scores, w.shard, scores.Kept(), func(score *float64) {
		kept(&state[0], score)
		state = state[1:]
	})
	rest := singles(state)
	for _, move := range w.solver.moves {
		objective.EachScore(scores, w.shard, move.scores, func(score *float32) {
			moved(&rest[0], score)
			rest = rest[1:]
		})
	}
}
