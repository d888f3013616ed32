package sgd

import (
	"math"
	"time"

	"localsgd/collective"
)

// session is what one rank's run needs under any method: its clock, its trace, its
// monitor, its checkpoints and its status. A method's loop embeds it.
type session struct {
	comm        collective.Comm
	monitor     *Monitor
	checkpoints *Checkpoints // nil if the run is not saved
	timer       *time.Timer  // asks for the next periodic checkpoint

	clock  stopwatch
	status Status // empty while running
	// A method's checkpoint holds these: the finished rounds, each worker's steps in
	// them, the time and the trace.
	rounds, steps int64
	seconds       Seconds
	trace         []Point
	// bytes is as in [Point]. modelled says that seconds has a modelled clock.
	bytes    float64
	modelled bool
}

// newSession starts the clock.
func newSession(comm collective.Comm, settings Settings) session {
	s := session{comm: comm, monitor: settings.Monitor, checkpoints: settings.Checkpoints, modelled: settings.Modelled()}
	if s.monitor == nil {
		s.monitor = &Monitor{}
	}
	s.clock.start = time.Now()
	return s
}

// open shows the run to the monitor and starts the periodic checkpoints, until the
// returned function is called. It takes the steps that each of this rank's workers
// has taken, and the number at which they will stop, or 0.
func (s *session) open(workerSteps []int64, limit int64) (done func()) {
	for _, steps := range workerSteps {
		s.monitor.steps.Add(steps)
	}
	s.monitor.workers.Store(int64(len(workerSteps)))
	s.monitor.running.Store(true)
	s.monitor.limit.Store(limit)
	s.monitor.rounds.Store(s.rounds)
	if s.checkpoints != nil && s.checkpoints.Every > 0 {
		s.timer = time.AfterFunc(s.checkpoints.Every, func() { s.monitor.save.Store(true) })
	}
	return func() {
		if s.timer != nil {
			s.timer.Stop()
		}
		s.monitor.running.Store(false)
	}
}

// countRound notes a finished round of so many steps a worker.
func (s *session) countRound(steps int64) {
	s.rounds, s.steps = s.rounds+1, s.steps+steps
	s.monitor.rounds.Store(s.rounds)
}

// record adds a point to the trace, at the present round and time.
func (s *session) record(point Point) {
	s.clock.charge(&s.seconds.Evaluate)
	point.Round, point.Steps, point.Seconds = s.rounds, s.steps, s.seconds.Total().Seconds()
	point.Bytes = int64(s.bytes)
	if s.modelled {
		point.ModelledSeconds = new(s.seconds.Modelled)
	}
	s.trace = append(s.trace, point)
	s.monitor.objective.Store(math.Float64bits(point.Objective))
}

// requests says, as 0 or 1, whether this rank has been asked to stop, and to save.
// A loop sums them over the ranks in a message that it sends anyway, for [session.answer].
func (s *session) requests() (stop, save float64) {
	return one(s.monitor.stop.Load()), one(s.monitor.save.Load())
}

// answer saves a checkpoint if any rank has asked, and ends the run if one asked for that.
func (s *session) answer(stop, save float64, take func() snapshot) (err error) {
	if s.status != "" || stop+save == 0 {
		return nil
	}
	defer s.clock.charge(&s.seconds.Checkpoint)
	if stop > 0 {
		s.status = Interrupted
	}
	if s.checkpoints != nil {
		err = s.checkpoints.save(s.comm, take)
		if stop == 0 {
			s.checkpoints.tolerate(err)
			err = nil
		}
	}
	if s.timer != nil {
		s.timer.Reset(s.checkpoints.Every)
	}
	s.monitor.save.Store(false)
	return err
}

// result fills in what all methods share. The model counts only if the run was
// completed, and the last point of the trace must then be its evaluation.
func (s *session) result(model []float64) *Result {
	result := &Result{Status: s.status, Trace: s.trace, Rounds: s.rounds, Steps: s.steps, Seconds: s.seconds, Bytes: int64(s.bytes)}
	if s.status == Completed {
		result.Model, result.Final = model, s.trace[len(s.trace)-1].Evaluation
	}
	return result
}

func one(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

// stopwatch charges each stretch of time to one account, with one reading of the clock.
type stopwatch struct {
	start time.Time
	last  time.Duration
}

func (s *stopwatch) charge(account *time.Duration) {
	now := time.Since(s.start)
	*account, s.last = *account+now-s.last, now
}
