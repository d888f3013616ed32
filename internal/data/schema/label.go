package schema

import (
	"cmp"
	"fmt"
	"slices"

	"localsgd/internal/data/source/cell"
)

// Where the user names no label, it is found by its name or its place. This file refuses
// that guess if another column has as good a claim.

func openLabel(guessed, rival *Column) error {
	return fmt.Errorf("the label could be the column %q or %q; choose one with --label", guessed.Name, rival.Name)
}

// hasUsualName reports a label that is found by its name, which only the other such name can rival.
func (c *Column) hasUsualName() bool {
	return slices.Contains([]string{"label", "target"}, cell.NameKey(c.Name))
}

// isSureLabel reports a guessed label that no column can rival by its cells.
func (s *Table) isSureLabel(label *Column) bool {
	return label.hasUsualName() || meaningOf(label.Name) == anOutcome && (cell.NameKey(label.Name) != "class" || label == s.lastUsed())
}

// lastUsed is the last column that is the label or a feature.
func (s *Table) lastUsed() (last *Column) {
	for i := range s.Columns {
		if c := &s.Columns[i]; c.isFeature() || c.Role == RoleLabel {
			last = c
		}
	}
	return last
}

// guessedLabel is nil unless a new table's label was left to be guessed.
func (d *Decoder) guessedLabel() *Column {
	if d.meanings == nil || d.choice.Label != "" || d.choice.Rules.NoDoubts {
		return nil
	}
	return d.stated.Table.Find(RoleLabel)
}

// checkLabelByNames looks for another column that is named like an outcome.
func (d *Decoder) checkLabelByNames() error {
	table, label := d.stated.Table, d.guessedLabel()
	if label == nil {
		return nil
	}
	for i := range table.Columns {
		c := &table.Columns[i]
		coordinate := cell.NameKey(c.Name) == "y" && i > 0 && cell.NameKey(table.Columns[i-1].Name) == "x"
		if d.guesses(i) && (c.hasUsualName() || d.meanings[i] == anOutcome && !coordinate && !table.isSureLabel(label)) {
			return openLabel(label, c)
		}
	}
	return nil
}

// checkLabelByCells looks for a table's only column of yes and no, where that is the first, or is the last
// and the label is named class.
func (d *Decoder) checkLabelByCells(p *Profile) error {
	table, label := d.stated.Table, d.guessedLabel()
	if label == nil || table.isSureLabel(label) || d.choice.LabelIsQuantity {
		return nil
	}
	var flags []*Column
	for i := range table.Columns {
		c, t := &table.Columns[i], &p.Columns[i]
		twoValued := t.whole() && t.Highest-t.Lowest == 1 || !table.Named && t.Numbers == 0 && t.Spellings.Counts.Len == 2
		if c == label && (t.isYesOrNo() || twoValued || t.Words+t.Numbers <= fewRows) {
			return nil
		}
		if d.guesses(i) && t.isYesOrNo() {
			flags = append(flags, c)
		}
	}
	place := &table.Columns[0]
	if label != table.lastUsed() {
		place = table.lastUsed()
	}
	if len(flags) == 1 && flags[0] == place {
		return openLabel(label, place)
	}
	return nil
}

func (t *ColumnProfile) isYesOrNo() bool {
	for text := range t.Spellings.all() {
		if t.Numbers == 0 && !IsYesOrNo(string(text)) {
			return false
		}
	}
	return t.isFlag() || t.Numbers == 0 && t.Spellings.Counts.Len > 1
}

// IsYesOrNo reports yes, no, true and false, in any letter case.
func IsYesOrNo(text string) bool { return cell.IsOneOf([]byte(text), "yes", "no", "true", "false") }

// settleLabel finds the spellings of a label's classes.
func (d *Decoder) settleLabel(c *Column, t *ColumnProfile) (v verdict) {
	found := t.categories(d.letterCase(), false)
	c.Categories, c.Case, v.merged = namesOf(found.categories, 1), found.letterCase, found.merged
	if found.letterCase == CaseAuto && !found.oddCase {
		v.err = fmt.Errorf("the labels %s are both common; give --case keep if they are two classes, or --case ignore if they are one",
			found.apart)
	}
	c.DashIsZero = t.Money > 0 && t.Words == 0 && !d.choice.Rules.NoDashZeros
	if c.DashIsZero {
		c.Categories = slices.DeleteFunc(c.Categories, func(name string) bool { return c.isZero([]byte(name)) })
	}
	return v
}

// letterCase is how a new table's categories are told apart.
func (d *Decoder) letterCase() Case {
	if d.choice.Rules.PlainColumns {
		return CaseIgnore
	}
	return cmp.Or(d.choice.Case, CaseAuto)
}
