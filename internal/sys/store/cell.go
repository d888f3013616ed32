package store

import "regexp"

var (
	formula = regexp.MustCompile(`^([\t\r]|[ \t\r\n]*[=+@-])`)
	decimal = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)
)

// Uncell undoes [Cell].
func Uncell(cell string) string {
	if cell != "" && Cell(cell[1:]) == cell {
		return cell[1:]
	}
	return cell
}

// Cell puts an apostrophe before text that a spreadsheet might run as a formula.
func Cell(text string) string {
	if formula.MatchString(text) && !decimal.MatchString(text) {
		return "'" + text
	}
	return text
}
