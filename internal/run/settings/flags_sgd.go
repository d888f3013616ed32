package settings

import (
	"math"

	"localsgd/internal/data/schema"
)

var sgdGroup = &Group{Title: "Local SGD; any of these selects it, unless --method is given", Traits: OfSGD, Settings: []Setting{
	{
		Name: "schedule", Syntax: Custom("steps", parseSchedule), Default: "auto", Traits: OfNewton | Theory | BenchSets,
		Help: "local steps a round: auto, N, N1,N2,... (the last repeats; " +
			"NxC is C rounds of N), minibatch, oneshot, theory (the longest that the theorem allows)",
	},
	{
		Name: "step", Syntax: Positive.Or("auto", "safe"), Default: "auto", Traits: Theory | BenchSets,
		Help: "step size, auto (steered as the run goes) or safe (1/2L)",
	},
	{
		Name: "decay", Syntax: Custom("rule", parseDecay), Default: "constant", Traits: Theory | Generated,
		Help: "size of step j: constant, sqrt, power:ALPHA (step/j^ALPHA), inverse[:MU] (at most 1/(MU j))",
	},
	{
		Name: "momentum", Syntax: belowOne.Or("auto", "ramp"), Default: "auto", Traits: Generated,
		Help: "momentum on the averaged model: a number, or ramp (up to 1-1/P); " +
			"auto is ramp, or 0 with --schedule, --step, --server-step or --overlap",
	},
	{
		Name: "server-step", Syntax: Positive.Or(), Default: "1", Traits: Generated,
		Help: "factor on the change of the averaged model in a round",
	},
	{
		Name: "batch", Syntax: batchSyntax, Default: "1", Traits: Theory | Generated,
		Help: "rows in a local step, or all: the exact gradient of the worker's rows",
	},
	{Name: "steps", Syntax: WholeFrom(1, maxExact).Or(), Traits: Theory | BenchSets, Help: "stop after this many steps a worker"},
	{
		Name: "epochs", Syntax: Positive.Or(), Traits: Theory | BenchSets,
		Help:        "stop after this many passes over the data",
		NoSynthetic: "its samples never end, so give --steps",
	},
	{Name: "rounds", Syntax: WholeFrom(1, math.MaxInt32).Or(), Traits: OfNewton | BenchSets, Help: "stop after this many rounds"},
	{
		Name: "max-sync", Syntax: Fraction.Or(), Traits: BenchSets,
		Help: "time the link, and keep communication under this fraction of the run",
	},
	{
		Name: "average", Syntax: OneOf("tail", "all", "none"), Default: "tail", Traits: Theory | Generated,
		Help: "which iterates the model averages",
	},
	{
		Name: "sampling", Syntax: OneOf("shuffle", "replace", "cyclic"), Default: "shuffle", SyntheticDefault: "replace",
		Traits:      Theory | Generated,
		Help:        "order of a worker's rows; replace under --partition shared unless given",
		NoSynthetic: "every sample is fresh", Unless: []string{"replace"},
	},
	{
		Name: "start", Syntax: OneOf("zero", "normal"), Default: "zero", Traits: Theory | BenchSets,
		Help:        "the first weights; normal draws them from --seed",
		NoSynthetic: "it starts at 0, and --optimum sets the distance", Unless: []string{"zero"},
	},
}}

var experimentsGroup = &Group{Title: "Experiments on Local SGD", Settings: []Setting{
	{
		Name: "partition", Syntax: partitionSyntax, Default: "random", Traits: Theory | ReadsData,
		Help: "how rows are dealt to workers; with shared each samples them all, dirichlet skews the labels, " +
			"and a column (qid in LIBSVM) keeps each client's rows together",
		Unless: []string{"random"},
	},
	{
		Name: "prox", Syntax: between(0, 1e9).Or(), Default: "0", Traits: OfSGD | BenchSets,
		Help:        "FedProx's mu: the pull of each step towards the consensus",
		NoSynthetic: "its workers all draw from one distribution", Unless: []string{"0"},
	},
	{
		Name: "participation", Syntax: share.Or(), Default: "1", Traits: OfSGD | BenchSets,
		Help: "share of the workers that take part in a round",
	},
	{Name: "overlap", Traits: OfSGD | BenchSets, Help: "average during the next round's steps, and apply the mean one round late"},
	{
		Name: "compress", Syntax: Custom("form", parseCodec), Default: "none", Traits: OfSGD | BenchSets,
		Help: "send each worker's change in a shorter form, with error feedback: " +
			"none, float32, int8, topk:F (the largest share F of the values)",
	},
	{
		Name: "node-rounds", Syntax: WholeFrom(1, math.MaxInt32).Or(), Default: "1", Traits: OfSGD | BenchSets,
		Help: "times that the workers of a host average for each time that all do",
	},
	{
		Name: "link", Syntax: Custom("link", parseLink), Default: "none", Traits: OfSGD | OfNewton | BenchSets,
		Help: "LATENCY,BANDWIDTH, as in 50us,10gbit: also keep the clock of a modelled cluster with a host for each worker",
	},
	{
		Name: "stragglers", Syntax: between(0, 10).Or(), Default: "0", Traits: OfSGD | OfNewton | BenchSets,
		Help: "on the modelled clock, slow each worker in each round by a log-normal factor with this sigma",
	},
}}

// The limits keep every square, and the smallest variance, within a float64.
var syntheticGroup = &Group{Title: "Synthetic problems, for Local SGD", Traits: Theory, Settings: []Setting{
	{
		Name: "synthetic", Syntax: OneOf("additive", "least-squares", "logistic"), Traits: OfSGD,
		Help: "in place of DATA, fresh samples with a known optimum, and --l2 0 by default",
	},
	{
		Name: "dim", Syntax: WholeFrom(1, schema.MaxFeatures-1).Or(), SyntheticDefault: "20", Traits: SyntheticOnly,
		Help: "features of a synthetic problem",
	},
	{
		Name: "spectrum", Syntax: between(0, 10).Or(), SyntheticDefault: "0", Traits: SyntheticOnly,
		Help: "A, giving synthetic feature i the variance i^-A",
	},
	{
		Name: "noise", Syntax: between(0, 1e9).Or(), SyntheticDefault: "1", Traits: SyntheticOnly,
		Help: "deviation of the noise of a synthetic quadratic",
	},
	{
		Name: "optimum", Syntax: between(-1e9, 1e9).Or(), SyntheticDefault: "1", Traits: SyntheticOnly,
		Help: "every true weight of a synthetic problem; the start is 0",
	},
}}
