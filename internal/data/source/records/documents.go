package records

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
)

var (
	startOfRecord = regexp.MustCompile(`\A\x{feff}?\s*\{\s*("([^"\\\n]|\\.)*"\s*:|\}\s*\n)`)
	// A first line that ends in the middle of a record is indented JSON.
	startOfDocument = regexp.MustCompile(`\A\x{feff}?\s*(\[\s*\{\s*["}]|\{[ \t\r]*\n\s*")`)
	startOfOther    = regexp.MustCompile(`\A\x{feff}?\s*\[\s*(\[\s*["\d-]|\]\s*\z)`)
)

// AreLines reports whether text starts with a record. One on the next few lines counts too,
// so that a comment above the records is refused, and they are not cut at their commas.
func AreLines(head []byte) bool {
	const examined = 4
	lines := bytes.SplitN(head, []byte{'\n'}, examined+1)
	return startOfRecord.Match(head) || slices.ContainsFunc(lines[:min(examined, len(lines))], func(line []byte) bool {
		return startOfRecord.Match(line) && json.Valid(line)
	})
}

// IsDocument reports whether text starts with an array of records, or with one that takes several lines.
func IsDocument(head []byte) bool { return startOfDocument.Match(head) }

// AreOther reports whether text starts with an array of arrays, or is an empty one.
func AreOther(head []byte) bool { return startOfOther.Match(head) }

// Lines reads such a document as a line for each record. A record may take up to so many bytes.
func Lines(document *bufio.Reader, longest int64) io.Reader {
	limited := &io.LimitedReader{R: document, N: longest}
	head, _ := document.Peek(document.Buffered())
	l := &lines{
		limited: limited, longest: longest, decoder: json.NewDecoder(limited), array: bytes.HasPrefix(bytes.TrimSpace(head), []byte("[")),
	}
	if l.array {
		_, l.err = l.decoder.Token()
	}
	return l
}

type lines struct {
	limited *io.LimitedReader
	longest int64
	decoder *json.Decoder
	array   bool
	records int
	record  json.RawMessage
	ready   bytes.Buffer
	err     error
}

func (l *lines) Read(p []byte) (int, error) {
	for l.ready.Len() < len(p) && l.err == nil {
		if l.err = l.next(); l.err != nil && l.err != io.EOF { //nolint:errorlint // only the true end is not wrapped
			l.err = fmt.Errorf("the JSON is cut short, damaged or too long after record %d (%s); mend it, or write a record a line",
				l.records, l.err.Error())
		}
	}
	if l.ready.Len() == 0 {
		return 0, l.err
	}
	return l.ready.Read(p)
}

func (l *lines) next() error {
	l.limited.N = l.longest
	if l.array && !l.decoder.More() {
		if _, err := l.decoder.Token(); err != nil {
			return fmt.Errorf("the array does not end: %w", err)
		}
		if _, err := l.decoder.Token(); !errors.Is(err, io.EOF) {
			return errors.New("there is more after the array")
		}
		return io.EOF
	}
	if err := l.decoder.Decode(&l.record); errors.Is(err, io.EOF) && l.array {
		return io.ErrUnexpectedEOF
	} else if err != nil {
		return err
	}
	l.records++
	return errors.Join(json.Compact(&l.ready, l.record), l.ready.WriteByte('\n'))
}
