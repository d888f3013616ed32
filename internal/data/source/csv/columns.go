package csv

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"localsgd/internal/data/source/decimal"
	"localsgd/internal/data/source/raw"
)

// Grid reads text by columns, where each line is one row of data. It finds the ends of all the cells
// first, so that no cell's parsing waits for that of the one before. It holds a thread's reusable memory.
type Grid struct {
	*Layout
	text []byte
	// ends has the place before the first cell, and then that of the separator or line end after each.
	ends      []int32
	firstLine int64
	values    []raw.Values
	rest      []int32
}

// Cut takes the text that [Layout.Each] would, and its number of lines. It returns false if
// any line needs that function's care.
func (g *Grid) Cut(l *Layout, text []byte, start int, lines int64) bool {
	quoted := bytes.IndexByte(text[start:], '"') >= 0
	if l.Separator == ' ' || l.Width == 0 || quoted && (l.Backslash || bytes.Contains(text, escapedQuote)) {
		return false
	}
	g.Layout, g.text, g.firstLine = l, text, 1+int64(bytes.Count(text[:start], []byte{'\n'}))
	if !g.findEnds(start, quoted) || int64(len(g.ends)-1) != (lines+1-g.firstLine)*int64(l.Width) {
		return false
	}
	for i := l.Width; i < len(g.ends); i += l.Width {
		if text[g.ends[i]] != '\n' || !g.isData(text[g.ends[i-l.Width]+1:g.ends[i]]) {
			return false
		}
	}
	return true
}

// isData is false for any line that may be empty, a comment or the header.
func (g *Grid) isData(line []byte) bool {
	return slices.ContainsFunc(line, func(c byte) bool { return int8(c) > '"' && c != g.Separator }) &&
		line[0] != '#' && !bytes.HasPrefix(line, byteOrderMark) && string(bytes.TrimSpace(line)) != g.Header
}

const blockBytes = 64

// findEnds fails at a quote that opens anywhere but at the start of a cell.
func (g *Grid) findEnds(start int, quoted bool) bool {
	g.ends = append(g.ends[:0], int32(start-1))
	if !quoted {
		g.ends, start = appendEnds(g.ends, g.text, start, g.Separator)
	}
	var last [blockBytes]byte
	inside, mayOpen := uint64(0), uint64(1)
	for at := start; at < len(g.text); at += blockBytes {
		block := &last
		if at+blockBytes <= len(g.text) {
			block = (*[blockBytes]byte)(g.text[at:])
		} else {
			copy(last[:], g.text[at:])
		}
		ends := findBytes(block, g.Separator, '\n')
		if quoted {
			quotes := findBytes(block, '"', '"')
			inside = oddSoFar(quotes) ^ -(inside >> 63)
			if quotes&inside&^((ends|quotes)<<1|mayOpen) != 0 {
				return false
			}
			mayOpen, ends = (ends|quotes)>>63, ends&^inside
		}
		n := len(g.ends)
		g.ends = slices.Grow(g.ends, blockBytes)[:n+bits.OnesCount64(ends)]
		for i, places := 0, g.ends[n:]; i < len(places); i, ends = i+1, ends&(ends-1) {
			places[i] = int32(at + bits.TrailingZeros64(ends))
		}
	}
	return true
}

// findBytes sets a bit for each byte that is a or b, which must be ASCII.
func findBytes(block *[blockBytes]byte, a, b byte) (found uint64) {
	const ones, lows, highs, gather = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f, 0x8080808080808080, 0x0002040810204081
	allA, allB := ones*uint64(a), ones*uint64(b)
	for i := 0; i < blockBytes; i += 8 {
		word := binary.LittleEndian.Uint64(block[i:])
		others := (word&lows^allA+lows)&(word&lows^allB+lows) | word // in each byte's top bit
		found = found>>8 | highs&^others*gather&(0xff<<56)
	}
	return found
}

// oddSoFar sets each bit up to which an odd number are set.
func oddSoFar(mask uint64) uint64 {
	for shift := uint(1); shift < 64; shift *= 2 {
		mask ^= mask << (shift & 63)
	}
	return mask
}

// Each passes the rows to take, a batch at a time. If unparsed is set, it leaves their numbers to [raw.Values.Parse].
func (g *Grid) Each(b *raw.Batch, unparsed bool, take func(*raw.Batch) error) error {
	parse := g.readNumbers
	g.values = slices.Grow(g.values[:0], g.Width)[:g.Width]
	all, most := (len(g.ends)-1)/g.Width, raw.BatchRows(g.Width)
	for done := 0; done < all; done += b.Rows {
		b.Rows, b.Style, b.Lines, b.Columns = min(most, all-done), g.Style, b.Lines[:0], b.Columns[:0]
		for i := range b.Rows {
			b.Lines = append(b.Lines, g.firstLine+int64(done+i))
		}
		for k := range g.values {
			v := &g.values[k]
			v.Numbers, v.Spans = slices.Grow(v.Numbers[:0], b.Rows)[:b.Rows], slices.Grow(v.Spans[:0], b.Rows)[:b.Rows]
			v.Text, v.Quoted, v.Parse = g.text, true, parse
			if g.findSpans(v.Spans, done*g.Width+k); !unparsed {
				g.readNumbers(v.Numbers, v.Spans)
				v.Parse = nil
			}
			b.Columns = append(b.Columns, raw.Vector{Values: v})
		}
		if err := take(b); err != nil {
			return err
		}
	}
	return nil
}

func (g *Grid) findSpans(spans []raw.Span, first int) {
	ends, width := g.ends[first:], g.Width
	for i, at := 0, 0; i < len(spans); i, at = i+1, at+width {
		spans[i].To, spans[i].From = ends[at+1], ends[at]+1
	}
	if first%width < width-1 {
		return
	}
	for i := range spans {
		if s := &spans[i]; s.From < s.To && g.text[s.To-1] == '\r' {
			s.To--
		}
	}
}

func (g *Grid) readNumbers(numbers []float64, spans []raw.Span) {
	padded, mark := g.text[:len(g.text)+decimal.Slack], g.markBeside(g.Mark)
	g.rest = decimal.ShortCells(numbers, g.rest[:0], padded, spans, mark)
	for _, i := range g.rest {
		if from, to := int(spans[i].From), int(spans[i].To); hasLetter(binary.LittleEndian.Uint64(padded[from:]), to-from) {
			numbers[i] = math.NaN()
		} else {
			numbers[i] = paddedNumber(padded, from, to, mark)
		}
	}
}
