// Package columnar holds what Parquet and Arrow files share: how a typed value becomes a
// cell, and what Arrow's schema and pandas' metadata say about the columns.
package columnar

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/big"
	"strconv"
	"time"
	"unicode/utf8"

	"localsgd/internal/data/npz"
	"localsgd/internal/data/source/raw"
)

// Meaning is what a stored value stands for.
type Meaning int

// The meanings. A Timestamp counts days and other units alike, and Binary is bytes that need not be text.
const (
	AsStored Meaning = iota
	Unsigned
	Decimal
	Timestamp
	TimeOfDay
	Duration
	Period
	UUID
	Half
	Binary
)

// Day is the unit of dates, and the one in which durations are read.
const Day = 24 * time.Hour

// Type says how a column's values are to be read.
type Type struct {
	Meaning
	// Scale is a decimal's number of places, and Unit the tick of a time.
	Scale int
	Unit  time.Duration
	// start is when a period starts.
	start func(ordinal int64) time.Time
}

// Booleans is the dictionary of false and true.
var Booleans = &raw.Values{
	Numbers: []float64{math.NaN(), math.NaN()}, Spans: []raw.Span{{To: 5}, {From: 5, To: 9}}, Text: []byte("falsetrue"),
}

// exact is the limit of the whole numbers that a float64 tells apart.
const exact = 1 << 53

// exactPlaces is the highest power of ten that a float64 holds.
const exactPlaces = 22

// SetFloats fills in all the cells.
func SetFloats[T float32 | float64](v *raw.Values, floats []T) {
	numbers := v.Numbers[:len(floats)]
	for i, x := range floats {
		if numbers[i] = float64(x); math.Float64bits(float64(x))<<1 == 0x7ff<<53 {
			setInfinite(v, i)
		}
	}
}

// setInfinite spells the value, so that it is refused as in a text file.
//
//go:noinline
func setInfinite(v *raw.Values, i int) {
	v.SetText(i, strconv.AppendFloat(v.Text, v.Numbers[i], 'g', -1, 64))
}

// SetIntegers fills in all the cells.
func SetIntegers[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32](v *raw.Values, t *Type, integers []T) {
	numbers, plain := v.Numbers[:len(integers)], t.Meaning == AsStored
	for i, n := range integers {
		if plain && uint64(int64(n)+exact-1) < 2*exact-1 {
			numbers[i] = float64(n)
		} else {
			t.setInteger(v, i, int64(n))
		}
	}
}

// SetTime writes a moment in UTC, without the time if it is a whole day's.
func (t *Type) SetTime(v *raw.Values, i int, moment time.Time) {
	const clock = "15:04:05.999999999"
	layout := time.DateOnly + " " + clock
	if t.Meaning == TimeOfDay {
		layout = clock
	} else if t.Unit == Day {
		layout = time.DateOnly
	}
	v.SetText(i, moment.UTC().AppendFormat(v.Text, layout))
}

// after is the moment so many ticks into 1970.
func after(n int64, tick time.Duration) time.Time {
	if tick >= time.Second {
		return time.Unix(n*int64(tick/time.Second), 0)
	}
	perSecond := int64(time.Second / tick)
	return time.Unix(n/perSecond, n%perSecond*int64(tick))
}

func (t *Type) setInteger(v *raw.Values, i int, n int64) {
	small := n > -exact && n < exact
	switch {
	case small && (t.Meaning == AsStored || t.Meaning == Unsigned && n >= 0):
		v.Numbers[i] = float64(n)
	case t.Meaning == Unsigned:
		v.SetText(i, strconv.AppendUint(v.Text, uint64(n), 10))
	case t.Meaning == Decimal && small && t.Scale <= exactPlaces:
		v.Numbers[i] = float64(n) / math.Pow10(t.Scale) // one division of exact numbers rounds as parsing does
	case t.Meaning == Decimal:
		t.SetDecimal(v, i, big.NewInt(n))
	case t.Meaning == Timestamp || t.Meaning == TimeOfDay:
		t.SetTime(v, i, after(n, t.Unit))
	case t.Meaning == Duration:
		v.Numbers[i] = float64(n) / float64(Day/t.Unit)
	case t.Meaning == Period:
		t.SetTime(v, i, t.start(n))
	default:
		v.SetText(i, strconv.AppendInt(v.Text, n, 10))
	}
}

// MaxScale is the limit on a decimal's places.
const MaxScale = 100

// SetDecimal fills in cell i.
func (t *Type) SetDecimal(v *raw.Values, i int, unscaled *big.Int) {
	if n := unscaled.Int64(); unscaled.IsInt64() && n > -exact && n < exact && t.Scale <= exactPlaces {
		t.setInteger(v, i, n)
		return
	}
	power := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(t.Scale)), nil)
	v.SetText(i, append(v.Text, new(big.Rat).SetFrac(unscaled, power).FloatString(t.Scale)...))
}

// SetBytes fills in cell i. Bytes that are no text are spelled in hexadecimal.
func (t *Type) SetBytes(v *raw.Values, i int, data []byte) {
	const longestDecimal = 64
	switch {
	case t.Meaning == Decimal && len(data) > 0 && len(data) <= longestDecimal:
		t.setTwosComplement(v, i, data)
	case t.Meaning == UUID && len(data) == 16:
		text := v.Text
		for _, part := range [][]byte{data[:4], data[4:6], data[6:8], data[8:10], data[10:]} {
			text = append(hex.AppendEncode(text, part), '-')
		}
		v.SetText(i, text[:len(text)-1])
	case t.Meaning == Half && len(data) == 2:
		if v.Numbers[i] = npz.FromHalf(binary.LittleEndian.Uint16(data)); math.IsInf(v.Numbers[i], 0) {
			setInfinite(v, i)
		}
	case t.Meaning == Binary && (!utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0):
		v.SetText(i, hex.AppendEncode(append(v.Text, "0x"...), data))
	default:
		v.SetText(i, append(v.Text, bytes.TrimSpace(data)...))
	}
}

// setTwosComplement reads a big-endian decimal.
func (t *Type) setTwosComplement(v *raw.Values, i int, data []byte) {
	n := int64(int8(data[0]))
	for _, b := range data[1:] {
		if n >= exact || n <= -exact {
			whole := new(big.Int).SetBytes(data)
			if n < 0 {
				whole.Sub(whole, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
			}
			t.SetDecimal(v, i, whole)
			return
		}
		n = n<<8 | int64(b)
	}
	t.setInteger(v, i, n)
}
