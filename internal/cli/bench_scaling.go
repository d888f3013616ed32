package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"localsgd/bench"
	"localsgd/bench/benchfile"
	"localsgd/collective"
	"localsgd/fit"
	"localsgd/internal/data/load"
	"localsgd/internal/data/partition"
	"localsgd/internal/data/schema"
	"localsgd/internal/run"
	"localsgd/internal/run/settings"
	"localsgd/internal/solver"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
	"localsgd/kernels/rows"
)

// scaling is one run of bench strong or bench weak.
type scaling struct {
	benchfile.Scaling
	benchmark *benchmark
	starter   *starter
	command   *cobra.Command
	// shape is that of the generated data, if there is no other.
	shape     benchfile.Shape
	generated bool
	target    float64
	// source and config are what train would be given, but for the workers.
	source run.Source
	config fit.Config
	step   fit.Value
	// proving says that this job is a part that measures Newton rounds.
	proving bool
}

const scalingHelp = `

It first times Local SGD. For each number of workers and each length of a round it gives
the time, its split into compute, waiting and communication, the speed-up, the model's
quality and the time to a target. Beside each time stands the one predicted from step
time, latency and bandwidth, which are measured apart; that also projects to 4,096 ranks.

It then times Newton rounds to a proven optimum, and models that time for up to 64 times
the workers, from their measured work and their messages on the link. It ends with what
an allocation request needs: time, efficiency, core-hours and memory for each size.

By itself it starts each size with mpirun, or with srun in a SLURM allocation; workers
beyond --max-ranks are emulated and marked. Under a launcher it measures that job, and
one rank of it alone. Without DATA it generates rows in memory. Flags after -- are train's.`

func (a *app) benchScalingCommand(weak bool) *cobra.Command {
	s := &scaling{benchmark: &benchmark{app: a}, starter: &starter{app: a}}
	name, short, steps, rows := "strong", "Time a fixed job on more and more workers",
		"local steps of all workers together", "rows to generate"
	s.Weak = weak
	if weak {
		name, short, steps, rows = "weak", "Time a job that grows with its workers",
			"local steps of each worker", "rows to generate for each worker"
	}
	s.command = &cobra.Command{
		Use:   name + " [DATA...] [flags] [-- TRAIN FLAGS]",
		Short: short,
		Long:  short + "." + scalingHelp,
		Example: fmt.Sprintf(`  localsgd bench %[1]s --out %[1]s
  localsgd bench %[1]s data.svm --workers 1,4,16 --steps 1e7 -- --test test.svm --l2 1e-5`, name),
		RunE: onAllRanks(func(_ *cobra.Command, args []string) error {
			if err := s.settle(args); err != nil {
				return err
			}
			return a.withRanks(s.starter.launch, s.run)
		}),
	}
	c := s.command
	c.Flags().SortFlags = false
	listFlag(c, &s.Planned, "workers", "", "numbers of workers P (default 1, 2, 4... up to --max-ranks)",
		wholeFrom(1, partition.MaxWorkers))
	listFlag(c, &s.LocalSteps, "local-steps", "1,16,256,4096", "lengths of a round N", wholeFrom(1, 1<<40))
	numberFlag(c, &s.Steps, "steps", "262144", steps, wholeFrom(1, 1<<40), nil)
	syntaxFlag(c, "step", "safe", "step size, or safe (1/2L)", positive.Or("safe"), func(text string) { s.step = fit.Value(text) })
	numberFlag(c, &s.target, "target", "auto", "quality to time the way to; auto is one that every P reaches",
		positive, map[string]float64{"auto": 0})
	numberFlag(c, &s.Tol, "prove", "1e-4", "gap for Newton rounds to prove; off leaves them out",
		settings.Fraction, map[string]float64{"off": 0})
	checkedFlag(c, "link", "link", "auto", "LATENCY,BANDWIDTH of the cluster to model, as in 2us,100gbit; auto is as between the ranks here",
		s.setLink)
	c.Flags().BoolVar(&s.proving, proofPart, false, "")
	c.Flags().Lookup(proofPart).Hidden = true
	numberFlag(c, &s.shape.Rows, "rows", "32768", rows, wholeFrom(1, partition.MaxShardRows), nil)
	numberFlag(c, &s.shape.Features, "dim", "1000", "features to generate", wholeFrom(1, schema.MaxFeatures-1), nil)
	numberFlag(c, &s.shape.Nonzeros, "nonzeros", "0", "non-zeros in a generated row; 0 for dense rows", wholeFrom(0, 1<<23), nil)
	s.benchmark.addFlags(c)
	s.starter.addFlags(c)
	return c
}

func (s *scaling) setLink(text string) (string, error) {
	if s.GivenLink = ""; text == "auto" || text == "none" {
		return "auto", nil
	}
	link, err := solver.ParseLink(text)
	s.GivenLink = link.String()
	return s.GivenLink, err
}

// settle checks all that can be checked before a job starts.
func (s *scaling) settle(args []string) error {
	flags, given, probe := s.command.Flags(), &trainOptions{}, &cobra.Command{}
	given.addFlags(probe)
	if err := probe.ParseFlags(args); err != nil {
		return fault.Input("after --: %w", err)
	}
	s.generated = given.flags.NArg() == 0 && !given.flags.Changed("synthetic")
	benchSets, generatedTakes := append(settings.Names(settings.BenchSets), "json", "quiet", "mpi", "timeout"),
		settings.Names(settings.Generated)
	var err error
	given.flags.Visit(func(flag *pflag.Flag) {
		if slices.Contains(benchSets, flag.Name) {
			err = fault.Input("the benchmark decides --%s, so it cannot follow --; see '%s --help'", flag.Name, s.command.CommandPath())
		} else if s.generated && !slices.Contains(generatedTakes, flag.Name) {
			err = fault.Input("--%s does not apply to generated rows; name a data file", flag.Name)
		}
	})
	if err != nil {
		return err
	}
	if !s.generated && slices.ContainsFunc([]string{"rows", "dim", "nonzeros"}, flags.Changed) {
		return fault.Input("--rows, --dim and --nonzeros describe generated rows, and other data was given; leave them out")
	}
	if s.shape.Nonzeros > s.shape.Features {
		return fault.Input("--nonzeros %d is more than --dim %d", s.shape.Nonzeros, s.shape.Features)
	}
	if s.shape.Nonzeros == 0 {
		s.shape.Nonzeros = s.shape.Features
	}
	s.source, s.config = run.Source{Files: given.flags.Args()}, given.config
	if s.generated {
		s.source.Generate = s.generate
	}
	// The benchmark gives each of its runs a schedule and a length.
	s.config.Schedule, s.config.Steps, s.config.Step, s.config.Threads = "1", 1, s.step, 1
	s.config.FixedObjective = true
	_, err = run.New(s.source, s.config)
	return err
}

func (s *scaling) run(comm collective.Comm) error {
	if workers := s.starter.part; workers > 0 && s.proving {
		return answer(s.starter, comm, s.prover(workers))
	} else if workers > 0 {
		return answer(s.starter, comm, s.measurer(workers))
	}
	if err := s.planWorkers(comm.Size()); err != nil {
		return err
	}
	b := s.benchmark
	b.results.Scaling = &s.Scaling
	return b.run(comm, func() error {
		for i, workers := range s.Planned {
			fmt.Fprintf(b.stderr, "[%d/%d] measuring %s\n", i+1, len(s.Planned), counted(workers, "worker"))
			size, err := measureOn(s, comm, workers, s.measurer(workers))
			if err == nil {
				err = cluster.OnRoot(comm, func() error {
					s.Sizes = append(s.Sizes, *size)
					s.Derive(s.target)
					return b.save(size.Hosts)
				})
			}
			if err != nil {
				return err
			}
		}
		return s.measureProofs(comm)
	})
}

func (s *scaling) planWorkers(ranks int) error {
	launched := s.starter.launched()
	switch {
	case launched && slices.ContainsFunc(s.Planned, func(workers int) bool { return workers > 1 && workers < ranks }):
		return fault.Input("a job of %d ranks can measure 1 worker, or %[1]d and more; for other --workers, "+
			"run the benchmark without a launcher, and it starts each size itself", ranks)
	case s.Planned != nil:
	case launched:
		s.Planned = slices.Compact([]int{1, ranks})
	default:
		most := min(s.starter.mostRanks(), partition.MaxWorkers)
		for workers := 1; workers < most; workers *= 2 {
			s.Planned = append(s.Planned, workers)
		}
		s.Planned = append(s.Planned, most)
	}
	return nil
}

// measureOn returns the result on the first rank at least. The flags are for a job of its own.
func measureOn[T any](s *scaling, comm collective.Comm, workers int,
	measure func(collective.Comm) (*T, error), flags ...string) (size *T, err error) {
	switch {
	case !s.starter.launched():
		return start(s.starter, s.command, workers, measure, flags...)
	case workers > 1:
		return measure(comm)
	}
	err = cluster.OnRoot(comm, func() error {
		size, err = measure(collective.Solo())
		return err
	})
	return size, err
}

func (s *scaling) measurer(workers int) func(collective.Comm) (*benchfile.Size, error) {
	return func(comm collective.Comm) (*benchfile.Size, error) {
		s.config.Workers = workers
		job, err := run.New(s.source, s.config)
		if err != nil {
			return nil, err
		}
		if err := job.Load(comm); err != nil {
			return nil, err
		}
		size, err := bench.Scaling(comm, job.Task.Problem, job.SGD, s.Plan, s.quality(), s.benchmark.results.Repeats)
		if err != nil {
			return nil, err
		}
		size.Data, size.RankBytes = job.Task.About, job.RankBytes()
		if data := job.Task.Data; data != nil {
			size.Data = strings.Join(data.Paths, ", ") + ": " + size.Data
		}
		return size, nil
	}
}

func (s *scaling) quality() benchfile.Quality {
	switch {
	case s.config.Synthetic != "":
		return benchfile.ExcessRisk
	case s.generated && s.Weak:
		return benchfile.TestLoss
	}
	return benchfile.Objective
}

func (s *scaling) generate(comm collective.Comm, precision rows.Precision, workers int) (*load.Data, error) {
	const heldOut = 8192
	shape := s.shape
	if s.Weak {
		shape.Rows *= workers
	}
	return bench.Generate(comm, shape, precision, workers, min(heldOut, s.shape.Rows))
}
