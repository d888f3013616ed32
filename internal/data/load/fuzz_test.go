package load

import (
	"fmt"
	"os"
	"testing"

	"localsgd/internal/data/schema"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/memory"
)

// anyFile holds for every file: it is refused as bad input, or it gives the same rows
// however it is cut up, and its own schema can read it again.
func anyFile(t *testing.T, data []byte) {
	paths := saved(t, string(data))
	options := Options{Paths: paths, Memory: memory.Limit{Bytes: 64 << 20}}
	want, err := whole.load(t, options)
	got, cutErr := cut{2, 2, int64(5 + len(data)/16)}.load(t, options)
	if err != nil || cutErr != nil {
		if fault.Code(err) != fault.BadInput || fault.Code(cutErr) != fault.BadInput {
			t.Fatalf("whole: %v\ncut up: %v", err, cutErr)
		}
		return
	}
	// A mean, and so a missing cell, may differ in its last bits.
	equal(t, "counts", []int64{got.Rows, int64(got.Schema.Features)}, []int64{want.Rows, int64(want.Schema.Features)})
	if want.Schema.Table == nil {
		equal(t, "rows", got.shards, want.shards)
	}
	if _, err := streamed(paths, schema.Choice{}, want.Schema); fault.Code(err) == fault.Failure {
		t.Fatal(err)
	}
}

func FuzzLIBSVM(f *testing.F) {
	for _, seed := range []string{"1 1:0.5 3:-2\n-1 qid:1 2:1e3 # x\r\n", "a:2 0:1\nb:1 40:1 7:0\n", "1 2000000000:1\n0 1:1",
		gzipped("1 1:1\n2 2:1\n")} {
		f.Add([]byte(seed))
	}
	f.Fuzz(anyFile)
}

func FuzzTable(f *testing.F) {
	for _, seed := range tableSpellings() {
		f.Add([]byte(seed))
	}
	f.Fuzz(anyFile)
}

func FuzzArrays(f *testing.F) {
	for _, name := range []string{"dense", "sparse"} {
		seed, err := os.ReadFile(fmt.Sprintf("testdata/v1/%s.npz", name))
		check(f, err)
		f.Add(seed)
	}
	f.Fuzz(anyFile)
}
