package settings

import "localsgd/internal/data/partition"

var choiceGroup = &Group{Title: "Cross-validation, with --l2 cv or --l1 cv", Settings: []Setting{
	{Name: "folds", Syntax: WholeFrom(2, partition.MaxFolds).Or(), Default: "5", Help: "folds of the cross-validation"},
	{
		Name: "group", Traits: Incidental | ReadsData,
		Help: "`column` whose rows of one value stay in one fold; without it, folds are stratified",
	},
	{Name: "metric", Syntax: OneOf("loss", "auc", "accuracy"), Default: "loss", Help: "what cross-validation compares on held-out rows"},
	{Name: "fixed-objective", Traits: Incidental | Hidden, Help: "take Local SGD's defaults for the objective, as a sweep's runs must"},
}}
