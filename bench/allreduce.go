package bench

import (
	"runtime"

	"gonum.org/v1/gonum/floats"

	"localsgd/bench/benchfile"
	"localsgd/collective"
	"localsgd/internal/objective/loss"
	"localsgd/internal/run/rundir"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd"
	"localsgd/internal/sys/pages"
	"localsgd/kernels/rows"
)

// Allreduce times the trainer's round for models of some numbers of features, beside
// a bare Allreduce and one pass over the model. All ranks call it together.
func Allreduce(comm collective.Comm, features []int, repeats int) (*benchfile.Allreduce, error) {
	result, latency := &benchfile.Allreduce{Job: describeJob(comm, comm.Size())}, readings{}
	for range repeats {
		latency.add(&result.Latency, bareAllreduce(comm, make([]float64, 1)))
	}
	for _, d := range features {
		message, err := timeMessage(comm, d, repeats)
		if err != nil {
			return nil, err
		}
		result.Messages = append(result.Messages, *message)
	}
	return result, nil
}

func timeMessage(comm collective.Comm, features, repeats int) (*benchfile.Message, error) {
	// Models wider than this come from sparse data. The rows are few, since the step is not the subject.
	const widestDense, sparseNonzeros, rowsEach = 10_000, 75, 64
	shape := benchfile.Shape{Rows: rowsEach * comm.Size(), Features: features, Nonzeros: features}
	if features > widestDense {
		shape.Nonzeros = sparseNonzeros
	}
	data, err := Generate(comm, shape, rows.Float32, comm.Size(), 0)
	if err != nil {
		return nil, err
	}
	problem := sgd.NewDataProblem(comm, data, sgd.DataOptions{Loss: loss.New(loss.Logistic, loss.Options{}),
		L2: 1e-4, Intercept: true, Sampling: sgd.Shuffle})
	// Copying a start touches the message's pages before the first round does.
	settings := sgd.Settings{Schedule: solver.Every(1), Average: sgd.Last, Start: make([]float64, problem.Facts().Size)}
	warmUp, err := clockRun(comm, problem, settings, 1, 1)
	if err != nil {
		return nil, err
	}
	buffer := pages.Make[float64](warmUp.numbers)
	const fewestRounds, mostRounds = 4, 20_000
	settings.Steps = int64(max(fewestRounds, min(mostRounds, 2*probeSeconds/bareAllreduce(comm, buffer))))
	rounds := float64(settings.Steps)

	m, figures := &benchfile.Message{Features: features, Sparse: shape.Sparse(), Bytes: 8 * len(buffer)}, readings{}
	for range repeats {
		runtime.GC() // of the last run's vectors, and not in the middle of this one
		bare, pass := bareAllreduce(comm, buffer), perCall(comm, func() { floats.Scale(0.5, buffer) })
		result, err := trainAfresh(comm, problem, settings)
		if err != nil {
			return nil, err
		}
		round := meanOverRanks(comm, result.Seconds.Sync.Seconds()) / rounds
		figures.add(&m.Bare, bare)
		figures.add(&m.Pass, pass)
		figures.add(&m.Round, round)
		figures.add(&m.Step, meanOverRanks(comm, result.Seconds.Compute.Seconds())/rounds)
		figures.add(&m.Ratio, round/(bare+pass))
	}
	// A run of its own, since reading the clock is a visible part of a small round.
	clocked, err := clockRun(comm, problem, settings, settings.Steps, 1)
	m.Split = clocked.split
	for _, part := range []*rundir.Spread{&m.Split.Compute, &m.Split.Waiting, &m.Split.Communication, &m.Split.Averaging} {
		*part = rundir.Spread{Min: part.Min / rounds, Mean: part.Mean / rounds, Max: part.Max / rounds}
	}
	return m, err
}
