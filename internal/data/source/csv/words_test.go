package csv

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"localsgd/internal/data/source/decimal"
	"localsgd/internal/data/source/raw"
)

// FuzzSplitBare checks that the way for words gives the cells that the way for numbers does.
func FuzzSplitBare(f *testing.F) {
	f.Add("68fd1e64,12345678,123456789,,1e5,-3.25,007,é,12 ,\"a,b\", 4,x\r", false)
	f.Add("1,5;abcdefghijklmnopq;;0;12345678x", true)
	f.Fuzz(func(t *testing.T, line string, semicolons bool) {
		syntax, mark := Syntax{Separator: ','}, byte('.')
		if semicolons {
			syntax, mark = Syntax{Separator: ';'}, ','
		}
		text := slices.Grow([]byte(strings.TrimSuffix(line, "\n")+"\n"), decimal.Slack)
		split := func(before float64) string {
			r := &raw.Cells{List: []raw.Cell{{Number: before}}}
			next, lines, err := syntax.split(r, text, 0, mark)
			if err != nil {
				return err.Error()
			}
			return fmt.Sprint(r.List, next, lines)
		}
		if afterWords, afterNumbers := split(math.NaN()), split(1); afterWords != afterNumbers {
			t.Errorf("%s after words, and %s after numbers", afterWords, afterNumbers)
		}
	})
}
