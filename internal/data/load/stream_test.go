package load

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"localsgd/collective"
	"localsgd/internal/data/schema"
)

// streamed gives rows without a known label the label 99.
func streamed(paths []string, choice schema.Choice, known schema.Schema) (rows []stored, err error) {
	stream := Stream[[]stored]{
		Paths: paths, Columns: choice, Schema: &known,
		NewAdder: func() func(*[]stored, *StreamRow) { return addStreamed(known.Features) },
		Take: func(batch *[]stored) error {
			rows = append(rows, *batch...)
			return nil
		},
	}
	_, err = stream.Run(collective.Solo())
	return rows, err
}

func addStreamed(features int) func(*[]stored, *StreamRow) {
	return func(batch *[]stored, row *StreamRow) {
		got := stored{99, row.Weight, map[uint32]float64{}}
		if row.Known {
			got.Label = row.Target
		}
		for k, feature := range row.Index {
			if k > 0 && feature <= row.Index[k-1] || int(feature) >= features || math.IsNaN(row.Values[k]) {
				panic(fmt.Sprint("a malformed row: ", row))
			}
			got.Values[feature] = row.Values[k]
		}
		*batch = append(*batch, got)
	}
}

func TestStream(t *testing.T) {
	fromLIBSVM := mustLoad(t, Options{Paths: saved(t, "1 1:1\n0 2:1\n")}).Schema
	fromTable := mustLoad(t, Options{Paths: saved(t, "id,a,b,y\n7,1,2,0\n8,3,4,1\n"),
		Columns: schema.Choice{Ignore: []string{"id"}}}).Schema
	fromWords := mustLoad(t, Options{Paths: saved(t, "a,y\nred,No\nblue,Yes\n")}).Schema
	for _, c := range []struct {
		known  schema.Schema
		text   string
		choice schema.Choice
		want   []stored
	}{
		{fromLIBSVM, "1 2:5 3:1\n7 1:1\n", schema.Choice{}, []stored{dense(1, 0, 5), dense(99, 1)}},
		{fromLIBSVM, "1:0.5 2:3\n2:4\n 1:2\n", schema.Choice{}, []stored{dense(99, 0.5, 3), dense(99, 0, 4), dense(99, 2)}},
		{fromLIBSVM, "5,6\n", schema.Choice{}, []stored{dense(99, 5, 6)}},
		{fromLIBSVM, "p,q,r\n1,5,6\n", schema.Choice{Label: "p"}, []stored{dense(1, 5, 6)}},
		{fromTable, "B,extra,A\n5,x,6\n", schema.Choice{}, []stored{dense(99, 6, 5)}},
		{fromTable, "a,b,y\n5,6,\n,,1\n", schema.Choice{}, []stored{dense(99, 5, 6), dense(1, 2, 3)}},
		{fromTable, "a,b,truth\n5,6,0\n", schema.Choice{Label: "truth"}, []stored{dense(-1, 5, 6)}},
		{fromTable, "9,5,6,1\n", schema.Choice{}, []stored{dense(1, 5, 6)}},
		{fromTable, "5,6\n", schema.Choice{}, []stored{dense(99, 5, 6)}},
		{fromTable, "1 2:6\n", schema.Choice{}, []stored{dense(1, 0, 6)}},
		{fromWords, "RED,yes\n", schema.Choice{}, []stored{dense(1, 0, 1)}},
		{fromWords, "a\nblue\n\"\"\ngreen\n", schema.Choice{}, []stored{dense(99, 1), dense(99), dense(99)}},
		{fromWords, "blue\nred\n", schema.Choice{}, []stored{dense(99, 1), dense(99, 0, 1)}},
	} {
		got, err := streamed(saved(t, c.text), c.choice, c.known)
		if err != nil {
			t.Fatalf("%q: %v", c.text, err)
		}
		equal(t, c.text, got, c.want)
	}
	for _, c := range []struct {
		known       schema.Schema
		text, cause string
	}{
		{fromLIBSVM, "1 1:1\n\n1 1:x\n", "a:3: feature 1"},
		{fromLIBSVM, "1:0.5 1:3\n", "trained without such weights"},
		{fromLIBSVM, "1,2,3,4\n", "the model has 2 features without names"},
		{fromLIBSVM, "", "no rows"},
		{fromTable, "1,2,3\n", "matched by position"}, // the id may be gone, or the label
		{fromTable, "a,b\n1,2\n3,x\n", `a:3: column "b"`},
	} {
		if _, err := streamed(saved(t, c.text), schema.Choice{}, c.known); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%q: want %q, got: %v", c.text, c.cause, err)
		}
	}
}
