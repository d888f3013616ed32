package raw

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
)

// Dialect is what the user has said of how text files are written. An empty field, or
// "auto", leaves the matter to the file. It is stored in model files.
type Dialect struct {
	Encoding string `json:"encoding,omitempty"`
	// Separator is one character. A space stands for any run of spaces and tabs.
	Separator string `json:"separator,omitempty"`
	// Header is "yes" or "no".
	Header string `json:"header,omitempty"`
}

// Or fills the empty fields from another dialect, and then empties those that are "auto".
func (d Dialect) Or(other Dialect) Dialect {
	pick := func(mine, theirs string) string {
		if mine == "auto" {
			return ""
		}
		return cmp.Or(mine, theirs)
	}
	return Dialect{pick(d.Encoding, other.Encoding), pick(d.Separator, other.Separator), pick(d.Header, other.Header)}
}

// String gives the flags that make the dialect.
func (d Dialect) String() string {
	var flags []string
	for _, flag := range [][2]string{{"encoding", d.Encoding}, {"separator", SeparatorName(d.Separator)}, {"header", d.Header}} {
		if flag[1] != "" {
			flags = append(flags, fmt.Sprintf("--%s %s", flag[0], flag[1]))
		}
	}
	return strings.Join(flags, " ")
}

// ParseEncoding checks the name of an encoding, and gives its usual spelling.
func ParseEncoding(name string) (string, error) {
	if strings.EqualFold(name, "auto") {
		return "auto", nil
	}
	encoding, err := htmlindex.Get(name)
	if err != nil {
		return "", errors.New("use a name such as utf-8, windows-1252, iso-8859-2, shift_jis or gbk")
	}
	return htmlindex.Name(encoding)
}

var separatorNames = map[string]string{",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "space"}

// SeparatorName is a separator as it can be typed without quotes, if there is such a word.
func SeparatorName(separator string) string { return cmp.Or(separatorNames[separator], separator) }

// ParseSeparator takes a character or its name, and gives the character.
func ParseSeparator(text string) (string, error) {
	for separator, name := range separatorNames {
		if strings.EqualFold(text, name) {
			return separator, nil
		}
	}
	switch {
	case text == "auto":
		return text, nil
	case text == `\t`:
		return "\t", nil
	case text == `\x01`: // Hive's
		return "\x01", nil
	case len(text) == 1 && strings.ContainsAny(text, ",;\t| :^~!@&*/=\x01\x1f"):
		return text, nil
	}
	return "", errors.New(`use comma, semicolon, tab, bar, space, \x01, or one of the characters ,;|:^~!@&*/=`)
}

// Skipped counts the lines that are not rows of data.
type Skipped struct {
	// Empty rows have no cells, or only empty ones. In LIBSVM text they include comments.
	Empty, Comments, Headers int64
}

// Add counts more lines.
func (s *Skipped) Add(other Skipped) {
	s.Empty, s.Comments, s.Headers = s.Empty+other.Empty, s.Comments+other.Comments, s.Headers+other.Headers
}
