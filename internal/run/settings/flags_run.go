package settings

import (
	"math"

	"localsgd/internal/data/partition"
)

var methodGroup = &Group{Title: "Method and accuracy", Settings: []Setting{
	{
		Name: "method", Syntax: OneOf("auto", Newton, SGD, Scaffold, Minibatch, AcceleratedMinibatch, FedAc, ProxSkip),
		Default: "auto", Traits: BenchSets,
		Help:        "how to train; auto is newton, unless a flag of Local SGD is given",
		NoSynthetic: "only plain Local SGD draws fresh samples; make a file with localsgd generate", Unless: []string{"auto", "sgd"},
	},
	{
		Name: "tol", Syntax: Fraction.Or(), Default: "1e-4", SGDDefault: "0.01", Traits: BenchSets,
		Help:        "stop within this fraction of the optimal objective; 0.01 under Local SGD unless given",
		NoSynthetic: "it runs for --steps or --rounds",
	},
	{
		Name: "workers", Syntax: WholeFrom(1, partition.MaxWorkers).Or("auto"), Default: "auto", Traits: Theory | BenchSets,
		Help: "number of workers P, each with a shard of the rows; " +
			"auto is one a rank or, for newton with no launcher, up to one a core",
	},
	{Name: "seed", Syntax: WholeFrom(0, maxExact).Or(), Default: "1", Traits: Theory | Generated, Help: "seed of all random choices"},
	{
		Name: "precision", Syntax: OneOf("32", "64"), Default: "32", SyntheticDefault: "64", Traits: Theory | Generated,
		Help:        "bits in a stored value; Newton rounds with no penalty take 64 unless this is given",
		NoSynthetic: "it stores no rows, and draws 64 bits", Unless: []string{"64"},
	},
}}

// RunGroup also holds the flags that concern the process, and are no settings.
var RunGroup = &Group{Title: "Running, resuming and output", Traits: Incidental, Settings: []Setting{
	{Name: "resume", Traits: BenchSets, Help: "continue from --out's checkpoint; start if there is none; do nothing if finished"},
	{
		Name: "checkpoint-every", Syntax: Custom("duration", parseDuration), Default: "10m", Traits: BenchSets,
		Help: "time between checkpoints; 0 for signals only",
	},
	{
		Name: "threads", Syntax: WholeFrom(1, 4096).Or("auto"), Default: "auto", Traits: Theory | BenchSets,
		Help: "threads a rank; auto is its share of the node's cores",
	},
	{
		Name: "memory", Syntax: Custom("size", parseSize), Default: "auto", Traits: Theory,
		Help: "the most that a rank may hold, such as 4G; auto is what the host, cgroup or SLURM allows",
	},
	{
		Name: "spill", Traits: Theory,
		Help:        "`directory` for the rows that --memory cannot hold (default $TMPDIR)",
		NoSynthetic: "it stores no rows",
	},
	{
		Name: "kernel", Syntax: OneOf("auto", "blas", "portable", "avx2", "avx512"), Default: "auto", Traits: Generated,
		Help:        "implementation of the arithmetic",
		NoSynthetic: "it has a step of its own", Unless: []string{"auto"},
	},
	{
		Name: "eval-every", Syntax: WholeFrom(0, math.MaxInt32).Or("auto", "log"), Default: "auto", Traits: BenchSets,
		Help: "rounds between rows of trace.csv; 0 for the end only; log for a whole curve, whatever it costs",
	},
}}
