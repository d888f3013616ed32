package cli

import (
	"fmt"
	"slices"

	"localsgd/bench"
	"localsgd/bench/benchfile"
	"localsgd/collective"
	"localsgd/internal/run"
	"localsgd/internal/run/settings"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
)

// proofPart is the hidden flag of a part that measures Newton rounds.
const proofPart = "proof-part"

// proofWorkers are the planned ones, and then more, which are emulated to count their rounds.
func (s *scaling) proofWorkers() []int {
	const mostEmulated = 4096
	factors := []int{4, 16, 64}
	if s.Weak && s.generated { // every worker brings its own rows
		factors = factors[:1]
	}
	counts := slices.Clone(s.Planned)
	for _, factor := range factors {
		workers := factor * s.Planned[len(s.Planned)-1]
		// One rank has no link to project from.
		if workers <= mostEmulated && (s.Link() != nil || s.GivenLink != "") {
			counts = append(counts, workers)
		}
	}
	return counts
}

// measureProofs follows the runs of Local SGD. There is no proof without stored rows and a penalty.
func (s *scaling) measureProofs(comm collective.Comm) error {
	if s.Tol == 0 || s.config.Synthetic != "" || s.config.L2 != "" && s.config.L2 != settings.PerRow && settings.Number(s.config.L2) == 0 {
		s.Tol = 0
		return nil
	}
	b := s.benchmark
	for _, workers := range cluster.FromRoot(comm, s.proofWorkers()) {
		fmt.Fprintf(b.stderr, "proving the optimum with %s\n", counted(workers, "worker"))
		proof, err := measureOn(s, comm, workers, s.prover(workers), "--"+proofPart)
		if err == nil {
			err = cluster.OnRoot(comm, func() error {
				s.Proofs = append(s.Proofs, *proof)
				s.Derive(s.target)
				return b.save(b.results.Provenance.Hosts)
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *scaling) prover(workers int) func(collective.Comm) (*benchfile.Proof, error) {
	return func(comm collective.Comm) (*benchfile.Proof, error) {
		config := settings.Without(s.config, settings.OfSGD)
		config.Method, config.Workers, config.Tol = settings.Newton, workers, s.Tol
		config.Link = s.GivenLink
		job, err := run.New(s.source, config)
		if err == nil {
			err = job.Load(comm)
		}
		if err != nil && fault.Code(err) == fault.BadInput {
			return &benchfile.Proof{Workers: workers, Refused: err.Error()}, nil
		} else if err != nil {
			return nil, err
		}
		proof, err := bench.Proof(*job.Task.Dataset, job.NewtonSettings(), s.benchmark.results.Repeats)
		if err == nil {
			proof.Rows, proof.RankBytes = job.Task.Data.Rows, job.RankBytes()
		}
		return proof, err
	}
}
