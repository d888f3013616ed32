// Package config declares the settings of a training run. Programs use them under the
// names that package fit gives them, and need not import this package.
package config

import "time"

// Value is a setting that takes words as well as numbers, spelt as on the command
// line: "0.03", "safe". The empty Value is the default.
type Value string

// Config holds the settings of a run. Each field is the flag of localsgd train that has its name,
// as HuberDelta is --huber-delta; localsgd train --help says what they do. A field left at its
// zero value is not given, and takes the flag's default. Where zero is a value of its own, the
// field is a pointer or a [Value].
//
// Fields will be added, so name them in a literal.
type Config struct {
	// What most runs need. Each element of a list of columns may name several, with commas between.
	// Without Out, package fit writes no file.

	Label   string
	Ignore  []string
	Test    []string
	Holdout float64
	Loss    string
	L2      Value
	Out     string
	Force   bool

	// The rest of the objective, and what is made of the fit.

	L1           Value
	Monotone     []string
	Bounds       []string
	StdErrors    bool
	Covariance   string
	Positive     string
	Weight       string
	ClassWeight  string
	Offset       string
	Exposure     string
	HuberDelta   float64
	TweediePower float64
	Quantile     float64
	NoIntercept  bool
	Scale        string
	Init         string
	Anchor       float64

	// How rows are held out.

	Folds  int
	Group  string
	Time   string
	Metric string

	// What the columns hold.

	Categorical   []string
	Numeric       []string
	Text          []string
	Log           []string
	Smooth        []string
	Cross         []string
	Hash          int
	MinCount      int64
	Missing       []string
	MarkMissing   bool
	NoMarkMissing bool
	Case          string

	// How files are written.

	Encoding   string
	Separator  string
	Header     string
	Dates      string
	FirstIndex Value

	// The method.

	Method    string
	Tol       float64
	Workers   int
	Seed      *int64
	Precision int

	// The run.

	Resume          bool
	CheckpointEvery *time.Duration
	Threads         int
	Memory          Value
	Spill           string
	Kernel          string
	EvalEvery       Value

	// Local SGD.

	Schedule Value
	Step     Value
	Decay    string
	Momentum Value
	// ServerStep multiplies the change of the consensus in a round.
	ServerStep float64
	// Batch is a number of rows, or [AllRows].
	Batch    int
	Steps    int64
	Epochs   float64
	Rounds   int64
	MaxSync  float64
	Average  string
	Sampling string
	Start    string

	// Experiments on communication.

	Partition     string
	Prox          Value
	Participation float64
	Overlap       bool
	Compress      string
	NodeRounds    int64
	Link          string
	Stragglers    Value

	// A synthetic problem.

	Synthetic string
	Dim       int
	Spectrum  *float64
	Noise     *float64
	Optimum   *float64

	// DataRules is set by a resumed run or sweep that an earlier release began. Leave it at zero.
	DataRules int
	// FixedObjective is set by sweeps and benchmarks, whose runs must share one: no default is then chosen from the data.
	FixedObjective bool
}

// AllRows is the Batch that takes all of a worker's rows, as --batch all does.
const AllRows = -1
