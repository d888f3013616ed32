package parquet

import (
	"encoding/binary"
	"time"
	"unsafe"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"localsgd/internal/data/source/columnar"
	"localsgd/internal/data/source/raw"
)

// valueType says how a column's values are stored, and how they are to be read.
type valueType struct {
	physical format.Type
	// size is a value's bytes, or 0 if that varies.
	size int
	columnar.Type
}

func isList(e *format.SchemaElement) bool {
	switch e.LogicalType.Value.(type) {
	case *format.ListType, *format.MapType:
		return true
	}
	converted := e.ConvertedType
	return e.RepetitionType.V == format.Repeated || converted.Valid && (converted.V == deprecated.List || converted.V == deprecated.Map)
}

// isSparkVector reports whether the elements start with such a struct.
func isSparkVector(e []format.SchemaElement) bool {
	return e[0].NumChildren.V == 4 && len(e) > 3 && columnar.IsSparkVector(e[1].Name, e[2].Name, e[3].Name)
}

// oldTypes are the annotations that came before logical types.
var oldTypes = map[deprecated.ConvertedType]columnar.Type{
	deprecated.Decimal:         {Meaning: columnar.Decimal},
	deprecated.Date:            {Meaning: columnar.Timestamp, Unit: columnar.Day},
	deprecated.TimeMillis:      {Meaning: columnar.TimeOfDay, Unit: time.Millisecond},
	deprecated.TimeMicros:      {Meaning: columnar.TimeOfDay, Unit: time.Microsecond},
	deprecated.TimestampMillis: {Meaning: columnar.Timestamp, Unit: time.Millisecond},
	deprecated.TimestampMicros: {Meaning: columnar.Timestamp, Unit: time.Microsecond},
	deprecated.Uint32:          {Meaning: columnar.Unsigned},
	deprecated.Uint64:          {Meaning: columnar.Unsigned},
}

func typeOf(e *format.SchemaElement) (t valueType, known bool) {
	if e.ConvertedType.Valid {
		t.Type = oldTypes[e.ConvertedType.V]
	} else if e.LogicalType.Value == nil && (e.Type.V == format.ByteArray || e.Type.V == format.FixedLenByteArray) {
		t.Meaning = columnar.Binary
	}
	t.physical, t.Scale, known = e.Type.V, int(e.Scale.V), !e.ConvertedType.Valid || e.ConvertedType.V != deprecated.Interval
	tick := func(unit format.TimeUnit) time.Duration {
		if unit.Value == nil {
			known = false
			return 0
		}
		return unit.Value.Duration()
	}
	switch logical := e.LogicalType.Value.(type) {
	case *format.DecimalType:
		t.Meaning, t.Scale = columnar.Decimal, int(logical.Scale)
	case *format.DateType:
		t.Meaning, t.Unit = columnar.Timestamp, columnar.Day
	case *format.TimeType:
		t.Meaning, t.Unit = columnar.TimeOfDay, tick(logical.Unit)
	case *format.TimestampType:
		t.Meaning, t.Unit = columnar.Timestamp, tick(logical.Unit)
	case *format.IntType:
		if !logical.IsSigned {
			t.Meaning = columnar.Unsigned
		}
	case *format.UUIDType:
		t.Meaning = columnar.UUID
	case *format.Float16Type:
		t.Meaning, known = columnar.Half, e.TypeLength.V == 2
	case *format.BsonType, *format.GeometryType, *format.GeographyType:
		known = false
	}
	const longest = 1 << 20
	sizes := []int{1, 4, 8, 12, 4, 8, 0, int(e.TypeLength.V)} // in the order of format.Type
	if t.physical < 0 || int(t.physical) >= len(sizes) || t.Scale < 0 || t.Scale > columnar.MaxScale {
		return t, false
	}
	t.size = sizes[t.physical]
	return t, known && (t.size > 0 && t.size <= longest || t.physical == format.ByteArray)
}

// readFixed reads a value of t.size bytes for each cell.
func (t *valueType) readFixed(v *raw.Values, data []byte) {
	switch {
	case t.physical == format.Double:
		columnar.SetFloats(v, view[float64](data))
	case t.physical == format.Float:
		columnar.SetFloats(v, view[float32](data))
	case t.physical == format.Int32 && t.Meaning == columnar.Unsigned:
		columnar.SetIntegers(v, &t.Type, view[uint32](data))
	case t.physical == format.Int32:
		columnar.SetIntegers(v, &t.Type, view[int32](data))
	case t.physical == format.Int64:
		columnar.SetIntegers(v, &t.Type, view[int64](data))
	case t.physical == format.Int96: // nanoseconds, and then the Julian day
		const julian1970, secondsADay = 2440588, 24 * 60 * 60
		for i := range v.Numbers {
			day := int64(int32(binary.LittleEndian.Uint32(data[12*i+8:]))) - julian1970
			t.SetTime(v, i, time.Unix(day*secondsADay, int64(binary.LittleEndian.Uint64(data[12*i:]))))
		}
	default:
		for i := range v.Numbers {
			t.SetBytes(v, i, data[i*t.size:][:t.size])
		}
	}
}

// view relies on a little-endian machine that reads numbers at any address, as the kernels do.
func view[T int32 | uint32 | int64 | float32 | float64](data []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(T(0))))
}
