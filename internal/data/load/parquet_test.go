package load

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"localsgd/internal/data/schema"
)

// The samples were written by pyarrow; see write.py among them. make test-peers has it write larger ones.
func TestParquetLoadsAsItsCSV(t *testing.T) {
	dir := cmp.Or(os.Getenv("LOCALSGD_TEST_PARQUET"), "../source/parquet/testdata")
	table := []string{filepath.Join(dir, "table.csv")}
	want, err := whole.load(t, Options{Paths: table, Workers: 3})
	check(t, err)
	wantRows, err := streamed(table, schema.Choice{}, want.Schema)
	check(t, err)
	paths, err := filepath.Glob(filepath.Join(dir, "same", "*"))
	check(t, err)
	equal(t, "samples", len(paths), 13)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			for _, c := range []cut{whole, {3, 2, 20 * want.Rows}, {7, 3, want.Rows}} {
				got, err := c.load(t, Options{Paths: []string{path}, Workers: 3})
				check(t, err)
				equal(t, "schema", got.Schema, want.Schema)
				equal(t, "shards", got.shards, want.shards)
				equal(t, "fingerprint", got.Fingerprint, want.Fingerprint)
			}
			rows, err := streamed([]string{path}, schema.Choice{}, want.Schema)
			check(t, err)
			equal(t, "rows to predict", rows, wantRows)
		})
	}
}

func TestDamagedParquet(t *testing.T) {
	data, err := os.ReadFile("../source/parquet/testdata/same/plain.parquet")
	check(t, err)
	mustRefuse(t, Options{Paths: saved(t, string(data[:len(data)/2]))}, "a: the Parquet file is truncated or damaged")
	mustRefuse(t, Options{Paths: saved(t, string(data), cleanTable)}, "b: .* it is not Parquet, as the first file is")
	mustRefuse(t, Options{Paths: saved(t, gzipped(string(data)))}, "unpack it first")
	data[100] ^= 1
	mustRefuse(t, Options{Paths: saved(t, string(data))}, `a: the Parquet file .* "double": a page fails its checksum`)
}
