package schema

import (
	"fmt"
	"slices"
	"strings"

	"localsgd/internal/data/source/cell"
	"localsgd/internal/data/source/raw"
)

// Choice is what the user says about how the data is to be read. Its fields are the flags
// of the same names. Columns are given by name or position.
type Choice struct {
	Label, Weight, Offset, Exposure string
	// Group is a column that says which rows belong together. It makes no feature of a new table.
	Group string
	// GroupFlag is the flag that messages name for it, if that is not --group.
	GroupFlag string
	// Time is a column of dates or numbers that puts the rows in order.
	Time string
	// Each element of these is a column, or several with commas between; 2-5 is a range.
	Ignore, Categorical, Numeric, Text, Log []string
	// Smooth lists columns in the same way, or is all.
	Smooth []string
	// Each of Cross is two columns with a colon between.
	Cross []string
	// Each of Missing is a word, or several with commas between. With none, the usual ones hold.
	Missing []string
	// A column's missing cells are marked by a feature unless NoMarkMissing is set. MarkMissing insists on it.
	MarkMissing, NoMarkMissing bool
	// CompleteRows leaves out the training rows that lack a feature's cell.
	CompleteRows bool
	// Case is "" for auto.
	Case Case
	// LabelIsQuantity says that the loss is a regression's.
	LabelIsQuantity bool
	// HashBits and MinCount are 0 for auto.
	HashBits int
	MinCount int64
	Dates    cell.DateOrder
	// FirstIndex is nil unless the user has said how LIBSVM files count.
	FirstIndex *int
	Rules      Rules

	// ofTraining says that the choice was made for other files, which may have another format.
	ofTraining bool
}

// tableFlag names a flag that was given and needs a table, or returns "".
func (c Choice) tableFlag() string {
	for _, flag := range []struct {
		name  string
		given bool
	}{
		{"--label", c.Label != ""}, {"--weight", c.Weight != ""}, {"--ignore", len(c.Ignore) > 0},
		{"--offset", c.Offset != ""}, {"--exposure", c.Exposure != ""},
		{"--categorical", len(c.Categorical) > 0}, {"--numeric", len(c.Numeric) > 0}, {"--text", len(c.Text) > 0},
		{"--log", len(c.Log) > 0}, {"--cross", len(c.Cross) > 0}, {"--smooth", len(c.Smooth) > 0},
		{"--missing", len(c.Missing) > 0},
		{"--mark-missing", c.MarkMissing}, {"--dates", c.Dates != ""}, {"--time", c.Time != ""},
	} {
		if flag.given {
			return flag.name
		}
	}
	return ""
}

// Given reports whether the user chose anything that only a table has.
func (c Choice) Given() bool { return c.tableFlag() != "" && !c.ofTraining }

// ForTest is the part of a choice about training data that holds for its test data too. The
// schema has the rest, and finds its columns by name.
func (c Choice) ForTest() Choice {
	return Choice{Missing: c.Missing, Dates: c.Dates, FirstIndex: c.FirstIndex, Rules: c.Rules, ofTraining: true}
}

// missingWords is nil for the usual ones. An empty cell is always missing.
func (c Choice) missingWords() []string {
	if len(c.Missing) == 0 {
		return nil
	}
	words := strings.Split(","+strings.Join(c.Missing, ","), ",")
	for i, word := range words {
		words[i] = strings.TrimSpace(word)
	}
	slices.Sort(words)
	return slices.Compact(words)
}

// eachListed visits the columns that a flag's values name.
func eachListed(file *raw.Columns, find func(string) int, flag string, values []string, visit func(k int) error) error {
	for _, text := range values {
		names := []string{text}
		if find(text) < 0 { // a name may hold a comma
			names = strings.Split(text, ",")
		}
		for _, name := range names {
			if strings.TrimSpace(name) == "" {
				continue
			}
			first, last, ok := resolve(file, find, name)
			if !ok {
				return fmt.Errorf("%s %q names no column; %s", flag, name, listColumns(file))
			}
			for k := first; k <= last; k++ {
				if err := visit(k); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// kind is what a flag says that a column holds.
type kind struct {
	flag string
	role Role
	log  bool
}

// kinds resolves the flags that overrule a column's kind.
func (c Choice) kinds(file *raw.Columns) (kinds []kind, crosses [][]int, err error) {
	kinds, find := make([]kind, file.Width), finder(file)
	declare := func(given kind) func(int) error {
		return func(k int) error {
			if kinds[k].flag != "" && kinds[k].role != given.role {
				return fmt.Errorf("the column %q cannot be given to both %s and %s", file.Name(k), kinds[k].flag, given.flag)
			}
			kinds[k] = given
			return nil
		}
	}
	for _, flag := range []struct {
		kind
		values []string
	}{
		{kind{"--categorical", RoleText, false}, c.Categorical}, {kind{"--text", RoleWords, false}, c.Text},
		{kind{"--numeric", RoleNumber, false}, c.Numeric}, {kind{"--log", RoleNumber, true}, c.Log},
	} {
		if err := eachListed(file, find, flag.flag, flag.values, declare(flag.kind)); err != nil {
			return nil, nil, err
		}
	}
	for _, text := range c.Cross {
		pair := resolvePair(file, find, text)
		if pair == nil {
			return nil, nil, fmt.Errorf("--cross %q does not name two different columns, as in A:B; %s", text, listColumns(file))
		}
		for _, k := range pair {
			if !c.Rules.CrossesCategories && kinds[k].role != RoleWords {
				continue
			}
			if err := declare(kind{flag: "--cross", role: RoleText})(k); err != nil {
				return nil, nil, err
			}
		}
		if !slices.ContainsFunc(crosses, func(other []int) bool {
			return slices.Contains(other, pair[0]) &&
				slices.Contains(other, pair[1])
		}) {
			crosses = append(crosses, pair)
		}
	}
	return kinds, crosses, nil
}

// resolvePair tries each colon, since a name may hold one. It returns nil if none fits.
func resolvePair(file *raw.Columns, find func(string) int, text string) []int {
	for i := range text {
		if text[i] != ':' {
			continue
		}
		a, lastA, okA := resolve(file, find, text[:i])
		b, lastB, okB := resolve(file, find, text[i+1:])
		if okA && okB && a == lastA && b == lastB && a != b {
			return []int{a, b}
		}
	}
	return nil
}

// declare gives a new table's columns the kinds that the user chose, and marks those columns.
func (c Choice) declare(s *Table, file *raw.Columns) (declared []bool, err error) {
	kinds, crosses, err := c.kinds(file)
	if err != nil {
		return nil, err
	}
	declared = make([]bool, len(kinds))
	for k, given := range kinds {
		switch column := &s.Columns[k]; {
		case given.flag == "" && column.Role == RoleNumber && slices.Contains(file.Categorical, k):
			column.Role, declared[k] = RoleText, true
		case given.flag == "":
		case column.Role == RoleIgnored: // a range may cover it
		case column.Role == RoleLabel:
			return nil, fmt.Errorf("%s is for features, and the column %q is the label; choose another with --label, or say what it "+
				"holds with --loss", given.flag, column.Name)
		case column.Role != RoleNumber:
			return nil, fmt.Errorf("%s is for features, and the column %q has the role %q", given.flag, column.Name, column.Role)
		default:
			column.Role, column.Log, declared[k] = given.role, given.log, true
		}
	}
	for _, pair := range crosses {
		for _, k := range pair {
			if column := &s.Columns[k]; !column.isFeature() {
				return nil, fmt.Errorf("--cross is for features, and the column %q has the role %q", column.Name, column.Role)
			}
		}
		s.Crosses = append(s.Crosses, Column{Name: s.Columns[pair[0]].Name + ":" + s.Columns[pair[1]].Name, Role: RoleText, Of: pair})
	}
	s.MissingWords = c.missingWords()
	return declared, nil
}

// checkAgainst refuses flags that would read a file otherwise than a model does. Repeating
// those that it was trained with is fine.
func (c Choice) checkAgainst(s *Table, b *binding) error {
	kinds, crosses, err := c.kinds(b.Columns)
	if err != nil {
		return err
	}
	if err := s.checkSmoothed(c.Smooth); err != nil {
		return err
	}
	refuse := func(flag, what string) error {
		return fmt.Errorf("%s cannot change how the model reads %s; leave it out, or train a new model", flag, what)
	}
	for i, k := range b.Cells {
		column, given := &s.Columns[i], kind{}
		if k >= 0 && column.Role != RoleIgnored {
			given = kinds[k]
		}
		what := fmt.Sprintf("the column %q", column.Name)
		switch {
		case given.flag != "" && (given.role != column.Role && (given.role != RoleNumber || !column.IsValue()) || given.log != column.Log),
			given.flag != "" && (column.Trend != nil || column.Calendar.size() > 0):
			return refuse(given.flag, what)
		case c.HashBits > 0 && column.hasVocabulary() && c.HashBits != column.HashBits:
			return refuse("--hash", what)
		case c.MarkMissing && column.Missing > 0 && !column.Marked:
			return refuse("--mark-missing", what)
		case c.NoMarkMissing && column.Marked:
			return refuse("--no-mark-missing", what)
		case c.Case == CaseKeep && column.Role == RoleText && column.Case != CaseKeep, c.Case == CaseIgnore && column.Case != "":
			return refuse("--case", what)
		}
	}
	for _, pair := range crosses {
		if !slices.ContainsFunc(s.Crosses, func(c Column) bool {
			return slices.Contains(pair, b.Cells[c.Of[0]]) && slices.Contains(pair, b.Cells[c.Of[1]])
		}) {
			return refuse("--cross", fmt.Sprintf("the columns %q and %q", b.Name(pair[0]), b.Name(pair[1])))
		}
	}
	return nil
}

// matchResumed finds the columns of a run's schema in one of its own files, and refuses flags that now say otherwise.
func (c Choice) matchResumed(s *Table, file *raw.Columns) (*binding, error) {
	b, err := match(s, file, c.ForTest())
	if err != nil {
		return nil, err
	}
	roles, err := c.roles(file)
	if err != nil {
		return nil, err
	}
	for i, k := range b.Cells {
		column := &s.Columns[i]
		if k >= 0 && roles[k] != "" && roles[k] != column.Role || c.MinCount > 0 && column.hasVocabulary() &&
			c.MinCount != column.MinCount {
			return nil, fmt.Errorf("the flags for the column %q have changed; repeat the first command, or train into another directory",
				column.Name)
		}
	}
	return b, c.checkAgainst(s, b)
}
