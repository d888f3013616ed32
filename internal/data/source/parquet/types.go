package parquet

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"localsgd/internal/data/npz"
)

// meaning is what a stored value stands for.
type meaning int

const (
	asStored meaning = iota
	unsigned
	decimal
	date
	timestamp
	timeOfDay
	uuid
	half
)

// valueType says how a column's values are stored, and how they are to be read.
type valueType struct {
	physical format.Type
	// size is a value's bytes, or 0 if that varies. Booleans are widened to one byte.
	size int
	meaning
	// scale is a decimal's number of places, and unit the tick of a time.
	scale int
	unit  time.Duration
}

func isList(e *format.SchemaElement) bool {
	switch e.LogicalType.Value.(type) {
	case *format.ListType, *format.MapType:
		return true
	}
	converted := e.ConvertedType
	return e.RepetitionType.V == format.Repeated || converted.Valid && (converted.V == deprecated.List || converted.V == deprecated.Map)
}

// isSparkVector reports whether the elements start with a struct of type, size, indices and values,
// whose first two would otherwise pass for features.
func isSparkVector(elements []format.SchemaElement) bool {
	return elements[0].NumChildren.V == 4 && len(elements) > 3 && elements[1].Name == "type" && elements[2].Name == "size" &&
		elements[3].Name == "indices"
}

// oldTypes are the annotations that came before logical types.
var oldTypes = map[deprecated.ConvertedType]valueType{
	deprecated.Decimal: {meaning: decimal}, deprecated.Date: {meaning: date},
	deprecated.TimeMillis:      {meaning: timeOfDay, unit: time.Millisecond},
	deprecated.TimeMicros:      {meaning: timeOfDay, unit: time.Microsecond},
	deprecated.TimestampMillis: {meaning: timestamp, unit: time.Millisecond},
	deprecated.TimestampMicros: {meaning: timestamp, unit: time.Microsecond},
	deprecated.Uint32:          {meaning: unsigned}, deprecated.Uint64: {meaning: unsigned},
}

func typeOf(e *format.SchemaElement) (t valueType, known bool) {
	if e.ConvertedType.Valid {
		t = oldTypes[e.ConvertedType.V]
	}
	t.physical, t.scale, known = e.Type.V, int(e.Scale.V), !e.ConvertedType.Valid || e.ConvertedType.V != deprecated.Interval
	tick := func(unit format.TimeUnit) time.Duration {
		if unit.Value == nil {
			known = false
			return 0
		}
		return unit.Value.Duration()
	}
	switch logical := e.LogicalType.Value.(type) {
	case *format.DecimalType:
		t.meaning, t.scale = decimal, int(logical.Scale)
	case *format.DateType:
		t.meaning = date
	case *format.TimeType:
		t.meaning, t.unit = timeOfDay, tick(logical.Unit)
	case *format.TimestampType:
		t.meaning, t.unit = timestamp, tick(logical.Unit)
	case *format.IntType:
		if !logical.IsSigned {
			t.meaning = unsigned
		}
	case *format.UUIDType:
		t.meaning = uuid
	case *format.Float16Type:
		t.meaning, known = half, e.TypeLength.V == 2
	case *format.BsonType, *format.GeometryType, *format.GeographyType:
		known = false
	}
	const mostPlaces, longest = 100, 1 << 20
	sizes := []int{1, 4, 8, 12, 4, 8, 0, int(e.TypeLength.V)} // in the order of format.Type
	if t.physical < 0 || int(t.physical) >= len(sizes) || t.scale < 0 || t.scale > mostPlaces {
		return t, false
	}
	t.size = sizes[t.physical]
	return t, known && (t.size > 0 && t.size <= longest || t.physical == format.ByteArray)
}

// values are cells as a CSV file of the same table would have them: numbers, or else text.
type values struct {
	// numbers has NaN for text.
	numbers []float64
	// Cell i has text[starts[i]:starts[i+1]]. starts is empty until some cell has text.
	starts []int32
	text   []byte
}

func (v *values) reset(n int) {
	v.numbers, v.starts, v.text = slices.Grow(v.numbers[:0], n)[:n], v.starts[:0], v.text[:0]
}

// setText gives cell i what has been appended to the text. Cells must be set in order.
func (v *values) setText(i int, text []byte) {
	v.startUpTo(i)
	v.numbers[i], v.text = math.NaN(), text
}

func (v *values) startUpTo(i int) {
	for len(v.starts) <= i {
		v.starts = append(v.starts, int32(len(v.text)))
	}
}

// finish follows the last cell.
func (v *values) finish() {
	if len(v.starts) > 0 {
		v.startUpTo(len(v.numbers))
	}
}

// exact is the limit of the whole numbers that a float64 tells apart.
const exact = 1 << 53

// readFixed reads a value of t.size bytes for each cell.
func (t *valueType) readFixed(v *values, data []byte) {
	order := binary.LittleEndian
	switch t.physical {
	case format.Double:
		for i := range v.numbers {
			v.setFloat(i, math.Float64frombits(order.Uint64(data[8*i:])))
		}
	case format.Float:
		for i := range v.numbers {
			v.setFloat(i, float64(math.Float32frombits(order.Uint32(data[4*i:]))))
		}
	case format.Int32:
		for i := range v.numbers {
			if bits := order.Uint32(data[4*i:]); t.meaning == unsigned {
				v.numbers[i] = float64(bits)
			} else {
				t.setInteger(v, i, int64(int32(bits)))
			}
		}
	case format.Int64:
		for i := range v.numbers {
			t.setInteger(v, i, int64(order.Uint64(data[8*i:])))
		}
	case format.Boolean:
		for i := range v.numbers {
			v.setText(i, strconv.AppendBool(v.text, data[i] != 0))
		}
	case format.Int96: // nanoseconds, and then the Julian day
		const julian1970 = 2440588
		for i := range v.numbers {
			day := int64(int32(order.Uint32(data[12*i+8:]))) - julian1970
			v.setTime(i, time.Unix(day*secondsADay, int64(order.Uint64(data[12*i:]))), timestampLayout)
		}
	case format.FixedLenByteArray, format.ByteArray:
		for i := range v.numbers {
			t.setBytes(v, i, data[i*t.size:][:t.size])
		}
	}
}

func (v *values) setFloat(i int, x float64) {
	v.numbers[i] = x
	if math.Abs(x) > math.MaxFloat64 {
		v.setInfinite(i)
	}
}

//go:noinline
func (v *values) setInfinite(i int) {
	v.setText(i, strconv.AppendFloat(v.text, v.numbers[i], 'g', -1, 64))
}

const (
	secondsADay     = 24 * 60 * 60
	clockLayout     = "15:04:05.999999999"
	timestampLayout = time.DateOnly + " " + clockLayout
)

func (v *values) setTime(i int, moment time.Time, layout string) {
	v.setText(i, moment.UTC().AppendFormat(v.text, layout))
}

func (t *valueType) setInteger(v *values, i int, n int64) {
	const exactPlaces = 22 // of a power of ten
	small := n > -exact && n < exact
	switch {
	case small && (t.meaning == asStored || t.meaning == unsigned && n >= 0):
		v.numbers[i] = float64(n)
	case t.meaning == unsigned:
		v.setText(i, strconv.AppendUint(v.text, uint64(n), 10))
	case t.meaning == decimal && small && t.scale <= exactPlaces:
		v.numbers[i] = float64(n) / math.Pow10(t.scale) // one division of exact numbers rounds as parsing does
	case t.meaning == decimal:
		t.setDecimal(v, i, big.NewInt(n))
	case t.meaning == date:
		v.setTime(i, time.Unix(n*secondsADay, 0), time.DateOnly)
	case t.meaning == timestamp || t.meaning == timeOfDay:
		perSecond, layout := int64(time.Second/t.unit), timestampLayout
		if t.meaning == timeOfDay {
			layout = clockLayout
		}
		v.setTime(i, time.Unix(n/perSecond, n%perSecond*int64(t.unit)), layout)
	default:
		v.setText(i, strconv.AppendInt(v.text, n, 10))
	}
}

func (t *valueType) setDecimal(v *values, i int, unscaled *big.Int) {
	power := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(t.scale)), nil)
	v.setText(i, append(v.text, new(big.Rat).SetFrac(unscaled, power).FloatString(t.scale)...))
}

func (t *valueType) setBytes(v *values, i int, data []byte) {
	const longestDecimal = 64
	switch {
	case t.meaning == decimal && len(data) > 0 && len(data) <= longestDecimal:
		t.setTwosComplement(v, i, data)
	case t.meaning == uuid && len(data) == 16:
		text := v.text
		for _, part := range [][]byte{data[:4], data[4:6], data[6:8], data[8:10], data[10:]} {
			text = append(hex.AppendEncode(text, part), '-')
		}
		v.setText(i, text[:len(text)-1])
	case t.meaning == half && len(data) == 2:
		v.setFloat(i, npz.FromHalf(binary.LittleEndian.Uint16(data)))
	default:
		v.setText(i, append(v.text, bytes.TrimSpace(data)...))
	}
}

// setTwosComplement reads a big-endian decimal.
func (t *valueType) setTwosComplement(v *values, i int, data []byte) {
	n := int64(int8(data[0]))
	for _, b := range data[1:] {
		if n >= exact || n <= -exact {
			whole := new(big.Int).SetBytes(data)
			if n < 0 {
				whole.Sub(whole, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
			}
			t.setDecimal(v, i, whole)
			return
		}
		n = n<<8 | int64(b)
	}
	t.setInteger(v, i, n)
}
