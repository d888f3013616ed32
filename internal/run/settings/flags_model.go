package settings

import (
	"slices"

	"localsgd/internal/objective/loss"
)

var commonGroup = &Group{Title: "Most runs need only these", Settings: []Setting{
	{Name: "label", Traits: Incidental | Theory | ReadsData, Help: "`column` that holds the label, by name or position"},
	{Name: "ignore", Traits: Incidental | Theory | ReadsData, Help: "`columns` to leave out, with commas between; may be repeated"},
	{
		Name: "test", Traits: Incidental | File,
		Help:        "held-out `file` to measure the model on; may be repeated",
		NoSynthetic: "its risk is exact, and needs no test rows",
	},
	{
		Name: "holdout", Syntax: belowOne.Or(), Default: "0",
		Help:        "fraction of the rows to hold out in place of --test",
		NoSynthetic: "its risk is exact, and needs no test rows",
	},
	{
		Name: "loss", Syntax: OneOf(slices.Concat([]string{"auto"}, loss.Names(), []string{loss.CrossEntropy})...),
		Default: "auto", Traits: Theory,
		Help: "what to minimise; auto is logistic for two labels, softmax for more that are text, and otherwise squared",
	},
	{
		Name: "l2", Syntax: Custom("penalty", parsePenalty), Default: auto, SGDDefault: "1e-4", SyntheticDefault: "0",
		Traits: Theory | Generated,
		Help: "penalty on the squared weights; auto chooses it from the data, and cv or a list of values by a full cross-validation; " +
			"1/rows is scikit-learn's C=1. Beside --l1, --anchor or --std-errors the default is 0",
	},
	{Name: "out", Traits: Incidental | BenchSets, Help: "run `directory` (default a new one under runs/)"},
	{Name: "force", Traits: Incidental | BenchSets, Help: "replace an earlier run in --out"},
}}

var modelGroup = &Group{Title: "The model", Settings: []Setting{
	{
		Name: "l1", Syntax: Custom("penalty", parsePenalty), Default: "0", Traits: BenchSets,
		Help:        "penalty on the weights' absolute values, which sets many to zero; cv or a list as for --l2",
		NoSynthetic: "it is for plain Local SGD", Unless: []string{"0"},
	},
	{
		Name: "monotone", Traits: NewtonOnly | BenchSets | ReadsData,
		Help: "let the score only rise with a column, or only fall: `COLUMN:up|down`; may be repeated",
	},
	{
		Name: "bounds", Traits: NewtonOnly | BenchSets | ReadsData,
		Help: "hold a column's weight, in its own units, within `COLUMN:LOW:HIGH`; an empty end is open; may be repeated",
	},
	{
		Name: "std-errors", Traits: NewtonOnly | BenchSets,
		Help:        "finish the fit in 64 bits and write coefficients.csv, with standard errors",
		NoSynthetic: "it has no rows to find them from",
	},
	{
		Name: "covariance", Syntax: OneOf(auto, "model", "quasi", "robust", "cluster"), Default: auto,
		Help: "where --std-errors takes the labels' variance from: the loss, the loss times a dispersion, each row's residual, or the " +
			"residuals of each --group; auto is model, or quasi if counts or fractions vary more than the loss assumes",
	},
	{
		Name: "positive", Traits: Theory,
		Help:        "`label` of the positive class (default the second in sort order)",
		NoSynthetic: "its labels are -1 and +1",
	},
	{Name: "weight", Traits: Incidental | Theory | ReadsData, Help: "`column` that holds the rows' weights"},
	{
		Name: "class-weight", Syntax: OneOf("none", "balanced"), Default: "none", Traits: Theory,
		Help:        "weights of the classes",
		NoSynthetic: "its samples count alike", Unless: []string{"none"},
	},
	{Name: "offset", Traits: Incidental | NewtonOnly | ReadsData, Help: "`column` that is added to each row's score"},
	{
		Name: "exposure", Traits: Incidental | NewtonOnly | ReadsData,
		Help: "`column` that each row's mean is in proportion to; its logarithm is an offset",
	},
	{
		Name: "huber-delta", Syntax: Positive.Or(auto), Default: auto, SGDDefault: "1", Traits: Theory,
		Help: "residual at which the Huber loss turns linear, in the label's units; auto takes it from the residuals' spread",
	},
	{
		Name: "tweedie-power", Syntax: between(1, 2).Or(), Default: "1.5",
		Help: "power of the mean that the variance follows under the Tweedie loss; 1 is Poisson and 2 is gamma",
	},
	{Name: "quantile", Syntax: Fraction.Or(), Default: "0.5", Help: "share of the labels that --loss quantile puts below its predictions"},
	{Name: "no-intercept", SyntheticDefault: "true", Traits: Theory | Generated, Help: "hold the intercept at zero"},
	{
		Name: "scale", Syntax: OneOf("auto", "none", "maxabs", "standard", "spread", "robust"), Default: "auto", Traits: Theory,
		Help:        "how to rescale the columns",
		NoSynthetic: "--spectrum sets its scales", Unless: []string{"auto", "none"},
	},
	{
		Name: "init", Traits: Incidental | File | Theory,
		Help:        "`model` to start from",
		NoSynthetic: "it starts from 0, and --optimum sets the distance",
	},
	{
		Name: "anchor", Syntax: between(0, 1e30).Or(), Default: "0", Traits: NewtonOnly,
		Help: "penalty on the squared distance from the weights of --init, which keeps what that model learned",
	},
}}
