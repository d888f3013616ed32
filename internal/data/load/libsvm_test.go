package load

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"localsgd/internal/data/schema"
	"localsgd/internal/data/source"
	"localsgd/internal/sys/memory"
)

func TestLIBSVMSpellings(t *testing.T) {
	want := []stored{dense(1, 0.5, 0, -2), dense(-1), dense(-1, 0, 1e-3)}
	for name, text := range map[string]string{
		"clean":             "1 1:0.5 3:-2\n-1\n-1 2:0.001\n",
		"no last line end":  "1 1:0.5 3:-2\n-1\n-1 2:0.001",
		"comments":          "# a, b, c\n1 1:0.5 3:-2 # 4:1, 5\n-1#\n  # x\n-1 2:0.001#y\n",
		"qid":               "1 qid:3 1:0.5 3:-2\n-1 qid:3\n-1 qid:4 2:0.001\n",
		"tabs and spaces":   "1\t1:0.5\t3:-2\t\n -1 \n-1   2:0.001 \n",
		"CRLF":              "1 1:0.5 3:-2\r\n-1\r\n\r\n-1 2:0.001\r\n",
		"CR":                "1 1:0.5 3:-2\r-1\r-1 2:0.001\r",
		"BOM":               "\ufeff1 1:0.5 3:-2\n-1\n\ufeff-1 2:0.001\n",
		"UTF-16":            utf16("1 1:0.5 3:-2\r\n-1\r\n-1 2:0.001\r\n"),
		"blank lines":       "\n\n1 1:0.5 3:-2\n \n-1\n-1 2:0.001\n\n\n",
		"unsorted indices":  "1 3:-2 1:0.5\n-1\n-1 2:0.001\n",
		"explicit zeros":    "1 1:0.5 2:0 3:-2\n-1 1:-0.0\n-1 2:0.001\n",
		"number spellings":  "+1 1:.5 3:-2.\n-1.0\n-1e0 002:1E-3\n",
		"counting from 0":   "1 0:0.5 2:-2\n-1\n-1 1:0.001\n",
		"labels 0 and 1":    "1 1:0.5 3:-2\n0\n-0 2:0.001\n",
		"labels 1 and 2":    "2 1:0.5 3:-2\n1\n1 2:0.001\n",
		"labels are words":  "spam 1:0.5 3:-2\nham\nham 2:0.001\n",
		"weights all equal": "1:3 1:0.5 3:-2\n-1:3\n-1:3 2:0.001\n",
	} {
		t.Run(name, func(t *testing.T) {
			got := mustLoad(t, Options{Paths: saved(t, text)})
			equal(t, "rows", got.rows(), want)
			equal(t, "features", got.Schema.Features, 3)
		})
	}
}

func TestLIBSVMFaultsHaveTheirTrueLines(t *testing.T) {
	good := strings.Repeat("1 1:1 2:0.25\n\n# note\n-1 2:1\r\n", 10)
	for bad, cause := range map[string]string{
		"1 1:nan":                     "feature 1: .* not a finite number",
		"1 1:1e999":                   "not a finite number",
		"1 1:1e31":                    "past the limit",
		"nan 1:1":                     "the label .* not a finite",
		"1 1:0,5":                     `"0,5" is not a number`,
		"1 1:":                        "not a number",
		"1 7":                         "not of the form index:value",
		"1 -3:1":                      "not a whole number",
		"1 1.5:1":                     "not a whole number",
		"1 2:1 1:1 2:3":               "feature 2 appears twice",
		"1 18446744073709551616:1":    "past the limit of 64 bits",
		"1 4000000000:1 4000000000:2": "feature 4000000000 appears twice",
		"1,2 1:1":                     "a row takes one label",
		" 1:1 2:1":                    "has no label",
		"1:1 2:1":                     "is a label missing",
		"1:-2 2:1":                    "weight -2 is negative",
		"one 1:1":                     `the label "one" is not a number, as most are`,
		"\xff\x00 1:1":                "not UTF-8",
		"1 1:1\x002:1":                "not a number",
		"1 1:1 1 1:1 2:1":             "not of the form",
	} {
		mustRefuse(t, Options{Paths: saved(t, good, good+bad+"\n"+good)}, "/b:41: .*"+cause)
	}
	mustRefuse(t, Options{Paths: saved(t, good+"1 x\n"+good+"1 y\n")}, `/a:41: "x"`)
	mustRefuse(t, Options{Paths: saved(t, gzipped(good+"1 x\n"+good))}, `/a:41: "x"`)
}

func TestNothingToLearn(t *testing.T) {
	for text, cause := range map[string]string{
		"":                   "no rows of data",
		"\n# only a note\n":  "no rows of data",
		"1 1:1\n+1 2:1\n":    "only one class",
		"1\n-1\n":            "no row has a feature",
		"1:0 1:1\n2:0 1:2\n": "weights add up to 0",
		"1:1 1:1\n2:0 1:2\n": "only one class is left",
		"PAR1\x15\x04":       "Parquet",
		"\x93NUMPY\x01\x00":  "numpy.savez",
	} {
		mustRefuse(t, Options{Paths: saved(t, text)}, cause)
	}
	two := saved(t, "1 1:1\n2 1:2\n")
	mustRefuse(t, Options{Paths: two, Workers: 3}, `more workers \(3\) than training rows \(2\)`)
	mustRefuse(t, Options{Paths: two, Holdout: 0.1}, "leaves none to test")
	mustRefuse(t, Options{Paths: two, Columns: schema.Choice{Label: "1"}}, "columns of a CSV file")
	mustRefuse(t, Options{Paths: saved(t, "1 1:1\n2 1:2\n3 1:3\n"), Task: schema.Binary}, "needs two labels, and there are 3")
	mustRefuse(t, Options{Paths: []string{two[0] + "-absent"}}, "a-absent: cannot read it: no such file")
}

func TestTestFilesFollowTheTrainingData(t *testing.T) {
	files := saved(t, "1 1:1 3:1\n2 2:1\n", "2 1:5\n", "1 2:7 4:1 9:1\n", "1 0:1\n", "1 1:1\n3 1:1\n", "1 0:1 2:1\n2 1:1\n")
	got := mustLoad(t, Options{Paths: files[:1], TestPaths: files[1:3]})
	equal(t, "a narrower and a wider file", got.test, []stored{dense(1, 5), dense(-1, 0, 7)})
	noted(t, got.Notes, `2 value\(s\) belong to features that the training data lacks`)
	mustRefuse(t, Options{Paths: files[:1], TestPaths: files[3:4]}, "/d:1: there is a feature 0")
	mustRefuse(t, Options{Paths: files[:1], TestPaths: files[4:5]}, "/e:2: the label 3 is not one of the model's classes")
	// Counting from 0 is decided by the training data, though the test file has no feature 0.
	equal(t, "from 0", mustLoad(t, Options{Paths: files[5:], TestPaths: files[1:2]}).test, []stored{dense(1, 0, 5)})
}

func TestLimits(t *testing.T) {
	const fourGB = 4e9
	mustRefuse(t, Options{
		Paths: saved(t, "1 1:1\n-1 2000000000:1\n"), Columns: schema.Choice{Rules: schema.RulesOf(1)}, Memory: memory.Limit{Bytes: fourGB,
			Source: "the test"},
		Footprint: memory.Footprint{RankVectors: 1},
	},
		`No number of ranks would fit.*2000000000 features \(the highest index is at .*/a:2\)`)

	var numbers, words strings.Builder
	for i := range schema.MaxClasses + 1 {
		fmt.Fprintf(&numbers, "%d 1:1\n", i)
		fmt.Fprintf(&words, "w%d 1:1\n", i)
	}
	long := saved(t, "1 1:1\n-1 1:")
	check(t, os.Truncate(long[0], source.MaxLineBytes+100))
	for cause, options := range map[string]Options{
		"more than 10000 different labels, the limit for classes": {Paths: saved(t, numbers.String()), Task: schema.Multiclass},
		"more than 10000 different labels, the limit":             {Paths: saved(t, words.String())},
		"a:2: the line is longer than the limit of 256 MiB":       {Paths: long},
		"ranks with that much memory each would fit": {Paths: saved(t, numbers.String()), Memory: memory.Limit{Bytes: 1e5,
			Source: "the test"}},
	} {
		if _, err := whole.load(t, options); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("want %q, got: %v", cause, err)
		}
	}
}

// randomLIBSVM writes rows with numbers in many notations, and returns them as strconv reads them.
func randomLIBSVM(draws *rand.Rand, n, features int, density float64) (string, []stored) {
	var text strings.Builder
	rows := make([]stored, n)
	for i := range rows {
		rows[i] = dense(float64(1 - i%2*2))
		fmt.Fprint(&text, rows[i].Label)
		for feature := range features {
			if draws.Float64() < density || i == 0 {
				spelled := strconv.FormatFloat(draws.NormFloat64()*100, "fge"[draws.IntN(3)], draws.IntN(19)-1, 64)
				fmt.Fprintf(&text, " %d:%s", feature+1, spelled)
				if value, _ := strconv.ParseFloat(spelled, 64); value != 0 {
					rows[i].Values[uint32(feature)] = value
				}
			}
		}
		text.WriteString("\n")
	}
	return text.String(), rows
}

func TestValuesAreBitEqualToStrconv(t *testing.T) {
	draws := rand.New(rand.NewPCG(3, 3))
	for _, density := range []float64{0.05, 0.6, 1} {
		text, want := randomLIBSVM(draws, 60, 50, density)
		got, err := cut{3, 2, 500}.load(t, Options{Paths: saved(t, text), Workers: 4})
		check(t, err)
		equal(t, "rows", got.rows(), want)
		equal(t, "sparse", got.Layout.Sparse, density < 0.25)
	}
}
