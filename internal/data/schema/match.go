package schema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"localsgd/internal/data/source/cell"
	"localsgd/internal/data/source/raw"
)

// finder returns a function that finds a column by its name as written, or else by
// another spelling that only one column has. That returns -1 for none.
func finder(file *raw.Columns) func(name string) int {
	exact, loose := map[string]int{}, map[string]int{}
	for k := range file.Names {
		name := file.Name(k)
		exact[name] = k + 1
		if _, taken := loose[cell.NameKey(name)]; taken {
			loose[cell.NameKey(name)] = 0
		} else {
			loose[cell.NameKey(name)] = k + 1
		}
	}
	return func(name string) int {
		if k := exact[name]; k > 0 {
			return k - 1
		}
		return loose[cell.NameKey(name)] - 1
	}
}

func listColumns(file *raw.Columns) string {
	if file.Names == nil {
		return fmt.Sprintf("the file has no header, and its columns are 1 to %d", file.Width)
	}
	return fmt.Sprintf("its columns, 1 to %d, are %s", file.Width, quoteAll(file.Names))
}

// resolve finds a name, a position from 1 (or from -1 at the end), or a range of positions.
func resolve(file *raw.Columns, find func(string) int, text string) (first, last int, ok bool) {
	text = strings.TrimSpace(text)
	position, err := strconv.Atoi(text)
	// Spelled loosely, the range 2-5 would be the column named 25.
	if k := find(text); k >= 0 && (strings.Trim(text, "+-0123456789") != "" || file.Names[k] == text) {
		return k, k, true
	}
	end := position
	if position < 0 {
		position, end = file.Width+1+position, file.Width+1+position
	} else if from, to, _ := strings.Cut(text, "-"); err != nil {
		position, _ = strconv.Atoi(from) // 0 is out of range
		end, _ = strconv.Atoi(to)
	}
	return position - 1, end - 1, position >= 1 && position <= end && end <= file.Width
}

// roles applies a choice to the file's columns. Those that it leaves alone get "".
func (c Choice) roles(file *raw.Columns) ([]Role, error) {
	roles, find := make([]Role, file.Width), finder(file)
	give := func(flag string, role Role) func(k int) error {
		return func(k int) error {
			if roles[k] != "" && roles[k] != role {
				return fmt.Errorf("the column %q cannot be both the %s and given to %s", file.Name(k), roles[k], flag)
			}
			roles[k] = role
			return nil
		}
	}
	giveOne := func(flag, text string, role Role) error {
		if text == "" {
			return nil
		}
		first, last, ok := resolve(file, find, text)
		if !ok || first != last {
			return fmt.Errorf("%s %q names no column; %s", flag, text, listColumns(file))
		}
		return give(flag, role)(first)
	}
	err := cmp.Or(giveOne("--label", c.Label, RoleLabel), giveOne("--weight", c.Weight, RoleWeight),
		giveOne("--offset", c.Offset, RoleOffset), giveOne("--exposure", c.Exposure, RoleExposure),
		eachListed(file, find, "--ignore", c.Ignore, give("--ignore", RoleIgnored)))
	if len(file.Names) > 1 && file.Names[0] == "" && roles[0] == "" { // the row numbers of pandas or R
		roles[0] = RoleIgnored
	}
	return roles, err
}

// chooseTable starts a schema from a file, with every feature taken for a number. Unless
// the user chose one, the label is the column with a label's usual name, or else the last
// that is not free text. If features is above 0, a file with just that many other columns has no label.
func chooseTable(file *raw.Columns, choice Choice, features int) (*Table, error) {
	roles, err := choice.roles(file)
	if err != nil {
		return nil, err
	}
	if k, _, ok := resolve(file, finder(file), choice.Group); ok && choice.Group != "" && roles[k] == "" {
		roles[k] = RoleIgnored
	}
	var free []int
	for k, role := range roles {
		if role == "" {
			free, roles[k] = append(free, k), RoleNumber
		}
	}
	if choice.Label == "" && len(free) > 0 && len(free) != features {
		own, _ := slices.BinarySearch(free, file.Width-file.Directories) // a directory is the label only by its name
		last, find := max(own, 1)-1, finder(file)
		kinds, _, err := choice.kinds(file)
		if err != nil {
			return nil, err
		}
		time, _, timed := resolve(file, find, choice.Time)
		for last > 0 && (kinds[free[last]].role == RoleWords || timed && choice.Time != "" && free[last] == time) {
			last--
		}
		label := free[last]
		for _, usual := range []string{"class", "target", "label"} { // the last one found wins
			if k := find(usual); k >= 0 && roles[k] == RoleNumber && kinds[k].role != RoleWords {
				label = k
			}
		}
		roles[label] = RoleLabel
	}
	s := &Table{Named: file.Names != nil}
	for k, role := range roles {
		s.Columns = append(s.Columns, Column{Name: file.Name(k), Header: file.Spaced[file.Name(k)], Role: role})
	}
	switch found := s.Features(); {
	case features > 0 && found != features:
		return nil, fmt.Errorf("the model has %d features without names, which are matched by position, and the table has %d; "+
			"use --label and --ignore to leave just those", features, found)
	case found == 0:
		return nil, errors.New("no column is left for features; if the cells have another character between them than a comma, " +
			"semicolon, tab, | or space, name it with --separator")
	}
	return s, nil
}

// binding says where a schema's columns are in one file.
type binding struct {
	*raw.Columns
	// Cells has, for each column of the schema, its place in a record, or -1.
	Cells []int
	// Unused names the file's columns that the schema does not know.
	Unused   []string
	labelled bool
}

// identity binds a schema to the file that it was chosen from.
func identity(file *raw.Columns) *binding {
	b := &binding{Columns: file, Cells: make([]int, file.Width)}
	for k := range b.Cells {
		b.Cells[k] = k
	}
	return b
}

// match finds a schema's columns in a file: by name if both have names, and otherwise
// by position. Only the features must be there. The choice may point to a label or
// weight that has another name.
func match(s *Table, file *raw.Columns, choice Choice) (*binding, error) {
	b := &binding{Columns: file, Cells: slices.Repeat([]int{-1}, len(s.Columns))}
	roles, err := choice.roles(file)
	if err != nil {
		return nil, err
	}
	if s.Named && file.Names != nil {
		err = b.byName(s, roles)
	} else {
		err = b.byPosition(s, roles)
	}
	if err != nil {
		return nil, err
	}
	used := make([]bool, file.Width)
	for i, c := range s.Columns {
		if c.Role == RoleLabel || c.Role == RoleWeight || c.isOffset() {
			if k := slices.Index(roles, c.Role); k >= 0 {
				b.Cells[i] = k
			}
		}
		if b.Cells[i] >= 0 {
			used[b.Cells[i]] = true
		}
	}
	if choice.Weight != "" && s.Find(RoleWeight) == nil {
		return nil, errors.New("--weight cannot be used, since the model was trained without a column of weights")
	}
	for _, role := range []Role{RoleOffset, RoleExposure} {
		if c := s.Find(role); c == nil && slices.Contains(roles, role) {
			return nil, fmt.Errorf("--%s cannot be used, since the model was trained without it", role)
		} else if c != nil && !b.has(s, role) {
			return nil, fmt.Errorf("it lacks the column %q, the %s that every prediction needs; %s", c.Name, role, listColumns(file))
		}
	}
	for k, role := range roles {
		if role == "" && !used[k] {
			b.Unused = append(b.Unused, file.Name(k))
		}
	}
	return b, nil
}

func (b *binding) byName(s *Table, roles []Role) error {
	find := finder(b.Columns)
	known := make(map[string]bool, len(s.Columns))
	for _, c := range s.Columns {
		known[c.Name] = true
	}
	var lacking []string
	for i, c := range s.Columns {
		k := find(c.Name)
		if k >= 0 && b.Name(k) != c.Name && known[b.Name(k)] {
			k = -1 // a_b cannot stand in for ab, if training had both
		}
		if k >= 0 && (roles[k] == "" || !c.isFeature() && roles[k] != RoleIgnored) {
			b.Cells[i] = k
		} else if c.isFeature() {
			lacking = append(lacking, c.Name)
		}
	}
	if len(lacking) > 0 {
		return fmt.Errorf("it lacks the column(s) %s of the training data; %s", quoteAll(lacking), listColumns(b.Columns))
	}
	return nil
}

// byPosition tries the training data's columns whole, and then without those that
// new data tends to lack.
func (b *binding) byPosition(s *Table, roles []Role) error {
	var free []int
	for k, role := range roles {
		if role == "" {
			free = append(free, k)
		}
	}
	var fits [][]int
	for _, absent := range [][]Role{{}, {RoleLabel}, {RoleLabel, RoleWeight}, {RoleIgnored}, {RoleIgnored, RoleWeight},
		{RoleIgnored, RoleLabel, RoleWeight}} {
		var present []int
		for i, c := range s.Columns {
			if !slices.Contains(absent, c.Role) && (c.isFeature() || c.Role == RoleIgnored || !slices.Contains(roles, c.Role)) {
				present = append(present, i)
			}
		}
		if len(present) == len(free) && !slices.ContainsFunc(fits, func(fit []int) bool { return slices.Equal(fit, present) }) {
			fits = append(fits, present)
		}
	}
	if len(fits) != 1 {
		return fmt.Errorf("without a header in both files, columns are matched by position, but this one has %d and the training data "+
			"had %d; give both the same columns, or a header",
			b.Width, len(s.Columns))
	}
	for n, i := range fits[0] {
		b.Cells[i] = free[n]
	}
	return nil
}

// has reports whether the file holds the schema's column of a role.
func (b *binding) has(s *Table, role Role) bool {
	i := slices.IndexFunc(s.Columns, func(c Column) bool { return c.Role == role })
	return i >= 0 && i < len(b.Cells) && b.Cells[i] >= 0
}
