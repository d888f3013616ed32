package cli

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"localsgd/bench"
	"localsgd/bench/benchfile"
	"localsgd/collective"
	"localsgd/internal/data/schema"
	"localsgd/internal/report"
	"localsgd/internal/run/rundir"
	"localsgd/internal/run/settings"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/store"
	"localsgd/jobs/sweepdir"
	"localsgd/kernels/rows"
)

func (a *app) benchCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "bench kernels|allreduce|strong|weak",
		Short: "Measure the step, the Allreduce, and scaling",
		Long: `Measure this machine. Each benchmark warms up, repeats, and gives the median and the
spread. With --out DIR it also writes DIR/bench.json and DIR/report.html.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("bench needs one of kernels, allreduce, strong and weak")
		},
	}
	command.AddCommand(a.benchKernelsCommand(), a.benchAllreduceCommand(), a.benchScalingCommand(false), a.benchScalingCommand(true))
	return command
}

// benchmark is what all the benchmarks share: their repeats, and where their results go.
type benchmark struct {
	*app
	results     benchfile.Results
	out         string
	force, json bool
	dir         *rundir.Dir
}

func (b *benchmark) addFlags(command *cobra.Command) {
	b.results.Benchmark = command.Name()
	flags := command.Flags()
	numberFlag(command, &b.results.Repeats, "repeats", "5", "timed repeats, after a warm-up", wholeFrom(1, 1000), nil)
	flags.StringVar(&b.out, "out", "", "`directory` for bench.json and the report (default none)")
	flags.BoolVar(&b.force, "force", false, "replace earlier results in --out")
	flags.BoolVar(&b.json, "json", false, "print bench.json on standard output, in place of the tables")
}

// run claims the directory, measures, and tells the results. measure may call
// [benchmark.save] on the way, so that a time limit does not lose all.
func (b *benchmark) run(comm collective.Comm, measure func() error) error {
	err := cluster.OnRoot(comm, b.claim)
	if b.dir != nil {
		defer b.dir.Release()
	}
	if err == nil {
		err = measure()
	}
	if err != nil {
		return err
	}
	return cluster.OnRoot(comm, b.finish)
}

func (b *benchmark) claim() (err error) {
	if b.out == "" {
		return nil
	}
	b.dir, err = rundir.Claim(b.out)
	if err != nil {
		return err
	}
	if b.dir.Has(rundir.SummaryFile) || b.dir.Has(sweepdir.ManifestFile) {
		return fault.Input("%s holds a run or a sweep, whose report this would replace; choose another --out", b.out)
	}
	if b.dir.Has(benchfile.File) && !b.force {
		return fault.Input("%s holds the results of a benchmark; replace them with --force, or choose another --out", b.out)
	}
	return cmp.Or(store.Output{Force: b.force}.Check(b.dir.File(report.PageFile)), b.dir.CheckRoom(0))
}

func (b *benchmark) save(hosts []string) error {
	b.results.Provenance = rundir.NewProvenance(hosts, b.args)
	if b.dir == nil {
		return nil
	}
	return store.WriteFile(b.dir.File(benchfile.File), b.results.Write)
}

func (b *benchmark) finish() error {
	page := report.OfBenchmark(&b.results)
	if !b.json {
		page.Print(b.stdout)
	} else if err := b.results.Write(b.stdout); err != nil {
		return err
	}
	if b.dir == nil {
		return nil
	}
	return b.savePage(page, store.Output{Force: b.force}, b.out)
}

// listFlag takes whole numbers with commas between, and leaves them in rising order.
func listFlag[T int | int64](command *cobra.Command, target *[]T, name, initial, usage string, within settings.Range) {
	checkedFlag(command, name, "list", initial, usage, func(text string) (string, error) {
		*target = nil
		for item := range strings.SplitSeq(text, ",") {
			value, err := within.Parse(strings.TrimSpace(item))
			if err != nil {
				return "", fmt.Errorf("%w, or several with commas between", err)
			}
			*target = append(*target, T(value))
		}
		slices.Sort(*target)
		*target = slices.Compact(*target)
		return text, nil
	})
}

func (a *app) benchKernelsCommand() *cobra.Command {
	b := &benchmark{app: a}
	var shapes []benchfile.Shape
	var bits string
	command := &cobra.Command{
		Use:   "kernels",
		Short: "Time a step of Local SGD on one core",
		Long: `Time each kernel's local step in nanoseconds a row, beside separate BLAS-1 calls and
beside merely reading the same bytes. The step is logistic, with L2 and averaging, and
takes the rows in shuffled order. The default tables are larger than most caches.`,
		Example: `  localsgd bench kernels
  localsgd bench kernels --shape 1e6x100,1e6x1e6:50 --json`,
		Args: cobra.NoArgs,
		RunE: a.onFirstRank(func(*cobra.Command, []string) error {
			return b.run(collective.Solo(), func() (err error) {
				precision := map[string]rows.Precision{"32": rows.Float32, "64": rows.Float64}[bits]
				b.results.Kernels, err = bench.Kernels(shapes, precision, b.results.Repeats)
				if err != nil {
					return err
				}
				return b.save(cluster.Locate(collective.Solo()).Hosts())
			})
		}),
	}
	command.Flags().SortFlags = false
	checkedFlag(command, "shape", "list", "581000x54,60000x784,40000x2000,400000x47000:75",
		"tables, as ROWSxFEATURES[/bytes], or ROWSxFEATURES:NONZEROS[/ones] for sparse rows", func(text string) (_ string, err error) {
			shapes, err = parseShapes(text)
			return text, err
		})
	choiceFlag(command, &bits, "precision", "bits in a stored value", "32", "64")
	b.addFlags(command)
	return command
}

func parseShapes(text string) (shapes []benchfile.Shape, err error) {
	for item := range strings.SplitSeq(strings.ReplaceAll(text, " ", ""), ",") {
		sizes, values, _ := strings.Cut(item, "/")
		parts := regexp.MustCompile(`^([^x:]+)x([^x:]+)(?::([^x:]+))?$`).FindStringSubmatch(sizes)
		if parts == nil {
			return nil, fmt.Errorf("%q is not ROWSxFEATURES or ROWSxFEATURES:NONZEROS", item)
		}
		shape := benchfile.Shape{Values: values}
		for i, field := range []*int{&shape.Rows, &shape.Features, &shape.Nonzeros} {
			value, err := wholeFrom(1, schema.MaxFeatures-1).Parse(cmp.Or(parts[i+1], parts[2]))
			if err != nil {
				return nil, fmt.Errorf("in %q, %w", item, err)
			}
			*field = int(value)
		}
		if shape.Nonzeros > shape.Features {
			return nil, fmt.Errorf("%q has more non-zeros than features", item)
		}
		if values != "" && values != map[bool]string{false: benchfile.Bytes, true: benchfile.Ones}[shape.Sparse()] {
			return nil, fmt.Errorf("in %q, dense rows can end in /bytes, and sparse ones in /ones", item)
		}
		shapes = append(shapes, shape)
	}
	return shapes, nil
}

func (a *app) benchAllreduceCommand() *cobra.Command {
	b, s := &benchmark{app: a}, &starter{app: a}
	var features []int
	measure := func(comm collective.Comm) (*benchfile.Allreduce, error) {
		return bench.Allreduce(comm, features, b.results.Repeats)
	}
	command := &cobra.Command{
		Use:   "allreduce",
		Short: "Time a round of Local SGD beside a bare Allreduce",
		Long: `For models of several sizes, time a whole round of Local SGD, with its local step apart,
beside a bare Allreduce of the same bytes plus one pass over the model.

Under mpirun or srun it measures that job. By itself it starts a rank on each core, or
on each task of the SLURM allocation that it is in.`,
		Example: `  localsgd bench allreduce --dim 100,1e7
  srun --nodes 4 localsgd bench allreduce --out link`,
		Args: cobra.NoArgs,
		RunE: onAllRanks(func(command *cobra.Command, _ []string) error {
			return a.withRanks(s.launch, func(comm collective.Comm) error {
				if s.part > 0 {
					return answer(s, comm, measure)
				}
				return b.run(comm, func() (err error) {
					if s.launched() {
						b.results.Allreduce, err = measure(comm)
					} else {
						b.results.Allreduce, err = start(s, command, s.mostRanks(), measure)
					}
					if err != nil {
						return err
					}
					return cluster.OnRoot(comm, func() error { return b.save(b.results.Allreduce.Hosts) })
				})
			})
		}),
	}
	command.Flags().SortFlags = false
	listFlag(command, &features, "dim", "100,1000,10000,100000,1000000", "numbers of features", wholeFrom(1, schema.MaxFeatures-1))
	b.addFlags(command)
	s.addFlags(command)
	return command
}
