package libsvm

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"localsgd/internal/data/source/decimal"
	"localsgd/internal/data/source/raw"
)

// FuzzLine holds the fast path to the slow one, which two spaces in a row lead to.
func FuzzLine(f *testing.F) {
	for _, seed := range []string{"1 1:0.5 3:-2", "a:2 qid:1\t7:1e3 2:0 # x\r", " 12345678:12345678.12345678 123456789:1"} {
		f.Add(seed)
	}
	parse := func(text string) (rows []string) {
		record := &raw.Record{}
		err := Each(slices.Grow([]byte(text+"\n"), decimal.Slack), record, func(r *raw.Record) error {
			rows = append(rows, fmt.Sprint(r.Line, r.Row))
			return nil
		})
		return append(rows, fmt.Sprint(record.Line, err))
	}
	f.Fuzz(func(t *testing.T, text string) {
		fast, slow := parse(text), parse(strings.NewReplacer(" ", "  ", "\t", "  ").Replace(text))
		if !slices.Equal(fast, slow) {
			t.Errorf("the fast path gives %q, and the slow one %q", fast, slow)
		}
	})
}
