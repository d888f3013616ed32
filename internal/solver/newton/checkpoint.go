package newton

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"localsgd/internal/objective"
	"localsgd/internal/solver"
	"localsgd/internal/solver/newton/direction"
	"localsgd/internal/solver/newton/spread"
	"localsgd/internal/sys/pages"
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
	// KeptCurvatures says that each worker's state ends with them.
	KeptCurvatures bool `json:"kept_curvatures,omitempty"`
	// Kinked is set under a loss with a kink. Each worker's scores are then followed by its multipliers.
	Kinked *savedKinked `json:"kinked,omitempty"`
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

// vectors are what the ways keep in a checkpoint, by name. They are the same on all ranks.
type vectors map[string]*[]float64

func moveName(k int) string { return fmt.Sprintf("move-%d", k) }

// Format 2 held a lasso's Hessian under another name, and otherwise a factor, which is skipped and formed again.
const formerHessian = "lasso-hessian"

func (s *Solver) namedVectors() vectors {
	named := vectors{}
	for _, way := range s.ways {
		_, own := way.State()
		maps.Copy(named, own)
	}
	return named
}

// vectorSize is that of a Hessian.
func (s *Solver) vectorSize(name string) int {
	size := s.Scores.Unknowns()
	if name == direction.CommonHessianName {
		size = (s.Layout.Numbering.Common + 1) * s.Outputs
	}
	return size * size
}

// parts are this rank's of the vectors that a checkpoint holds as models without intercepts: "weights", and
// each "move-K" as float32s.
type parts struct {
	features spread.Owned
	weights  []float64
	moves    [][]float32
}

func (p *parts) byName(outputs int) map[string]solver.Part {
	f := p.features
	named := map[string]solver.Part{"weights": solver.NewPart(f.Whole, outputs, f.Features, p.weights)}
	for k, move := range p.moves {
		named[moveName(k)] = solver.NewPart(f.Whole, outputs, f.Features, move)
	}
	return named
}

func (s *Solver) partsToSave() *parts {
	s.Layout.Agree(s.Weights)
	p := &parts{features: s.Layout.Owned()}
	p.weights = spread.Export(p.features, s.Weights)
	for _, move := range s.moves {
		p.moves = append(p.moves, spread.Export(p.features, move.Weights))
	}
	return p
}

func (s *Solver) partsToRestore(saved *savedSolver) *parts {
	p := &parts{features: s.Layout.Needed()}
	p.weights = make([]float64, len(p.features.Features)*s.Outputs)
	for range min(len(saved.MoveErrors), s.form.mostMoves()) {
		p.moves = append(p.moves, make([]float32, len(p.weights)))
	}
	return p
}

func singles(numbers []float64) []float32 { return pages.View[float32](pages.Bytes(numbers)) }

// save returns the state of a solver that is between two rounds.
func (s *Solver) save() (*savedSolver, vectors) {
	saved := &savedSolver{
		Intercepts: s.Intercepts, InterceptCurvatures: s.interceptCurvatures, Drifted: s.drifted, Cold: s.Cold,
		LastDecrease: s.lastDecrease, Passes: s.Passes, KeptCurvatures: s.KeptCurvatures != nil,
	}
	if s.kinked != nil {
		saved.Kinked = &savedKinked{s.Scores.Smoothing, s.kinked.leastSlack}
	}
	history := []any{savedHistory{s.Round, s.lows.firstObjective, s.lows.objective, s.lows.gradNorm, s.lows.round}}
	for _, way := range s.ways {
		if numbers, _ := way.State(); numbers != nil {
			history = append(history, numbers)
		}
	}
	saved.History = joinObjects(history)

	for _, move := range s.moves {
		saved.MoveErrors = append(saved.MoveErrors, move.noise)
	}
	return saved, s.namedVectors()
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
		named[formerHessian] = hessian
	}
	return named
}

// restore continues from a saved state, once the workers have been read.
func (s *Solver) restore(saved *savedSolver, read *parts) error {
	var history savedHistory
	err := json.Unmarshal(saved.History, &history)
	for _, way := range s.ways {
		if numbers, _ := way.State(); numbers != nil && err == nil {
			err = json.Unmarshal(saved.History, numbers)
		}
	}
	outputs := s.Scores.Outputs
	whole := len(saved.Intercepts) == outputs && len(saved.InterceptCurvatures) == outputs && len(saved.MoveErrors) == len(s.moves)
	if err != nil || !whole || (saved.Kinked == nil) != (s.kinked == nil) {
		return errors.Join(errors.New("its state does not match its vectors"), err)
	}
	s.Intercepts, s.interceptCurvatures, s.drifted, s.Cold = saved.Intercepts, saved.InterceptCurvatures, saved.Drifted, saved.Cold
	s.lastDecrease, s.Passes, s.Round = saved.LastDecrease, saved.Passes, history.Rounds
	s.lows = lows{history.FirstObjective, history.LowestObjective, history.LowestGradNorm, history.Improved}

	if s.kinked != nil {
		s.Scores.Smoothing, s.kinked.leastSlack = saved.Kinked.Smoothing, saved.Kinked.LeastSlack
	}

	spread.Import(read.features, s.Weights, read.weights)
	for k, move := range s.moves {
		spread.Import(read.features, move.Weights, read.moves[k])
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
	singles := count * len(s.moves)
	if w.saved.KeptCurvatures {
		if s.KeptCurvatures == nil {
			s.KeepCurvatures()
		}
		singles += len(s.KeptCurvatures[w.shard])
	}
	if s.kinked != nil {
		count *= 2
	}
	state := make([]float64, count+(singles+1)/2)
	w.each(state, func(stored, score *float64) { *stored = *score }, func(stored, score *float32) { *stored = *score })
	return state
}

func (w workerScores) Restore(state []float64) {
	w.each(state, func(stored, score *float64) { *score = *stored }, func(stored, score *float32) { *score = *stored })
}

func (w workerScores) each(state []float64, kept func(stored, score *float64), moved func(stored, score *float32)) {
	scores := w.solver.Scores
	next := func(score *float64) {
		kept(&state[0], score)
		state = state[1:]
	}
	objective.EachScore(scores, w.shard, scores.Kept(), next)
	if scores.Multipliers != nil {
		objective.EachScore(scores, w.shard, scores.Multipliers, next)
	}
	rest := singles(state)
	for _, move := range w.solver.moves {
		objective.EachScore(scores, w.shard, move.Scores, func(score *float32) {
			moved(&rest[0], score)
			rest = rest[1:]
		})
	}
	for i := 0; w.saved.KeptCurvatures && i < scores.Shards[w.shard].Len(); i++ {
		moved(&rest[i], &w.solver.KeptCurvatures[w.shard][i])
	}
}
