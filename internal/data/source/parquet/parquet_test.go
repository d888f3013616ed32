package parquet

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"localsgd/internal/data/source/raw"
)

// read gives the text of up to some thousands of rows.
func read(data []byte) (rows [][]string, err error) {
	f, err := Open(bytes.NewReader(data), int64(len(data)), raw.Hints{})
	if err != nil {
		return nil, err
	}
	var b Batch
	var columns raw.Batch
	var record raw.Record
	for cursor := f.From(0); int64(len(rows)) < min(f.Rows, 5000) && err == nil; {
		if _, err = cursor.Next(&b, 7); err == nil {
			err = b.Decode(&columns)
		}
		if err == nil {
			err = columns.Each(&record, func(r *raw.Record) error {
				row := make([]string, f.Columns.Width)
				for k := range row {
					row[k] = string(r.Cells.At(k))
				}
				rows = append(rows, row)
				return nil
			})
		}
	}
	return rows, err
}

func sample(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestNestedColumns(t *testing.T) {
	data := sample(t, "nested.parquet")
	rows, err := read(data)
	want := [][]string{{"1.5", "2", "", "", "0.5", "0"}, {"", "", "", "", "-2", "1"}, {"", "6", "", "", "8", "0"}}
	if err != nil || !slices.EqualFunc(rows, want, slices.Equal) {
		t.Fatalf("got %q, %v", rows, err)
	}
	f, _ := Open(bytes.NewReader(data), int64(len(data)), raw.Hints{})
	if !slices.Equal(f.Columns.Names, []string{"at.x", "at.y", "tags", "vector", "half", "y"}) || len(f.Notes) != 3 {
		t.Errorf("the columns are %q, and the notes %q", f.Columns.Names, f.Notes)
	}
}

// withFooter changes a file's footer.
func withFooter(t *testing.T, data []byte, change func(*format.FileMetaData)) []byte {
	end := len(data) - 8 - int(binary.LittleEndian.Uint32(data[len(data)-8:]))
	var meta format.FileMetaData
	if err := thrift.Unmarshal(new(thrift.CompactProtocol), data[end:len(data)-8], &meta); err != nil {
		t.Fatal(err)
	}
	change(&meta)
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), &meta)
	if err != nil {
		t.Fatal(err)
	}
	return sealed(data[:end], footer)
}

func sealed(data, footer []byte) []byte {
	return slices.Concat(data, footer, binary.LittleEndian.AppendUint32(nil, uint32(len(footer))), []byte(Magic))
}

func TestClaimsAreNotBelieved(t *testing.T) {
	const terabyte = 1 << 40
	data := sample(t, "same/plain.parquet")
	spoilt := slices.Clone(data)
	spoilt[100] ^= 1
	for cause, file := range map[string][]byte{
		"it has no footer":          data[:len(data)-1],
		"fails its checksum":        spoilt,
		"its footer claims":         append(slices.Clone(data[:len(data)-8]), "\xff\xff\xff\x7fPAR1"...),
		"a list is too long":        sealed([]byte(Magic), []byte("\x29\xfc\xff\xff\xff\xff\x07")),
		"or too deep":               sealed([]byte(Magic), bytes.Repeat([]byte{0xfc}, 1<<20)),
		"claims 1099511627776 rows": withFooter(t, data, func(m *format.FileMetaData) { m.NumRows = terabyte }),
		"claims 1099511627776 bytes": withFooter(t, data, func(m *format.FileMetaData) {
			m.RowGroups[0].Columns[0].MetaData.TotalCompressedSize = terabyte
		}),
		"end after 40 of the 1099511627776 rows": withFooter(t, data, func(m *format.FileMetaData) {
			m.NumRows, m.RowGroups[0].NumRows = terabyte, terabyte
			for i := range m.RowGroups[0].Columns {
				m.RowGroups[0].Columns[i].MetaData.NumValues = terabyte
			}
		}),
		"compressed with LZO": withFooter(t, data, func(m *format.FileMetaData) { m.RowGroups[0].Columns[0].MetaData.Codec = format.LZO }),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := read(file)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; err == nil || !strings.Contains(err.Error(), cause) || used > 16<<20 {
			t.Errorf("want %q; got, with %d bytes allocated: %v", cause, used, err)
		}
	}
}

// FuzzRead wants an error or rows, and never a panic.
func FuzzRead(f *testing.F) {
	for _, name := range []string{"nested", "same/none", "same/delta", "same/v2", "same/zstd", "same/lz4", "same/spark"} {
		f.Add(sample(f, name+".parquet"))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := read(data)
		again, errAgain := read(data) // on pages that the first has used
		if (err == nil) != (errAgain == nil) || !slices.EqualFunc(first, again, slices.Equal) {
			t.Errorf("two readings differ: %v, %v", err, errAgain)
		}
	})
}
