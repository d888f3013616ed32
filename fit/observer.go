package fit

import (
	"sync"
	"time"

	"localsgd/internal/run"
)

// An Observer follows a run on the rank that it was given to. Its methods may be called
// from any goroutine, but never two at once, nor after [Train] has returned.
type Observer interface {
	// Note tells of a choice that was made, or of something found in the data.
	Note(text string)
	// Progress is called several times a second during the rounds, and once after them.
	Progress(at Progress)
}

// Progress is how far a run has come.
type Progress struct {
	// Steps are each worker's, of TotalSteps; that is 0 if the run's length is not known.
	Rounds, Steps, TotalSteps int64
	// Objective is the latest that was measured, or 0.
	Objective float64
	// GapBound is the latest proven bound on the objective over the optimum, less 1, or 0.
	GapBound float64
	// Done is the share of the run that is over, by its steps or by its bound. It is 0 if neither tells.
	Done float64
	// Elapsed is the time since the rounds began or were resumed.
	Elapsed time.Duration
}

// observe connects an observer to a job. It samples the run from another goroutine, so
// that a round of one step pays nothing for being watched.
func observe(job *run.Job, observer Observer) {
	var turn sync.Mutex
	job.Note = func(text string) {
		turn.Lock()
		defer turn.Unlock()
		observer.Note(text)
	}
	job.Warn = job.Note
	job.Watch = func() (stop func()) {
		began, done := time.Now(), make(chan struct{})
		report := func() {
			turn.Lock()
			defer turn.Unlock()
			at := job.Monitor.Read()
			if at.Limit > 0 {
				at.Done = float64(at.Steps) / float64(at.Limit)
			}
			observer.Progress(Progress{
				Rounds: at.Rounds, Steps: at.Steps, TotalSteps: at.Limit,
				Objective: at.Objective, GapBound: at.GapBound, Done: at.Done, Elapsed: time.Since(began),
			})
		}
		var sampler sync.WaitGroup
		sampler.Go(func() {
			for ticks := time.Tick(200 * time.Millisecond); ; {
				select {
				case <-ticks:
					report()
				case <-done:
					return
				}
			}
		})
		return func() {
			close(done)
			sampler.Wait()
			report()
		}
	}
	if supervisor, ok := observer.(run.Supervisor); ok {
		supervisor.Supervise(job)
	}
}
