package schema

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"localsgd/internal/data/source/cell"
	"localsgd/internal/data/source/decimal"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/data/spline"
)

// purpose says what an encoder makes of a cell that its schema does not foresee.
type purpose int

const (
	// newData may have missing cells and categories that training did not see.
	newData purpose = iota
	// profiledData holds the training rows that the schema was settled on.
	profiledData
	// guessedData is taken to hold numbers alone, and anything else is an error.
	guessedData
)

// encoder turns records into rows. It may be shared between goroutines.
type encoder struct {
	purpose purpose
	missing cell.Missing
	dates   cell.DateOrder
	// trainedOrder says that a file's own dates do not decide whether the day or the month comes first.
	trainedOrder bool
	// columns has the table's columns, and then its crosses.
	columns []columnEncoder
	// categorical lists the text columns, without the crosses.
	categorical []int
	features    uint32
	// totals says that the first column has a lone "Total".
	totals bool
}

type columnEncoder struct {
	*Column
	*vocabulary
	// The column's features are from first to before end.
	first, end uint32
	// direct says that a plain number is the feature's value, and isText that the role is RoleText.
	direct, isText bool
	// curved is as direct, for a column that has a curve.
	curved bool
	// digits says that a leading zero would show the guess to be wrong.
	digits bool
	// mixed is the verdict's.
	mixed bool
	// basis is that of the Curve, whose features begin at curveFirst.
	basis      *spline.Basis
	curveFirst uint32
	// parts are those of a cross with a number.
	parts [2]int
}

// newEncoder returns the encoder for a decoder's table, which must not change while it is in use.
func newEncoder(d *Decoder, use purpose, forEach ForEach) *encoder {
	e := &encoder{purpose: use, missing: d.missing(), dates: d.choice.Dates, trainedOrder: use == newData && d.stated.Table.IsRevised()}
	for first, c := range d.stated.Table.Spans() {
		if c.Role == RoleText && c.Of == nil {
			e.categorical = append(e.categorical, len(e.columns))
		}
		plain := c.Role == RoleNumber && !c.Log && c.Trend == nil && !e.missing.HasNumbers()
		e.columns = append(e.columns, columnEncoder{
			Column: c, first: uint32(first), end: uint32(first + c.Width()),
			direct: plain && c.Curve == nil, curved: plain && c.Curve != nil,
			isText: c.Role == RoleText, basis: c.Curve.Basis(), curveFirst: uint32(first + c.CurveStart()),
		})
		if added := &e.columns[len(e.columns)-1]; c.IsInteraction() {
			added.parts[0], added.parts[1] = d.stated.Table.Parts(c)
		}
	}
	e.features = uint32(d.stated.Table.Features())
	forEach(len(e.columns), func(i int) {
		if c := &e.columns[i]; c.hasVocabulary() || c.Role == RoleLabel {
			c.vocabulary = d.stated.Table.vocabulary(i)
		}
	})
	return e
}

func inTurn(n int, work func(i int)) {
	for i := range n {
		work(i)
	}
}

var errBadGuess = errors.New("the table does not hold numbers alone")

// encodeNumbers takes columns for as long as their cells are plain numbers that cannot be padded
// codes, and stores the non-zeros. It calls nothing, so that its loop stays in registers.
func encodeNumbers(index []uint32, values []float64, columns []columnEncoder, places []int, r *raw.Cells) (taken, stored int) {
	list, values := r.List, values[:len(index)]
	for i, k := range places[:len(columns)] {
		c := &columns[i]
		if uint(k) >= uint(len(list)) || !c.direct || !list[k].Plain() || c.digits && mayBePadded(r.Text, list[k].From) {
			return i, stored
		}
		number := list[k].Number
		index[stored], values[stored] = c.first, number
		if math.Float64bits(number)<<1 != 0 { // an integer test needs no branch
			stored++
		}
	}
	return len(columns), stored
}

// encode fills in a row, whose slices it reuses.
func (e *encoder) encode(row *Row, r *raw.Cells, b *binding) error {
	row.Reset()
	keys := e.hashCells(row, r, b)
	// Each column has room for one feature. Those that make more see to it themselves.
	room := len(b.Cells) + 1
	index, values, n := slices.Grow(row.Index, room)[:room], slices.Grow(row.Values, room)[:room], 0
	var first error
	for i := 0; i < len(b.Cells); i++ {
		if e.columns[i].direct {
			taken, stored := encodeNumbers(index[n:], values[n:], e.columns[i:len(b.Cells)], b.Cells[i:], r)
			i, n = i+taken, n+stored
		}
		if i == len(b.Cells) || b.Cells[i] < 0 {
			continue
		}
		c, k := &e.columns[i], b.Cells[i]
		if at := &r.List[k]; c.direct && at.Plain() {
			if c.digits && cell.IsPadded(r.At(k)) {
				return errBadGuess
			}
			index[n], values[n] = c.first, at.Number
			if at.Number != 0 {
				n++
			}
			continue
		}
		if c.isText {
			place := c.places.get(keys[0])
			keys = keys[1:]
			if place > 0 {
				index[n], values[n] = c.first+uint32(place)-1, 1
				n++
				continue
			}
		}
		row.Index, row.Values = index[:n], values[:n]
		if err := e.addCell(row, r, c, k); err != nil && first == nil {
			first = fmt.Errorf("column %q: %w", c.Name, err)
		}
		n = len(row.Index)
		index, values = slices.Grow(row.Index, room-i)[:n+room-i], slices.Grow(row.Values, room-i)[:n+room-i]
	}
	row.Index, row.Values, row.End, row.Blank = index[:n], values[:n], e.features, b.labelled && !row.HasLabel
	for i := len(b.Cells); i < len(e.columns); i++ {
		switch c := &e.columns[i]; {
		case c.IsInterval():
			e.addInterval(row, r, b, c)
		case c.IsInteraction():
			e.addInteraction(row, c)
		default:
			e.addCross(row, r, b, c)
		}
	}
	if e.purpose != newData && !row.HasLabel {
		return nil // the row is not trained on, so the schema need not fit it
	}
	if e.totals && b.Cells[0] >= 0 && isTotal(r.At(b.Cells[0])) {
		return fmt.Errorf("column %q: %s looks like a row of totals, which would be trained on as data; remove the row",
			e.columns[0].Name, decimal.Quote(r.At(b.Cells[0])))
	}
	return first
}

// mayBePadded is a quick test, with a branch that zeros do not mispredict, that any
// cell passes which starts with a zero and a digit, or with a quote or space.
func mayBePadded(text []byte, from int32) bool {
	if int(from)+1 >= len(text) {
		return false
	}
	start := uint16(text[from])<<8 | uint16(text[from+1])
	return start-('0'<<8|'0') < 10 || start>>8 <= '"'
}

// noKey stands for a missing cell.
const noKey = math.MaxUint64

// hashCells gives the key of each text column's cell. Doing so before any is looked up
// lets their cache misses overlap.
func (e *encoder) hashCells(row *Row, r *raw.Cells, b *binding) []uint64 {
	keys := row.keys[:0]
	for _, i := range e.categorical {
		key, k, v := uint64(noKey), b.Cells[i], e.columns[i].vocabulary
		if text := r.At(k); !e.missing.IsMissing(text) && !e.missing.IsNumber(r.List[k].Number) {
			key = v.key(text)
			v.places.expect(key)
		}
		keys = append(keys, key)
	}
	row.keys = keys
	return keys
}

// add appends a feature, unless its value is zero.
func (r *Row) add(feature uint32, value float64) {
	if value != 0 {
		r.Index, r.Values = append(r.Index, feature), append(r.Values, value)
	}
}

// addCell reads cell k, which is neither a plain number among numbers nor a category as training spelled it.
func (e *encoder) addCell(row *Row, r *raw.Cells, c *columnEncoder, k int) (err error) {
	switch {
	case c.Role == RoleIgnored:
		return nil
	case c.Role == RoleLabel:
		return e.readLabel(row, r, c, k)
	case c.Role == RoleWeight:
		if row.Weight = r.List[k].Number; r.List[k].Plain() {
			return nil
		}
		if row.Weight, err = cell.Number(r.At(k), r.Mark); err != nil {
			err = fmt.Errorf("the row's weight %w", err)
		}
		return err
	case c.isOffset():
		offset, err := c.readOffset(r.At(k), r.Mark)
		row.Offset += offset
		return err
	case isMissing(&e.missing, r, k):
		return e.addMissing(row, c)
	case c.Role == RoleText:
		return e.addCategory(row, c, r.At(k), r.List[k].Number)
	case c.Role == RoleWords:
		return addWords(row, c, r.At(k))
	}
	return e.addValue(row, r, c, k)
}

// addCategory adds a category that its key did not find.
func (e *encoder) addCategory(row *Row, c *columnEncoder, text []byte, number float64) error {
	if place := c.respelled(text, number); place > 0 {
		row.add(c.first+place-1, 1)
		return nil
	}
	err := cell.CheckText(text)
	switch {
	case c.Pooled:
		row.add(c.first+uint32(c.own()), 1)
	case c.Of == nil:
		row.Unseen++
	}
	return err
}

func (e *encoder) addCross(row *Row, r *raw.Cells, b *binding, c *columnEncoder) {
	row.pair = row.pair[:0]
	var parts [2][]byte
	for n, i := range c.Of {
		k := b.Cells[i]
		if isMissing(&e.missing, r, k) {
			return
		}
		parts[n] = r.At(k)
		if part := &e.columns[i]; part.Codes && part.bits == 0 && part.places.get(part.key(parts[n])) == 0 {
			if place := part.respelled(parts[n], r.List[k].Number); place > 0 {
				parts[n] = []byte(part.Categories[place-1])
			}
		}
	}
	row.pair = appendPair(row.pair, parts[0], parts[1])
	if place := c.find(row.pair); place > 0 {
		row.add(c.first+place-1, 1)
	} else if c.Pooled {
		row.add(c.first+uint32(c.own()), 1)
	}
}

// addWords adds the counts of a text's words and pairs, scaled to unit length. Those that
// have no feature count towards the length too, as if their weight were zero.
func addWords(row *Row, c *columnEncoder, text []byte) error {
	buckets := bucketsFor(row.hash(text), c.bits)
	found, squares := buckets[:0], 0
	for i := 0; i < len(buckets); {
		bucket, count := buckets[i], 0
		for ; i < len(buckets) && buckets[i] == bucket; i++ {
			count++
		}
		squares += count * count
		if place := c.places.get(bucket); place > 0 {
			found = append(found, place<<32|uint64(count))
		}
	}
	slices.Sort(found) // a model that was continued has its buckets out of order
	length := math.Sqrt(float64(squares))
	for _, entry := range found {
		row.add(c.first+uint32(entry>>32)-1, float64(uint32(entry))/length)
	}
	return cell.CheckText(text)
}

func (e *encoder) readLabel(row *Row, r *raw.Cells, c *columnEncoder, k int) error {
	if isMissing(&e.missing, r, k) {
		row.MissingLabel = string(r.At(k))
		return nil
	}
	row.HasLabel = true
	if r.List[k].Plain() {
		row.Label.Number = r.List[k].Number
		return nil
	}
	text := r.At(k)
	if place := c.find(text); place > 0 {
		row.Label.Text = c.Categories[place-1]
		return nil
	}
	if c.isZero(text) {
		return nil
	}
	var err error
	row.Label.Number, err = cell.Number(text, r.Mark)
	if e.purpose == guessedData && (err != nil || cell.HasCurrency(text)) {
		return errBadGuess
	}
	if !errors.Is(err, decimal.ErrNotNumber) {
		return err
	}
	row.Label.Text = cell.Clean(text)
	return cell.CheckText(text)
}
