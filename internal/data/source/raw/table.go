package raw

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"localsgd/internal/data/source/cell"
)

// Columns describes a table.
type Columns struct {
	Width int // 0 for a file without rows
	// Names is nil if there is no header. A column without a name has "".
	Names []string
	// Spaced has, by name, the names that the file writes with other spacing.
	Spaced map[string]string
	// Categorical lists the columns that the file itself says hold categories.
	Categorical []int
	// TitleLines is the number of rows above the table.
	TitleLines int
	// Directories is the number of last columns that come from the file's path.
	Directories int
}

// AddDirectory adds a column that comes from the file's path.
func (c *Columns) AddDirectory(name string) {
	names := slices.Clone(c.Names)
	for k := len(names); k < c.Width; k++ {
		names = append(names, c.Name(k))
	}
	names = append(names, name)
	c.Names, c.Width, c.Directories = names, c.Width+1, c.Directories+1
}

// Name is column k's, made up if it has none.
func (c *Columns) Name(k int) string {
	madeUp := "column " + strconv.Itoa(k+1)
	if c.Names == nil {
		return madeUp
	}
	return cmp.Or(c.Names[k], madeUp)
}

// AddNames adds a column for each cell of a header. A repeated name gets a number.
func (c *Columns) AddNames(header [][]byte) error {
	taken := map[string]int{}
	for k, text := range header {
		if k == 0 {
			text = bytes.TrimPrefix(text, []byte("# ")) // as numpy.savetxt writes it
		}
		if err := cell.CheckText(text); err != nil {
			return fmt.Errorf("the column name %w", err)
		}
		name := cell.Clean(text)
		if name == "Unnamed: 0" { // what pandas calls an index that it has read back
			name = ""
		}
		taken[name]++
		if taken[name] > 1 && name != "" {
			name += "." + strconv.Itoa(taken[name]-1)
		}
		c.Names = append(c.Names, name)
	}
	c.Width = len(c.Names)
	c.KeepSpacing(header)
	return nil
}

// KeepSpacing notes how a header writes the last names.
func (c *Columns) KeepSpacing(header [][]byte) {
	for k, name := range c.Names[len(c.Names)-len(header):] {
		if name != "" && string(header[k]) != name && cell.Clean(header[k]) == name {
			if c.Spaced == nil {
				c.Spaced = map[string]string{}
			}
			c.Spaced[name] = string(header[k])
		}
	}
}

// Cells is a record of a table.
type Cells struct {
	List []Cell
	// Text is what the cells point into. Quoted says that they may have CSV's quotes.
	Text   []byte
	Quoted bool
	// Backslash says that a quote inside quotes is written \", and not doubled.
	Backslash bool
	// Last has the text of the last cells of List, if they are not in Text.
	Last [][]byte
	cell.Style
}

// Cell is Text[From:To], with any quotes and spaces. Number is its value if the reader
// has found it to be a plain number, and otherwise NaN. A binary format's numbers have no text.
type Cell struct {
	From, To int32
	Number   float64
}

// Plain reports whether Number is the cell's value.
func (c Cell) Plain() bool { return !math.IsNaN(c.Number) }

// At is the text of cell i, without its quotes and the spaces around it.
func (c *Cells) At(i int) []byte {
	if c.List[i].From == c.List[i].To {
		return c.unwritten(i)
	}
	return bare(c.Text[c.List[i].From:c.List[i].To], c.Quoted, c.Backslash)
}

// Untrimmed is the text of cell i with the spaces around it, or those inside its quotes.
func (c *Cells) Untrimmed(i int) []byte {
	text := bytes.TrimRight(c.Text[c.List[i].From:c.List[i].To], "\r\n")
	if inner := bytes.TrimSpace(text); c.Quoted && len(inner) >= 2 && inner[0] == '"' && inner[len(inner)-1] == '"' {
		return inner[1 : len(inner)-1]
	}
	return text
}

// IsBare is a quick test that text, which is not empty, starts and ends with no space or quote.
func IsBare(text []byte) bool { return int8(text[0]) > '"' && int8(text[len(text)-1]) > '"' }

func bare(text []byte, quoted, backslash bool) []byte {
	if IsBare(text) {
		return text
	}
	text = bytes.TrimSpace(text)
	if !quoted || len(text) < 2 || text[0] != '"' || text[len(text)-1] != '"' {
		return text
	}
	text = bytes.TrimSpace(text[1 : len(text)-1])
	if backslash {
		return []byte(unescaper.Replace(string(text)))
	}
	if bytes.IndexByte(text, '"') >= 0 {
		return bytes.ReplaceAll(text, []byte(`""`), []byte(`"`))
	}
	return text
}

var unescaper = strings.NewReplacer(`\"`, `"`, `\\`, `\`)

// unwritten is the text of a cell that has none in Text.
func (c *Cells) unwritten(i int) []byte {
	if last := i - (len(c.List) - len(c.Last)); last >= 0 {
		return c.Last[last]
	}
	return spell(c.List[i].Number)
}

// spell writes a binary format's number.
func spell(number float64) []byte {
	if math.IsNaN(number) {
		return nil
	}
	return strconv.AppendFloat(nil, number, 'f', -1, 64)
}
