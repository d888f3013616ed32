// Package solver holds what every method of training needs: a [Session] with its clock, trace,
// monitor and checkpoints, and the [Result]. The methods are in packages newton and sgd.
package solver

import (
	"math"
	"time"

	"localsgd/collective"
)

// Session is what one rank's run needs under any method: its clock, its trace, its
// monitor, its checkpoints and its status. A method's loop embeds it.
type Session struct {
	Comm        collective.Comm
	Monitor     *Monitor
	Checkpoints *Checkpoints // nil if the run is not saved
	timer       *time.Timer  // asks for the next periodic checkpoint

	Clock  Stopwatch
	Status Status // empty while running
	// A method's checkpoint holds these: the finished rounds, each worker's steps in
	// them, the time and the trace.
	Rounds, Steps int64
	Seconds       Seconds
	Trace         []Point
	// Bytes is as in [Point]. modelled says that seconds has a modelled clock.
	Bytes    float64
	modelled bool
}

// NewSession starts the clock.
func NewSession(comm collective.Comm, monitor *Monitor, checkpoints *Checkpoints, modelled bool) Session {
	s := Session{Comm: comm, Monitor: monitor, Checkpoints: checkpoints, modelled: modelled}
	if s.Monitor == nil {
		s.Monitor = &Monitor{}
	}
	s.Clock.start = time.Now()
	return s
}

// Open shows the run to the monitor and starts the periodic checkpoints, until the
// returned function is called. It takes the steps that each of this rank's workers
// has taken, and the number at which they will stop, or 0.
func (s *Session) Open(workerSteps []int64, limit int64) (done func()) {
	for _, steps := range workerSteps {
		s.Monitor.steps.Add(steps)
	}
	s.Monitor.workers.Store(int64(len(workerSteps)))
	s.Monitor.running.Store(true)
	s.Monitor.limit.Store(limit)
	s.Monitor.rounds.Store(s.Rounds)
	if s.Checkpoints != nil && s.Checkpoints.Every > 0 {
		s.timer = time.AfterFunc(s.Checkpoints.Every, func() { s.Monitor.save.Store(true) })
	}
	return func() {
		if s.timer != nil {
			s.timer.Stop()
		}
		s.Monitor.running.Store(false)
	}
}

// CountRound notes a finished round of so many steps a worker.
func (s *Session) CountRound(steps int64) {
	s.Rounds, s.Steps = s.Rounds+1, s.Steps+steps
	s.Monitor.rounds.Store(s.Rounds)
}

// Record adds a point to the trace, at the present round and time.
func (s *Session) Record(point Point) {
	s.Clock.Charge(&s.Seconds.Evaluate)
	point.Round, point.Steps, point.Seconds = s.Rounds, s.Steps, s.Seconds.Total().Seconds()
	point.Bytes = int64(s.Bytes)
	if s.modelled {
		point.ModelledSeconds = new(s.Seconds.Modelled)
	}
	s.Trace = append(s.Trace, point)
	s.Monitor.objective.Store(math.Float64bits(point.Objective))
}

// Requests says, as 0 or 1, whether this rank has been asked to stop, and to save.
// A loop sums them over the ranks in a message that it sends anyway, for [Session.Answer].
func (s *Session) Requests() (stop, save float64) {
	return one(s.Monitor.stop.Load()), one(s.Monitor.save.Load())
}

// Answer saves a checkpoint if any rank has asked, and ends the run if one asked for that.
func (s *Session) Answer(stop, save float64, take func() Snapshot) (err error) {
	if s.Status != "" || stop+save == 0 {
		return nil
	}
	defer s.Clock.Charge(&s.Seconds.Checkpoint)
	if stop > 0 {
		s.Status = Interrupted
	}
	if s.Checkpoints != nil {
		err = s.Checkpoints.save(s.Comm, take)
		if stop == 0 {
			s.Checkpoints.tolerate(err)
			err = nil
		}
	}
	if s.timer != nil {
		s.timer.Reset(s.Checkpoints.Every)
	}
	s.Monitor.save.Store(false)
	return err
}

// Result fills in what all methods share. The model counts only if the run was
// completed, and the last point of the trace must then be its evaluation.
func (s *Session) Result(model []float64) *Result {
	result := &Result{Status: s.Status, Trace: s.Trace, Rounds: s.Rounds, Steps: s.Steps, Seconds: s.Seconds, Bytes: int64(s.Bytes)}
	if s.Status == Completed {
		result.Model, result.Final = model, s.Trace[len(s.Trace)-1].Evaluation
	}
	return result
}

func one(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

// Stopwatch charges each stretch of time to one account, with one reading of the clock.
type Stopwatch struct {
	start time.Time
	last  time.Duration
}

// Charge adds the time since the last charge to an account.
func (s *Stopwatch) Charge(account *time.Duration) {
	now := time.Since(s.start)
	*account, s.last = *account+now-s.last, now
}
