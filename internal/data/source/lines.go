package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"localsgd/internal/data/source/csv"
	"localsgd/internal/data/source/decimal"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/cluster"
)

// MaxLineBytes is the limit on a line of text.
const MaxLineBytes = 256 << 20

// PieceBytes of text stay in the second-level cache between reading and parsing. Only tests change it.
var PieceBytes int64 = 512 << 10

var errLongLine = fmt.Errorf("the line is longer than the limit of %d MiB; is this a text file, with every quote closed?", MaxLineBytes>>20)

// lineCutter cuts a rank's share of text files into pieces of whole lines.
//
// Plain files are shared out by byte range, and a line belongs to the range that
// it starts in. A stream can only be decoded from its start: if there are enough
// of them each rank takes its own, and otherwise all decode and take turns to parse.
type lineCutter struct {
	files []File
	// framing is nil if every line is a row.
	framing framing
	lock    sync.Mutex
	tasks   []cutTask

	stream io.ReadCloser // of tasks[0]
	carry  []byte        // the start of a line that the last piece cut off
	turn   int
}

// framing keeps together the lines of a row that takes several.
type framing interface {
	// align moves the edge of a piece of a plain file on to where a row starts.
	align(file int, offset int64) int64
	// lastEnd is where the last whole row ends in a stream's text from an offset on, or 0.
	lastEnd(file int, offset int64, text []byte) int
}

type cutTask struct {
	file     int
	from, to int64
	// Of a stream's pieces, this rank parses those that are offset modulo every.
	offset, every int
}

func newLineCutter(files []File, rank, ranks int) *lineCutter {
	var plainBytes int64
	streams := 0
	for _, f := range files {
		if f.Stream {
			streams++
		} else {
			plainBytes += f.Size
		}
	}
	first, end := cluster.Share(plainBytes, rank, ranks)
	c := &lineCutter{files: files}
	stream := 0
	for i, f := range files {
		switch {
		case !f.Stream:
			if from, to := max(first, 0), min(end, f.Size); from < to {
				c.tasks = append(c.tasks, cutTask{file: i, from: from, to: to})
			}
			first, end = first-f.Size, end-f.Size
			continue
		case streams < ranks:
			c.tasks = append(c.tasks, cutTask{file: i, offset: rank, every: ranks})
		case stream%ranks == rank:
			c.tasks = append(c.tasks, cutTask{file: i, every: 1})
		}
		stream++
	}
	return c
}

// next leaves a piece in *text, ending in "\n" unless it is empty, or returns io.EOF.
func (c *lineCutter) next(text *[]byte) (at Span, err error) {
	at, to, err := c.claim(text)
	if err == nil && !c.files[at.File].Stream {
		var start int64
		*text, start, err = readLines(c.files[at.File], at.Offset, to, *text)
		if len(*text) > 0 {
			at.Offset = start
		}
	}
	if err != nil {
		return at, err
	}
	*text = padLines(*text)
	at.Lines = int64(bytes.Count(*text, []byte{'\n'}))
	return at, nil
}

// padLines ends text with a line break, and gives it the spare capacity that parsers need.
func padLines(text []byte) []byte {
	if n := len(text); n > 0 && text[n-1] != '\n' {
		text = append(text, '\n')
	}
	return slices.Grow(text, decimal.Slack)
}

// claim takes the next byte range, or decodes the next piece of a stream.
func (c *lineCutter) claim(text *[]byte) (at Span, to int64, err error) {
	c.lock.Lock()
	defer c.lock.Unlock()
	for len(c.tasks) > 0 {
		task := &c.tasks[0]
		at = Span{File: task.file, Offset: task.from}
		if !c.files[task.file].Stream {
			to = min(task.from+PieceBytes, task.to)
			task.from = to
			if to == task.to {
				c.tasks = c.tasks[1:]
			}
			if c.framing != nil {
				// Only a quote that is never closed reaches the limit, and reading it says so.
				at.Offset = c.framing.align(at.File, at.Offset)
				to = min(c.framing.align(at.File, to), at.Offset+PieceBytes+MaxLineBytes)
			}
			if at.Offset < to {
				return at, to, nil
			}
			continue
		}
		mine := c.turn%task.every == task.offset
		c.turn++
		*text, err = c.decodePiece(at, *text)
		task.from += int64(len(*text))
		if errors.Is(err, io.EOF) {
			c.Close()
			c.tasks = c.tasks[1:]
		} else if err != nil {
			c.tasks = nil
			return at, 0, err
		}
		if mine {
			return at, 0, nil
		}
	}
	return at, 0, io.EOF
}

// decodePiece returns io.EOF together with a stream's last piece.
func (c *lineCutter) decodePiece(at Span, text []byte) (_ []byte, err error) {
	if c.stream == nil {
		if c.stream, err = c.files[at.File].decode(); err != nil {
			return nil, err
		}
	}
	piece := bytes.NewBuffer(append(text[:0], c.carry...))
	for piece.Len() <= MaxLineBytes {
		// Doubling keeps the search for the end of a long row in proportion to it.
		if _, err := io.CopyN(piece, c.stream, max(PieceBytes, int64(min(piece.Len(), MaxLineBytes+1-piece.Len())))); err != nil {
			return piece.Bytes(), err
		}
		end := bytes.LastIndexByte(piece.Bytes(), '\n') + 1
		if c.framing != nil {
			end = c.framing.lastEnd(at.File, at.Offset, piece.Bytes()[:end])
		}
		if end > 0 {
			c.carry = append(c.carry[:0], piece.Bytes()[end:]...)
			return piece.Bytes()[:end], nil
		}
	}
	return nil, &LineError{1, errLongLine}
}

func (c *lineCutter) Close() {
	if c.stream != nil {
		_ = c.stream.Close() // it was only read
	}
	c.stream, c.carry, c.turn = nil, nil, 0
}

// readLines returns the lines that start in the bytes [from, to) of a plain file, and
// where the first of them starts.
func readLines(f File, from, to int64, text []byte) (_ []byte, first int64, err error) {
	handle, err := f.open()
	if err != nil {
		return nil, 0, err
	}
	defer handle.Close()
	readOn := func(n int64) error {
		n = min(n, f.Size-from)
		text = slices.Grow(text, int(n)+1+decimal.Slack)[:len(text)+int(n)]
		_, err := handle.ReadAt(text[len(text)-int(n):], from)
		from += n
		if errors.Is(err, io.EOF) {
			return errors.New("it shrank while it was being read")
		}
		return err
	}
	// Looking for the ends of the lines in small reads saves moving the piece.
	const probe = 16 << 10
	for inLine := from > 0; inLine; {
		text = text[:0]
		if from >= to {
			return text, first, nil
		}
		from--
		start := from
		if err := readOn(probe); err != nil {
			return nil, 0, err
		}
		if end := bytes.IndexByte(text, '\n'); end >= 0 {
			from, inLine = start+int64(end)+1, false
		} else {
			from++
		}
	}
	text = text[:0]
	if from >= to {
		return text, first, nil
	}
	first = from
	if err := readOn(to - from); err != nil {
		return nil, 0, err
	}
	lastLine := bytes.LastIndexByte(text, '\n') + 1
	for searched := len(text) - 1; ; {
		if end := bytes.IndexByte(text[searched:], '\n'); end >= 0 {
			return text[:searched+end+1], first, nil
		}
		if len(text)-lastLine > MaxLineBytes {
			return nil, 0, &LineError{int64(bytes.Count(text[:lastLine], []byte{'\n'})) + 1, errLongLine}
		}
		searched = len(text)
		if from == f.Size {
			return text, first, nil
		}
		if err := readOn(int64(min(max(probe, searched-lastLine), MaxLineBytes+1-(searched-lastLine)))); err != nil {
			return nil, 0, err
		}
	}
}

// textReader reads a format whose pieces are whole lines.
type textReader struct {
	*lineCutter
	// width is that of a file's table, and nil if there is none.
	width func(file int) int
	// parse leaves the line of any error in the record.
	parse func(at Span, text []byte, r *raw.Record, visit Visitor) (raw.Skipped, error)
	// cut, if set, is a quicker way to batches, and reports whether it suits the text.
	cut func(grid *csv.Grid, at Span, text []byte) bool
}

func (r textReader) Next(s *Scratch, visit Visitor) (Span, error) {
	at, err := r.next(&s.text)
	if err != nil {
		return at, err
	}
	s.record.File, s.record.Piece = at.File, at.Offset
	s.batch.File, s.batch.Piece, s.batch.Rows = at.File, at.Offset, 0
	switch {
	case s.Batches == nil:
	case r.cut != nil && r.cut(&s.grid, at, s.text):
		return at, s.grid.Each(&s.batch, s.Unparsed, s.Batches)
	default:
		visit = s.gather(r.width(at.File))
	}
	at.Skipped, err = r.parse(at, s.text, &s.record, visit)
	if _, placed := errors.AsType[*LineError](err); err != nil && !placed {
		err = &LineError{s.record.Line, err}
	}
	return at, cmp.Or(s.flush(), err) // the rows that wait come before the fault
}

// gather returns a visitor that makes batches of records.
func (s *Scratch) gather(width int) Visitor {
	return func(r *raw.Record) (err error) {
		if !s.batch.Takes(r) {
			err = s.flush()
		}
		if err == nil && s.batch.Add(r, width) {
			err = s.flush()
		}
		return err
	}
}

func (s *Scratch) flush() error {
	if s.batch.Rows == 0 {
		return nil
	}
	s.batch.Finish()
	err := s.Batches(&s.batch)
	s.batch.Rows = 0
	return err
}
