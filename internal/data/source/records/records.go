// Package records reads JSON objects as the rows of a table: one a line, or an array of them.
// A key is a column, and a nested object has one for each of its own, named as in address.town.
package records

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"localsgd/internal/data/source/cell"
	"localsgd/internal/data/source/decimal"
	"localsgd/internal/data/source/raw"
)

// MaxKeys is the limit on the different keys of an input.
const MaxKeys = 10_000

var byteOrderMark = []byte("\ufeff")

// Key is what the records hold under one name.
type Key struct {
	Name string
	// Plain says that some value is a number, a string or a truth value, and Lists that some is an array.
	Plain, Lists bool
}

// Keys lists keys in the order in which they were met, up to one more than MaxKeys.
type Keys struct {
	List   []Key
	places map[string]int
}

// Add notes a key, or more of what it holds.
func (keys *Keys) Add(key Key) {
	if k, known := keys.places[key.Name]; known {
		keys.List[k].Plain, keys.List[k].Lists = keys.List[k].Plain || key.Plain, keys.List[k].Lists || key.Lists
	} else if len(keys.List) <= MaxKeys {
		if keys.places == nil {
			keys.places = map[string]int{}
		}
		key.Name = strings.Clone(key.Name)
		keys.places[key.Name], keys.List = len(keys.List), append(keys.List, key)
	}
}

// Scan adds the keys of whole lines. It leaves it to [Layout.Each] to refuse what is no JSON.
func (keys *Keys) Scan(text []byte) {
	for line := range bytes.Lines(text) {
		eachValue(gjson.ParseBytes(bytes.TrimPrefix(line, byteOrderMark)), "", 0, func(name string, value gjson.Result) {
			keys.Add(Key{name, value.Type != gjson.Null && value.Type != gjson.JSON, value.Type == gjson.JSON})
		})
	}
}

// eachValue visits what an object holds, and what the objects in it hold.
func eachValue(object gjson.Result, prefix string, depth int, visit func(name string, value gjson.Result)) {
	const deepest = 32
	if !object.IsObject() {
		return
	}
	object.ForEach(func(key, value gjson.Result) bool {
		if value.IsObject() && depth < deepest {
			eachValue(value, prefix+key.Str+".", depth+1, visit)
		} else {
			visit(prefix+key.Str, value)
		}
		return true
	})
}

// Layout gives each key its column.
type Layout struct {
	raw.Columns
	// Lists names the columns that hold only arrays, and so count as missing.
	Lists []string
	// places has -1 for a key that is only ever null, and an object otherwise.
	places map[string]int
}

// Layout makes a table of the keys.
func (keys *Keys) Layout() (*Layout, error) {
	if len(keys.List) > MaxKeys {
		return nil, fmt.Errorf("the records have more than %d different keys, the limit; %s", MaxKeys, oneRecordARow)
	}
	l, objects := &Layout{places: map[string]int{}}, map[string]bool{}
	for _, key := range keys.List {
		for i := range len(key.Name) {
			objects[key.Name[:i]] = objects[key.Name[:i]] || key.Name[i] == '.'
		}
	}
	var names [][]byte
	for _, key := range keys.List {
		if l.places[key.Name] = -1; key.Plain || key.Lists || !objects[key.Name] {
			l.places[key.Name], names = len(names), append(names, []byte(key.Name))
		}
		if key.Lists && !key.Plain {
			l.Lists = append(l.Lists, key.Name)
		}
	}
	return l, l.AddNames(names)
}

const oneRecordARow = `write a record for each row, as pandas does with to_json(orient="records")`

// ErrNotRecords reports JSON that holds a table in some other way.
var ErrNotRecords = errors.New("this JSON is no list of records; " + oneRecordARow)

// Each passes the records in whole lines of text to visit. After an error, record.Line is its line.
func (l *Layout) Each(text []byte, record *raw.Record, visit func(*raw.Record) error) (skipped raw.Skipped, err error) {
	r := &record.Cells
	*r = raw.Cells{List: r.List, Text: r.Text[:0], Style: cell.Style{Mark: '.', DateOrders: make([]cell.DateOrder, l.Width)}}
	record.Line = 0
	seen := make([]int64, l.Width) // the last line that had each key
	for line := range bytes.Lines(text) {
		record.Line++
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, byteOrderMark)); len(line) == 0 {
			skipped.Empty++
			continue
		}
		if err := check(line); err != nil {
			return skipped, err
		}
		r.List = r.List[:0]
		for range l.Width {
			r.List = append(r.List, raw.Cell{Number: math.NaN()})
		}
		eachValue(gjson.ParseBytes(line), "", 0, func(name string, value gjson.Result) {
			switch k, known := l.places[name]; {
			case !known:
				err = fmt.Errorf("the key %q was not there when the file was first read", name)
			case k < 0:
			case seen[k] == record.Line:
				err = fmt.Errorf("the record has the key %q twice; keep one", name)
			case value.Type == gjson.JSON && !slices.Contains(l.Lists, name):
				err = fmt.Errorf("the key %q holds an array here, and plain values elsewhere; spread it over keys of its own", name)
			default:
				r.List[k], seen[k] = appendCell(r, value), record.Line
			}
		})
		if err == nil {
			err = visit(record)
		}
		if err != nil {
			return skipped, err
		}
	}
	return skipped, nil
}

// notANumber finds what Python's json writes for a missing number, and the strings that it must not be looked for in.
var notANumber = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN`)

func check(line []byte) error {
	if !json.Valid(line) {
		line = notANumber.ReplaceAllFunc(line, func(found []byte) []byte { return bytes.Replace(found, []byte("NaN"), []byte("null"), 1) })
		if err := json.Unmarshal(line, new(json.RawMessage)); err != nil {
			return fmt.Errorf("the line is not one whole JSON record (%w); mend or remove it", err)
		}
	}
	if line[0] != '{' {
		return fmt.Errorf("%s is no record; each must be an object, such as {\"x\": 1}", decimal.Quote(line))
	}
	return nil
}

func appendCell(r *raw.Cells, value gjson.Result) raw.Cell {
	c := raw.Cell{From: int32(len(r.Text)), Number: math.NaN()}
	switch value.Type {
	case gjson.Null, gjson.JSON:
	case gjson.String:
		r.Text = append(r.Text, value.Str...)
	case gjson.True, gjson.False:
		r.Text = append(r.Text, value.Raw...)
	case gjson.Number:
		if !math.IsNaN(value.Num) {
			r.Text = append(r.Text, value.Raw...)
		}
		if !math.IsInf(value.Num, 0) {
			c.Number = value.Num
		}
	}
	c.To = int32(len(r.Text))
	return c
}
