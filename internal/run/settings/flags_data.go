package settings

import "localsgd/internal/data/source/raw"

var columnsGroup = &Group{Title: "What a table's columns hold", Traits: Incidental | Theory | ReadsData, Settings: []Setting{
	{Name: "categorical", Help: "`columns` that hold categories, whatever they look like"},
	{Name: "numeric", Help: "`columns` that hold quantities, whatever they look like"},
	{Name: "text", Help: "`columns` of free text, read as hashed words and pairs of words"},
	{Name: "log", Help: "`columns` to read as sign(x) log(1 + |x|), such as skewed counts"},
	{
		Name: "smooth",
		Help: "`columns` of numbers or dates, or all, whose effect may be a curve; the data decides how far each bends, if at all",
	},
	{
		Name: "cross",
		Help: "add the interaction of two columns `A:B`: the pairs of their categories, a slope for each category, " +
			"or the product of two numbers; may be repeated",
	},
	{
		Name: "hash", Syntax: WholeFrom(1, 32).Or("auto"), Default: "auto",
		Help: "bits to hash categories, words and LIBSVM indices to; auto is 20, for words and for columns of over 100,000 values",
	},
	{
		Name: "min-count", Syntax: WholeFrom(1, maxExact).Or("auto"), Default: "auto",
		Help: "pool categories, and drop words and LIBSVM indices, with fewer rows; " +
			"auto is 2 for a column of mostly rare categories, and otherwise 1",
	},
	{
		Name: "missing",
		Help: "`words` or numbers that mean a missing cell, with commas between, in place of NA, null and the like; " +
			"an empty cell always does",
	},
	{
		Name: "mark-missing",
		Help: "give each column with missing cells a feature that is 1 where they are; " +
			"that is the default, except that --std-errors leaves such rows out",
	},
	{Name: "no-mark-missing", Help: "fill missing cells with the column's mean, and make no feature of them"},
	{
		Name: "case", Syntax: OneOf(auto, "keep", "ignore"), Default: auto,
		Help: "whether spellings that differ in letter case stay apart; auto keeps those that are each common",
	},
}}

var filesGroup = &Group{Title: "How the files are written", Traits: Incidental | Theory | ReadsData, Settings: []Setting{
	{
		Name: "encoding", Syntax: Custom("encoding", raw.ParseEncoding), Default: "auto",
		Help: "encoding of text files, such as windows-1252; auto is UTF-8, or UTF-16 with a byte-order mark",
	},
	{
		Name: "separator", Syntax: Separator, Default: "auto",
		Help: "what separates a table's cells: auto, comma, semicolon, tab, bar, space or a character",
	},
	{Name: "header", Syntax: OneOf("auto", "yes", "no"), Default: "auto", Help: "whether a table's first row names its columns"},
	{Name: "dates", Syntax: OneOf("auto", "dmy", "mdy"), Default: "auto", Help: "whether 1/12/17 has the day or the month first"},
	{Name: "first-index", Syntax: OneOf("auto", "0", "1"), Default: "auto", Help: "index of the first feature in LIBSVM files"},
}}
