package settings

// Group is a heading of train's help. A setting names its group's Key.
type Group struct{ Key, Title string }

// RunGroup also holds the flags that concern the process, and are no settings.
const RunGroup = "run"

// Groups are in the order of the help.
var Groups = []Group{
	{"common", "Most runs need only these"},
	{"model", "The model"},
	{"cv", "Cross-validation, with --l2 cv or --l1 cv"},
	{"columns", "What a table's columns hold"},
	{"files", "How the files are written"},
	{"method", "Method and accuracy"},
	{RunGroup, "Running, resuming and output"},
	{"sgd", "Local SGD; any of these selects it, unless --method is given"},
	{"experiments", "Experiments on Local SGD"},
	{"synthetic", "Synthetic problems, for Local SGD"},
}
