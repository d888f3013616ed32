package jobs

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"localsgd/internal/sys/fault"
)

// maxKeys keeps the TOML library's search for repeated keys short.
const maxKeys = 1000

// document is a TOML file that remembers the order and the lines of its keys.
type document struct {
	path string
	text []byte
	// offsets gives the first place of each dotted key.
	offsets map[string]int
}

// field is a key and its value.
type field struct {
	// key is in lower case, with hyphens for underscores; dotted is as written.
	key, dotted string
	value       any
	// place is FILE:LINE.
	place string
}

func (f field) errorf(format string, args ...any) error {
	return fault.Input("%s: %s %w", f.place, quote(f.dotted), fmt.Errorf(format, args...))
}

// decode returns the document and its top-level fields.
func decode(path string, raw []byte) (*document, []field, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, nil, fault.Input("%s: %w", path, err)
	}
	d := &document{path: path, text: text, offsets: map[string]int{}}
	d.locateKeys()
	if len(d.offsets) > maxKeys {
		return nil, nil, fault.Input("%s has more than %d keys; is it a sweep's specification?", path, maxKeys)
	}
	var table map[string]any
	if err := toml.Unmarshal(text, &table); err != nil {
		return nil, nil, d.syntaxError(err)
	}
	fields, err := d.fields("", table)
	return d, fields, err
}

func (d *document) syntaxError(err error) error {
	cause := strings.TrimPrefix(err.Error(), "toml: ")
	located, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return fault.Input("%s: %s", d.path, cause)
	}
	row, column := located.Position()
	lines := bytes.Split(d.text, []byte("\n"))
	line := bytes.TrimSpace(lines[max(0, min(row, len(lines))-1)])
	return fault.Input("%s:%d:%d: %s, in %#.100q; the file must be TOML in UTF-8, with text in straight \"quotes\" and lists in [brackets]",
		d.path, row, column, cause, line)
}

// locateKeys leaves syntax errors for Unmarshal to report.
func (d *document) locateKeys() {
	var parser unstable.Parser
	parser.Reset(d.text)
	table, listed := "", map[string]int{}
	for parser.NextExpression() {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			d.locate(table, node)
		} else if table = d.locate("", node); node.Kind == unstable.ArrayTable {
			name := strings.TrimSuffix(table, ".")
			table = numberedTable(name, listed[name])
			d.offsets[table], table = d.offsets[name], table+"."
			listed[name]++
		}
	}
}

func (d *document) knows(dotted string) bool {
	_, known := d.offsets[dotted]
	return known
}

// locate records the keys of a node, and returns the prefix of the keys within it.
func (d *document) locate(prefix string, node *unstable.Node) string {
	for parts := node.Key(); parts.Next() && len(d.offsets) <= maxKeys; prefix += "." {
		prefix += string(parts.Node().Data)
		if _, seen := d.offsets[prefix]; !seen {
			d.offsets[prefix] = int(parts.Node().Raw.Offset)
		}
	}
	if node.Kind == unstable.KeyValue && node.Value().Kind == unstable.InlineTable {
		for members := node.Value().Children(); members.Next(); {
			d.locate(prefix, members.Node())
		}
	}
	return prefix
}

// fields lists a table in the order of the file.
func (d *document) fields(prefix string, table map[string]any) ([]field, error) {
	var fields []field
	for _, name := range slices.SortedFunc(maps.Keys(table), func(a, b string) int { return d.offsets[prefix+a] - d.offsets[prefix+b] }) {
		line := 1 + bytes.Count(d.text[:d.offsets[prefix+name]], []byte("\n"))
		key := strings.TrimLeft(strings.ToLower(strings.ReplaceAll(name, "_", "-")), "-")
		f := field{key, prefix + name, table[name], fmt.Sprintf("%s:%d", d.path, line)}
		if at := slices.IndexFunc(fields, func(other field) bool { return other.key == key }); at >= 0 {
			return nil, f.errorf("repeats %s; give it once", quote(fields[at].dotted))
		}
		fields = append(fields, f)
	}
	return fields, nil
}

// table lists the fields within f.
func (d *document) table(f field) ([]field, error) {
	table, ok := f.value.(map[string]any)
	if !ok {
		return nil, f.errorf("must be a table: write [%s] on a line of its own", f.key)
	}
	return d.fields(f.dotted+".", table)
}

// texts gives a list's values as a command line would spell them. One value stands
// for a list of one.
func (f field) texts() ([]string, error) {
	values, isList := f.value.([]any)
	if !isList {
		values = []any{f.value}
	}
	texts := make([]string, len(values))
	for i, value := range values {
		var err error
		texts[i], err = f.spell(value)
		if err != nil {
			return nil, err
		}
	}
	return texts, nil
}

// spell joins a list with commas, as train and sbatch both take them.
func (f field) spell(value any) (string, error) {
	switch value := value.(type) {
	case map[string]any:
		return "", f.errorf("holds a table; give numbers or quoted text")
	case []any:
		texts, err := field{f.key, f.dotted, value, f.place}.texts()
		return strings.Join(texts, ","), err
	case string:
		if strings.ContainsRune(value, 0) {
			return "", f.errorf("holds a NUL character, which no command line can carry")
		}
	}
	return fmt.Sprint(value), nil
}

// whole reads a whole number within a range.
func (f field) whole(low, high int) (int, error) {
	text, err := f.spell(f.value)
	if err != nil {
		return 0, err
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || number < float64(low) || number > float64(high) || number != float64(int(number)) {
		return 0, f.errorf("is %q; use a whole number from %d to %d", text, low, high)
	}
	return int(number), nil
}

// positive reads a number above 0.
func (f field) positive() (float64, error) {
	text, err := f.spell(f.value)
	if err != nil {
		return 0, err
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || !(number > 0) || math.IsInf(number, 1) {
		return 0, f.errorf("is %q; use one number above 0, such as 1e-3", text)
	}
	return number, nil
}

// suggestion offers the known name that is nearest to a mistyped one, if any is near.
func suggestion(name string, known []string) string {
	advice, least := "", 3
	for _, candidate := range known {
		if d := editDistance(name, candidate); d < least && d < len(name) {
			advice, least = "; did you mean "+candidate+"?", d
		}
	}
	return advice
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
