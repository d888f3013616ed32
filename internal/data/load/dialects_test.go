package load

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"localsgd/collective"
	"localsgd/internal/data/schema"
	"localsgd/internal/data/source"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/testbed"
)

func sampleFile(name string) []string { return []string{filepath.Join("testdata", "files", name)} }

func TestOtherFormatsAreNamed(t *testing.T) {
	for name, cause := range map[string]string{"vw_format.txt": "Vowpal Wabbit's format", "fruit.arff": "ARFF format",
		"archive.tgz": "a tar archive"} {
		mustRefuse(t, Options{Paths: sampleFile(name)}, cause)
	}
	mustRefuse(t, Options{Paths: sampleFile("vw_format.txt"), Dialect: raw.Dialect{Separator: "|"}, Columns: schema.Choice{Label: "2"}},
		"each of the 60 rows has a label of its own")
	equal(t, "a table with spaced bars", mustLoad(t, Options{Paths: saved(t, "1 | New York | 0\n2 | San Jose | 1\n")}).Rows, int64(2))
}

func TestTablesSeparatedBySpaces(t *testing.T) {
	got := mustLoad(t, Options{Paths: sampleFile("spaces.data")})
	equal(t, "rows", []any{got.Rows, got.rows()[0]}, []any{int64(40), dense(8.83, -1.030, -1.001)})
	noted(t, got.Notes, "separated by spaces; --separator")
	for name, text := range map[string]string{
		"aligned": resaved(`"Rio, RJ"`, `"Rio, RJ"`, ",", "   ", "\n", " \r\n  "),
		"as R writes": "\"size\" \"town\" \"since\" \"member\" \"y\"\n" + resaved("size,town,since,member,y\n1", "\"1\" 1", `"Rio, RJ"`,
			`"Rio, RJ"`, ",", " ", "\n-", "\n\"2\" -", "\n3", "\n\"3\" 3"),
		"with a title":  "Members, 2024\n" + resaved(`"Rio, RJ"`, "\"Rio,\n RJ\"", ",", " "),
		"some are tabs": resaved(`"Rio, RJ"`, `"Rio, RJ"`, "1234.5,", "1234.5\t", ",", " "),
	} {
		equal(t, name, mustLoad(t, Options{Paths: saved(t, text), Dialect: raw.Dialect{Separator: " "}}).rows(), cleanRows)
	}
	// One column of words is not cut at its spaces.
	towns := mustLoad(t, Options{Paths: saved(t, "town,y\nNew York,0\nSan Jose,1\n")}).Schema
	rows, err := streamed(saved(t, "San Jose\nNew York\n"), schema.Choice{}, towns)
	check(t, err)
	equal(t, "towns", rows, []stored{dense(99, 0, 1), dense(99, 1)})
}

func TestDialectIsKept(t *testing.T) {
	mustRefuse(t, Options{Paths: sampleFile("latin1.csv")}, "--encoding windows-1252")
	got := mustLoad(t, Options{Paths: sampleFile("latin1.csv"), Dialect: raw.Dialect{Encoding: "windows-1252"}})
	equal(t, "names", got.Schema.Table.FeatureNames()[:2], []string{"temp (°C)", "place=Norðvík"})
	rows, err := streamed(sampleFile("latin1.csv"), schema.Choice{}, got.Schema)
	check(t, err)
	equal(t, "rows to predict", rows, got.rows())

	odd := saved(t, "1^2^3\n5^6^1\n7^8^0\n")
	mustRefuse(t, Options{Paths: odd}, "--separator")
	got = mustLoad(t, Options{
		Paths: converted(t, Conversion{Paths: odd, Dialect: raw.Dialect{Separator: "^", Header: "yes"}}), TestPaths: odd,
	})
	equal(t, "through a converted file", [][]stored{got.rows(), got.test}, [][]stored{{dense(1, 5, 6), dense(-1, 7, 8)},
		{dense(1, 5, 6), dense(-1, 7, 8)}})
	noted(t, got.Notes, `--separator \^ --header yes, as the training data was`)
	equal(t, "--header no", mustLoad(t, Options{Paths: saved(t, "a,b\nc,d\n"), Dialect: raw.Dialect{Header: "no"}}).Rows, int64(2))
}

func TestPandasHeaders(t *testing.T) {
	for _, text := range []string{"0,1,label\n5,6,cat\n7,8,dog\n", "0,1,outcome\n5,6,1\n7,8,0\n", "0,y\n5,1\n7,0\n"} {
		got := mustLoad(t, Options{Paths: saved(t, text)})
		equal(t, text, got.Rows, int64(2))
		noted(t, got.Notes, "--header no")
	}
	noted(t, mustLoad(t, Options{Paths: saved(t, "0,1,cat\n5,6,dog\n7,8,cat\n")}).Notes, "taken for data.*--header yes")
	known := mustLoad(t, Options{Paths: saved(t, "0,1,label\n5,6,cat\n7,8,dog\n")}).Schema
	rows, err := streamed(saved(t, "0,1\n2,3\n"), schema.Choice{}, known)
	check(t, err)
	equal(t, "without the label", rows, []stored{dense(99, 2, 3)})
}

func TestSkippedLinesAreCounted(t *testing.T) {
	const text = "rank,y\n# 1,0\n# 2,1\n# a remark\n\n,\nrank,y\n# 1,1\n# 2,0\nlast,1\nlast,0\n"
	got := mustLoad(t, Options{Paths: saved(t, text)})
	equal(t, "rows", got.Rows, int64(6))
	for _, note := range []string{`2 line\(s\) hold no data`, `1 line\(s\) start with #`, `1 line\(s\) repeat the header`} {
		noted(t, got.Notes, note)
	}
	equal(t, "rows of a run that the first release began",
		mustLoad(t, Options{Paths: saved(t, text), Columns: schema.Choice{Rules: schema.RulesOf(1)}}).Rows, int64(2))
	noted(t, mustLoad(t, Options{Paths: saved(t, "# by hand\n1 1:1\n\n0 1:2\n")}).Notes, `2 line\(s\) hold no data`)
}

func TestEveryRowIsStreamed(t *testing.T) {
	pair := mustLoad(t, Options{Paths: saved(t, "x,z,w,y\n1,2,1,0\n3,4,1,1\n"), Columns: schema.Choice{Weight: "w"}}).Schema
	single := mustLoad(t, Options{Paths: saved(t, "x,y\n1,0\n3,1\n")}).Schema
	gap, usual := dense(99, 2, 3), source.PieceBytes
	defer func() { source.PieceBytes = usual }()
	for _, c := range []struct {
		known schema.Schema
		texts []string
		want  []stored
	}{
		{pair, []string{"x,z\n1,1\n,\n3,2\n"}, []stored{dense(99, 1, 1), gap, dense(99, 3, 2)}},
		{pair, []string{",\n,\n1,1\n\n5,5\n,\n\n,\n", "x,z\n,\n7,7\n,\n"}, []stored{gap, gap, dense(99, 1, 1), dense(99, 5, 5), gap,
			dense(99, 7, 7)}},
		{single, []string{"x\n1\n\n3\n\n"}, []stored{dense(99, 1), dense(99, 2), dense(99, 3)}},
	} {
		for _, source.PieceBytes = range []int64{usual, 1, 5} {
			got, err := streamed(saved(t, c.texts...), schema.Choice{}, c.known)
			check(t, err)
			equal(t, fmt.Sprint(c.texts), got, c.want)
		}
	}
	got, err := streamed(saved(t, "x,z,w\n,,\n1,1,1\n"), schema.Choice{}, pair)
	check(t, err)
	equal(t, "rows, one without a weight", len(got), 2)
}

func TestSparkQuoting(t *testing.T) {
	const odd = `"24\" monitor, black",1` + "\n" + `"24\"",0` + "\n" + `"a\\b, \"c\", d",1` + "\n"
	want := []string{`item=24"`, `item=24" monitor, black`, `item=a\b, "c", d`}
	equal(t, "names", mustLoad(t, Options{Paths: saved(t, "item,y\n"+odd+odd)}).Schema.Table.FeatureNames(), want)
	late, err := whole.load(t, Options{Paths: saved(t, "item,y\n"+strings.Repeat("plain,0\n", 50_000)+odd+odd)})
	check(t, err)
	equal(t, "names, past the first rows", late.Schema.Table.FeatureNames()[:3], want)
	const standard = `"C:\dir\",1` + "\n" + `"a\""b",0` + "\n"
	equal(t, "backslashes in standard CSV", mustLoad(t,
		Options{Paths: saved(t, "item,y\n"+standard+standard)}).Schema.Table.FeatureNames(), []string{`item=a\"b`, `item=C:\dir\`})
}

func savedUnder(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o777))
		check(t, os.WriteFile(path, []byte(text), 0o666))
	}
	return dir
}

func TestDirectoriesAreColumns(t *testing.T) {
	for _, header := range []string{"x,z\n", ""} {
		dir := savedUnder(t, map[string]string{
			"label=0/town=A%2FB/part-0.csv": header + "1,2\n3,4\n", "label=1/town=__HIVE_DEFAULT_PARTITION__/part-0.csv": header +
				"5,6\n", "_SUCCESS": "",
		})
		got := mustLoad(t, Options{Paths: []string{dir}})
		equal(t, "rows", got.rows(), []stored{dense(-1, 1, 2, 1), dense(-1, 3, 4, 1), dense(1, 5, 6, 0, 1)})
		equal(t, "the category", got.Schema.Table.FeatureNames()[2], "town=A/B")
		rows, err := streamed([]string{dir + "/label=0/town=A%2FB"}, schema.Choice{}, got.Schema)
		check(t, err)
		equal(t, "one directory", rows, got.rows()[:2])
		equal(t, "features of a run that the first release began",
			mustLoad(t, Options{Paths: []string{dir}, Columns: schema.Choice{Rules: schema.RulesOf(1)}}).Schema.Features, 1)
	}
	dir := savedUnder(t, map[string]string{"lr=0.1/year=1/a.csv": "x,y\n1,0\n", "lr=0.1/year=2/a.csv": "x,y\n3,1\n"})
	for _, paths := range [][]string{{dir + "/lr=0.1"}, {dir + "/lr=0.1/year=1/a.csv", dir + "/lr=0.1/year=2/a.csv"}} {
		equal(t, "the label stays the last column", mustLoad(t, Options{Paths: paths}).rows(), []stored{dense(-1, 1, 1), dense(1, 3, 2)})
	}
}

func TestAFileThatChangesIsRefused(t *testing.T) {
	const before, after = "1 1:1\n0 1:2\n", "1 1:3\n0 1:4\n"
	for name, change := range map[string]func(path string){
		"replaced": func(path string) { check(t, os.Rename(saved(t, after)[0], path)) },
		"rewritten": func(path string) {
			check(t, os.WriteFile(path, []byte(after), 0o666))
		},
	} {
		paths := saved(t, before)
		check(t, os.Chtimes(paths[0], time.Time{}, time.Now().Add(-time.Minute)))
		in, err := source.Open(collective.Solo(), 1, paths, raw.Hints{})
		check(t, err)
		err = in.Each(func(*raw.Record) error {
			change(paths[0])
			return nil
		})
		if err == nil || !strings.Contains(err.Error(), "replaced or rewritten while it was being read") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestUnusualCompression(t *testing.T) {
	for name, packed := range map[string]string{
		"pzstd":       packedBy(t, "pzstd", cleanTable),
		"joined gzip": gzipped(cleanTable[:30]) + gzipped(cleanTable[30:]),
		"not bzip2":   "BZh91,,,,\n" + cleanTable,
	} {
		equal(t, name, mustLoad(t, Options{Paths: saved(t, packed)}).rows(), cleanRows)
	}
	mustRefuse(t, Options{Paths: saved(t, gzipped(cleanTable)+"\x00\x00rubbish at the end")}, "truncated or damaged")
	testbed.Need(t, "zstd")
	long := exec.Command("zstd", "--long=31", "-c")
	long.Stdin = strings.NewReader(cleanTable)
	packed, err := long.Output()
	check(t, err)
	mustRefuse(t, Options{Paths: saved(t, string(packed))}, "a window of more than 512 MiB.*zstd -d --long=31")
}
