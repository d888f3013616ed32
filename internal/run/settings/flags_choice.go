package settings

import "localsgd/internal/data/partition"

var choiceGroup = &Group{Title: "Holding rows out, for --holdout and to choose a penalty", Settings: []Setting{
	{Name: "folds", Syntax: WholeFrom(2, partition.MaxFolds).Or(), Default: "5", Help: "folds of a cross-validation, with --l2 cv or --l1 cv"},
	{
		Name: "group", Traits: Incidental | ReadsData,
		Help: "`column` whose rows of one value are held out together, and are a cluster of --covariance cluster; " +
			"without it, folds are stratified",
	},
	{Name: "time", Traits: ReadsData, Help: "`column` of dates or numbers; rows that are held out are then later than those that are fitted"},
	{Name: "metric", Syntax: OneOf("loss", "auc", "accuracy"), Default: "loss", Help: "what cross-validation compares on held-out rows"},
	{Name: "fixed-objective", Traits: Incidental | Hidden, Help: "take Local SGD's defaults for the objective, as a sweep's runs must"},
}}
