package source

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"localsgd/collective"
	"localsgd/internal/data/npz"
	"localsgd/internal/data/source/cell"
	"localsgd/internal/data/source/raw"
)

// readTable gives each row as name=value, with one spelling for each number, date and truth value, and without its empty cells.
func readTable(path string) (rows [][]string, err error) {
	in, err := Open(collective.Solo(), 2, []string{path}, raw.Hints{})
	if err != nil {
		return nil, err
	}
	defer in.Close()
	headers := in.Headers()
	err = in.Each(func(r *raw.Record) error {
		var row []string
		for k, columns := 0, headers[r.File].Columns; columns != nil && k < columns.Width; k++ {
			text := r.Cells.At(k)
			value, ok := cell.Truth(text)
			if !ok {
				value, ok = cell.MaybeNumber(text, '.')
			}
			if days, err := cell.Days(text, ""); !ok && err == nil {
				row = append(row, fmt.Sprintf("%s=day %v", columns.Name(k), days))
			} else if ok {
				row = append(row, fmt.Sprintf("%s=%v", columns.Name(k), value))
			} else if len(text) > 0 {
				row = append(row, columns.Name(k)+"="+string(text))
			}
		}
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

func mustRead(t *testing.T, path string) [][]string {
	t.Helper()
	rows, err := readTable(path)
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

// The samples were written by the programs that users have; see write.py among them. make test-peers has it write larger ones.
func TestTablesAreReadAsTheirWritersMeant(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(cmp.Or(os.Getenv("LOCALSGD_TEST_TABLES"), "testdata"), "*", "*"))
	paths = slices.DeleteFunc(paths, func(path string) bool { return filepath.Base(path) == "want.csv" })
	if len(paths) != 19 {
		t.Errorf("there are %d samples", len(paths))
	}
	for _, path := range paths {
		t.Run(filepath.Base(filepath.Dir(path))+"/"+filepath.Base(path), func(t *testing.T) {
			got, want := mustRead(t, path), mustRead(t, filepath.Join(path, "..", "want.csv"))
			if filepath.Base(path) == "table" { // a Delta table's rows have no order, and its partitions come last
				for _, rows := range [][][]string{got, want} {
					for _, row := range rows {
						slices.Sort(row)
					}
					slices.SortFunc(rows, slices.Compare)
				}
			}
			if len(want) < 2 || !slices.EqualFunc(got, want, slices.Equal) {
				t.Errorf("got %.999s\nwant %.999s", fmt.Sprint(got), fmt.Sprint(want))
			}
		})
	}
}

// saved writes files, each a name and its contents. It returns the only one, or else their directory.
func saved(t *testing.T, files ...string) string {
	dir := t.TempDir()
	for file := range slices.Chunk(files, 2) {
		path := filepath.Join(dir, file[0])
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(file[1]), 0o666)); err != nil {
			t.Fatal(err)
		}
		if len(files) == 2 {
			return path
		}
	}
	return dir
}

func zipped(files ...string) string {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for file := range slices.Chunk(files, 2) {
		member, _ := archive.CreateHeader(&zip.FileHeader{Name: file[0]}) // a buffer cannot fail
		_, _ = member.Write([]byte(file[1]))
	}
	_ = archive.Close()
	return data.String()
}

func sample(t *testing.T, name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestOrdinaryInputs(t *testing.T) {
	emptyPartition := saved(t, "d=1/a.csv", "x,y\n1,2\n", "d=2/_SUCCESS", "")
	for path, want := range map[string]string{
		emptyPartition:                   "[[x=1 y=2 d=1]]",
		saved(t, "a", "BZh,y\n1,2\n3,4"): "[[BZh=1 y=2] [BZh=3 y=4]]",
		saved(t, "_d=1/a.csv", "x,y\n1,2\n", "_d=2/a.csv", "x,y\n3,4\n", "_temporary/a.csv", "x,y\n5,6\n"): "[[x=1 y=2 _d=1] [x=3 y=4 _d=2]]",
		saved(t, "a", `{"y":1,"at":{"x":2},"tags":[1]}`+"\n\n"+`{"at":null,"z":"\u00e5","y":NaN}`):         "[[y=1 at.x=2] [z=å]]",
		saved(t, "a", "\ufeff"+`[{"x":1,"y":true},{"y":false,"x":1e3}]`):                                   "[[x=1 y=1] [x=1000 y=0]]",
		saved(t, "a", zipped("a.jsonl", `{"x":1}`+"\n"+`{"x":2}`, "__MACOSX/._a.jsonl", "")):               "[[x=1] [x=2]]",
	} {
		if got := fmt.Sprint(mustRead(t, path)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestWhatCannotBeFollowedIsRefusedByName(t *testing.T) {
	const table, record = "x,y\n1,2\n", `{"x":1,"y":2}` + "\n"
	delta := func(actions string) string {
		return saved(t, "a.parquet", sample(t, "bytes/bytes.parquet"),
			"_delta_log/00000000000000000000.json", `{"metaData":{"schemaString":"{}"}}{"add":{"path":"a.parquet"}}`,
			"_delta_log/00000000000000000001.json", actions)
	}
	var arrays bytes.Buffer
	archive := zip.NewWriter(&arrays)
	for name, shape := range map[string]string{"X.npy": "(1, 1)", "y.npy": "(1,)"} {
		header := "{'descr': '|u1', 'fortran_order': False, 'shape': " + shape + ", }\n"
		member, _ := archive.CreateHeader(&zip.FileHeader{Name: name})
		fmt.Fprintf(member, "%s\x01\x00%c\x00%s~", npz.Magic, len(header), header)
	}
	_ = archive.Close()
	stream := sample(t, "formats/stream.arrows")
	for cause, path := range map[string]string{
		"deletion vectors":         delta(`{"add":{"path":"a.parquet","deletionVector":{"storageType":"u"}}}{"remove":{"path":"a.parquet"}}`),
		"column mapping":           delta(`{"metaData":{"schemaString":"{}","configuration":{"delta.columnMapping.mode":"name"}}}`),
		`the feature "later"`:      delta(`{"protocol":{"minReaderVersion":3,"readerFeatures":["later"]}}`),
		"files outside":            delta(`{"add":{"path":"../b.parquet"}}`),
		"log is incomplete":        delta(`{"add":{"path":"b.par`),
		"b.parquet: cannot read":   delta(`{"add":{"path":"b.parquet"}}`),
		"an Iceberg table":         saved(t, "data/a.csv", table, "metadata/v1.metadata.json", "{}"),
		"_spark_metadata":          saved(t, "a.csv", table, "_spark_metadata/0", "v1"),
		"a Hudi table":             saved(t, "a.csv", table, ".hoodie/hoodie.properties", ""),
		"fails its checksum":       saved(t, "a", strings.Replace(arrays.String(), "\n~", "\n}", 1)),
		"holds 2 files":            saved(t, "a", zipped("train.csv", table, "test.csv", table)),
		"archive is truncated":     saved(t, "a", strings.Replace(zipped("a.csv", table), "1,2", "1,3", 1)),
		".xlsb and .ods":           saved(t, "a", zipped("mimetype", "")),
		"lacks the marker":         saved(t, "a", stream[:len(stream)-8]),
		"a:3: the line is not one": saved(t, "a", record+record+`{"x":1,"y"`),
		`a:2: the record has the`:  saved(t, "a", record+`{"x":1,"x":2}`),
		"a:1: the line is not one": saved(t, "a", "// exported\n"+record+record),
		"holds an array here":      saved(t, "a", record+`{"x":[1]}`),
		"JSON is cut short":        saved(t, "a", "["+record+","+record),
		"no list of records":       saved(t, "a", `{"x":{"0":1,"1":2},"y":{"0":3,"1":4}}`),
	} {
		if _, err := readTable(path); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("want %q, got %v", cause, err)
		}
	}
}

// A size that is claimed may stand anywhere in a file, so one is put at random places.
func TestClaimsOfATerabyteCostNoMemory(t *testing.T) {
	draws := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"formats/lz4.feather", "formats/categories.feather", "formats/polars.arrow", "formats/stream.arrows",
		"formats/table.zip", "formats/pandas.xlsx", "periods/periods.parquet"} {
		whole, refused := sample(t, name), 0
		path := saved(t, "a", "")
		for range 60 {
			data := []byte(whole)
			binary.LittleEndian.PutUint64(data[8+draws.IntN(len(data)-16)&^3:], []uint64{1 << 40, 1<<31 - 1}[draws.IntN(2)])
			if err := os.WriteFile(path, data, 0o666); err != nil {
				t.Fatal(err)
			}
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			if _, err := readTable(path); err != nil {
				refused++
			}
			if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 300<<20 {
				t.Fatalf("%s took %d bytes", name, after.TotalAlloc-before.TotalAlloc)
			}
		}
		if refused == 0 {
			t.Errorf("%s was never refused", name)
		}
	}
}
