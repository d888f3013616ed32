package load

import (
	"archive/zip"
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"localsgd/internal/data/scale"

	"localsgd/internal/data/npz"
	"localsgd/internal/data/schema"
	"localsgd/internal/sys/store"
	"localsgd/kernels/rows"
)

func converted(t *testing.T, c Conversion) []string {
	t.Helper()
	c.Out, c.Precision = filepath.Join(t.TempDir(), "c.npz"), rows.Float64
	_, err := Convert(c)
	check(t, err)
	left, err := os.ReadDir(filepath.Dir(c.Out))
	check(t, err)
	equal(t, "files written", len(left), 1)
	return []string{c.Out}
}

func TestConvertedFilesLoadAsTheirSources(t *testing.T) {
	draws := rand.New(rand.NewPCG(10, 10))
	denseText, _ := randomLIBSVM(draws, 30, 6, 0.9)
	sparseText, _ := randomLIBSVM(draws, 30, 90, 0.05)
	for name, c := range map[string]struct {
		text   string
		choice schema.Choice
	}{
		"dense":        {text: denseText},
		"sparse":       {text: sparseText},
		"from 0":       {text: "1 0:0 5:1\n2 3:1 9:0\n"},
		"label:weight": {text: "née:2 1:1\nb:0.5 40:1\nc:1\n"},
		"table":        {text: cleanTable + ",,,,no\n1,Bergen,,true,\n"},
		"weighted table": {text: "w,x,id,y\n2,1700000001,a,0.5\n1,1700000003,b,7\n0,1700000005,c,9\n", choice: schema.Choice{Weight: "w",
			Ignore: []string{"id"}}},
	} {
		t.Run(name, func(t *testing.T) {
			options := Options{
				Paths: saved(t, c.text), Columns: c.choice, Scale: scale.Auto, Intercept: true, Precision: rows.Float32, Workers: 2,
			}
			want := mustLoad(t, options)
			options.Paths, options.Columns = converted(t, Conversion{Paths: options.Paths, Columns: c.choice}), schema.Choice{}
			for range 2 { // a converted file converts too
				got := mustLoad(t, options)
				equal(t, "shards", got.shards, want.shards)
				equal(t, "schema", got.Schema, want.Schema)
				equal(t, "fingerprint", got.Fingerprint, want.Fingerprint)
				options.Paths = converted(t, Conversion{Paths: options.Paths})
			}
		})
	}
}

func TestConvertingATestSet(t *testing.T) {
	train := converted(t, Conversion{Paths: saved(t, cleanTable)})
	test := saved(t, "y,town,size,since,member\nYES,\"Rio, RJ\",2,1970-01-03,\nno,Lima,4,1970-01-05,true\n")
	want := mustLoad(t, Options{Paths: train, TestPaths: test}).test
	equal(t, "with --like", mustLoad(t, Options{Paths: train, TestPaths: converted(t, Conversion{Paths: test, Like: train[0]})}).test[1],
		want[1])
	alone := converted(t, Conversion{Paths: test, Columns: schema.Choice{Label: "y"}})
	mustRefuse(t, Options{Paths: train, TestPaths: alone}, "convert it with --like")
	mustRefuse(t, Options{Paths: append(train, alone...)}, "convert them together")

	// A LIBSVM test file without a feature 0 is still counted as its training data was.
	files := saved(t, "1 0:1\n2 2:1\n", "1 1:5\n")
	got := mustLoad(t, Options{Paths: converted(t, Conversion{Paths: files[:1]}), TestPaths: converted(t, Conversion{Paths: files[1:]})})
	equal(t, "from 0", got.test, []stored{dense(-1, 0, 5)})

	if _, err := Convert(Conversion{Paths: train, Out: train[0]}); err == nil || !strings.Contains(err.Error(),
		"one of the files to read") {
		t.Errorf("onto itself: %v", err)
	}
}

// The samples were written by the first release, and must load for ever.
func TestStoredConversions(t *testing.T) {
	got := mustLoad(t, Options{Paths: []string{"testdata/v1/dense.npz"}, TestPaths: saved(t, cleanTable)})
	equal(t, "the table's rows", [][]stored{got.rows(), got.test}, [][]stored{cleanRows, cleanRows})
	got = mustLoad(t, Options{Paths: []string{"testdata/v1/sparse.npz"}})
	equal(t, "the sparse rows", got.rows(), []stored{{1, 1.5, map[uint32]float64{0: 0.5}}, {-1, 0.5, map[uint32]float64{3: 1, 40: -2}}})
	equal(t, "first index", got.Schema.FirstIndex, 0)
}

// Format 3 stores whole numbers from 0 to 255 as bytes.
func TestAStoredConversionOfFormat3(t *testing.T) {
	got := mustLoad(t, Options{Paths: []string{"testdata/v3/bytes.npz"}})
	equal(t, "the rows", got.rows(), []stored{{1, 1, map[uint32]float64{0: 3, 3: 200}}, {-1, 1, map[uint32]float64{1: 1, 39: 255}}})
}

// archiveOf makes an archive with X and y of the given shapes, and 12 values in each.
func archiveOf(t *testing.T, meta string, x, y []int64) []string {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for name, shape := range map[string][]int64{"X": x, "y": y} {
		w, err := npz.Create(archive, name, npz.Header{Type: npz.Float64, Shape: shape})
		check(t, err)
		for i := range 12 {
			_, err = w.Write(npz.Float64.AppendNumber(nil, float64(i)))
			check(t, err)
		}
	}
	if meta != "" {
		check(t, store.AddMember(archive, npz.MetaName, []byte(meta)))
	}
	check(t, archive.Close())
	return saved(t, data.String())
}

func TestArraysThatCannotBeUsed(t *testing.T) {
	for cause, paths := range map[string][]string{
		`claims the shape \[125000000 1000\], or 1e\+12 bytes`: archiveOf(t, "", []int64{125e6, 1000}, []int64{4}),
		"claims the shape":             archiveOf(t, "", []int64{1 << 62, 1 << 62}, []int64{4}),
		"needs one value for each of":  archiveOf(t, "", []int64{4, 3}, []int64{3}),
		"reshape it":                   archiveOf(t, "", []int64{2, 2, 3}, []int64{2}),
		"has 0 columns":                archiveOf(t, "", []int64{4, 0}, []int64{4}),
		"no rows":                      archiveOf(t, "", []int64{0, 3}, []int64{0}),
		"format 4, .* a later version": archiveOf(t, `{"format": 4, "features": "new"}`, []int64{4, 3}, []int64{4}),
		"speaks of 9 features":         archiveOf(t, `{"format": 1, "features": 9}`, []int64{4, 3}, []int64{4}),
	} {
		mustRefuse(t, Options{Paths: paths}, cause)
	}
	good := archiveOf(t, "", []int64{4, 3}, []int64{4, 1})
	equal(t, "a good one", mustLoad(t, Options{Paths: good}).rows()[3], dense(3, 9, 10, 11))
	for _, columns := range []int64{2, 4} {
		mustRefuse(t, Options{Paths: good, TestPaths: archiveOf(t, "", []int64{2, columns}, []int64{2})},
			fmt.Sprintf("X has %d columns and the model has 3", columns))
	}
	data, err := os.ReadFile(good[0])
	check(t, err)
	mustRefuse(t, Options{Paths: saved(t, string(data[:len(data)-30]))}, "truncated or damaged")
	mustRefuse(t, Options{Paths: saved(t, gzipped(string(data)))}, "unpack it first")
}
