package load

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"localsgd/internal/data/scale"

	"localsgd/internal/data/schema"
	"localsgd/internal/data/source/cell"
	"localsgd/internal/sys/memory"
	"localsgd/kernels/rows"
)

// lines writes a header, and n rows.
func lines(header string, n int, row func(i int) string) string {
	var text strings.Builder
	text.WriteString(header + "\n")
	for i := range n {
		text.WriteString(row(i) + "\n")
	}
	return text.String()
}

func TestKindsOfColumn(t *testing.T) {
	type flags = schema.Choice
	third := 1 / math.Sqrt(3)
	for name, c := range map[string]struct {
		choice      flags
		train, test string
		features    []string
		// rows are the training rows and then the test rows, without labels.
		rows [][]float64
	}{
		"leading zeros": {flags{}, "z\n00501\n90210", "z\n501\n90210.0\n7", []string{"z=00501", "z=90210"},
			[][]float64{{1}, {0, 1}, {1}, {0, 1}, {}}},
		"quoted leading zeros": {flags{}, "z\n\"00501\"\n 90210", "z\n00501", []string{"z=00501", "z=90210"},
			[][]float64{{1}, {0, 1}, {1}}},
		"codes of one value": {flags{}, "z\n01\n001", "z\n1\n001", []string{"z=001", "z=01"}, [][]float64{{0, 1}, {1}, {}, {1}}},
		"padded fractions":   {flags{}, "z\n01\n02.5", "z\n03", []string{"z"}, [][]float64{{1}, {2.5}, {3}}},
		"zeros by first rules": {flags{Rules: schema.RulesOf(1)}, "z\n00501\n90210", "z\n7", []string{"z"},
			[][]float64{{501}, {90210}, {7}}},
		"--numeric": {flags{Numeric: []string{"z"}}, "z\n00501\n90210", "z\n7", []string{"z"},
			[][]float64{{501}, {90210}, {7}}},
		"--categorical": {flags{Categorical: []string{"1"}}, "z\n3\n10", "z\n3.0", []string{"z=3", "z=10"},
			[][]float64{{1}, {0, 1}, {1}}},
		"--log": {flags{Log: []string{"n"}}, "n\n3\n-3\nNA\n3", "n\n\"1,000.0\"", []string{"log(n)"},
			[][]float64{{math.Log(4)}, {-math.Log(4)}, {math.Log(4) / 3}, {math.Log(4)}, {math.Log(1001)}}},
		"accounting": {flags{}, "m\n$6\n $-   \n-\nNA", "m\n–\n- €", []string{"m"}, [][]float64{{6}, {}, {}, {2}, {}, {}}},
		"accounting, --missing": {flags{Missing: []string{"x"}}, "m\n$6\n-\n-\nx", "m\n-", []string{"m"}, [][]float64{{6}, {}, {}, {2},
			{}}},
		"a dash that is missing": {flags{Missing: []string{"-"}}, "m\n$6\n-", "m\n$-", []string{"m"}, [][]float64{{6}, {6}, {}}},
		"a dash by first rules":  {flags{Rules: schema.RulesOf(1)}, "m\n$6\n-", "m\n-", []string{"m"}, [][]float64{{6}, {6}, {6}}},
		"a dash without money":   {flags{}, "m\n6\n-", "m\n-", []string{"m"}, [][]float64{{6}, {6}, {6}}},
		"--missing": {flags{Missing: []string{"-999, unknown"}}, "n,t\n4,NA\n-999,Unknown", "n,t\n-999.0,na",
			[]string{"n", "t=NA"}, [][]float64{{4, 1}, {4}, {4, 1}}},
		"marks": {flags{}, "n,t,full\n4,a,1\n?,?,2", "n,t,full\nNA,b,NA",
			[]string{"n", "n (missing)", "t=a", "t (missing)", "full"}, [][]float64{{4, 0, 1, 0, 1}, {4, 1, 0, 1, 2}, {4, 1, 0, 0, 1.5}}},
		"--dates dmy": {flags{Dates: cell.DayFirst, Numeric: []string{"d"}}, "d\n1/2/70\n2/2/70", "d\n3/1/70", []string{"d"},
			[][]float64{{31}, {32}, {2}}},
		"--dates mdy": {flags{Dates: cell.MonthFirst, Numeric: []string{"d"}}, "d\n1/2/70\n1/4/70\nNA", "d\n3/1/70", []string{"d"},
			[][]float64{{1}, {3}, {2}, {59}}},
		"--min-count": {flags{MinCount: 2}, "t\na\nb\nA\nc", "t\nnew\na", []string{"t=A", "t (rare)"}, [][]float64{{1}, {0, 1}, {1},
			{0, 1}, {0, 1}, {1}}},
		// XXH64 of "a" ends in 5b, and of "abc" in 99.
		"--hash": {flags{HashBits: 8}, "t\nabc\na", "t\n A\nnew", []string{"t#91", "t#153"}, [][]float64{{0, 1}, {1}, {1}, {}}},
		"--text": {flags{Text: []string{"t"}, HashBits: 8}, "t\nabc\nA!", "t\nabc a\n...", []string{"t=a", "t=abc"},
			[][]float64{{0, 1}, {1}, {third, third}, {}}},
		"slopes": {flags{Cross: []string{"n:t"}}, "t,n\na,1\nb,5\nb,NA\nNA,3", "n,t\n0,A\n1,new",
			[]string{"t=a", "t=b", "n", "n:t=a", "n:t=b"},
			[][]float64{{1, 0, 1, -2}, {0, 1, 5, 0, 2}, {0, 1, 3}, {0, 0, 3}, {1, 0, 0, -3}, {0, 0, 1}}},
		"product": {flags{Cross: []string{"m:n"}}, "m,n\n0,1\n4,5", "n,m\n0,NA\n4,-1",
			[]string{"m", "n", "m:n"}, [][]float64{{0, 1, 4}, {4, 5, 4}, {2}, {-1, 4, -3}}},
		"--cross": {flags{Cross: []string{"t:n"}, Categorical: []string{"n"}}, "t,n\na,1\nb,2\nb,NA", "n,t\n1.0,A\n1,b",
			[]string{"t=a", "t=b", "n=1", "n=2", "t:n=a:1", "t:n=b:2"}, [][]float64{{1, 0, 1, 0, 1}, {0, 1, 0, 1, 0, 1}, {0, 1},
				{1, 0, 1, 0, 1}, {0, 1, 1}}},
	} {
		t.Run(name, func(t *testing.T) {
			labelled := func(text string) string {
				rows := strings.Split(text, "\n")
				return lines(rows[0]+",y", len(rows)-1, func(i int) string { return fmt.Sprint(rows[i+1], ",", i%2) })
			}
			paths := saved(t, labelled(c.train), labelled(c.test))
			c.choice.NoMarkMissing = name != "marks"
			got := mustLoad(t, Options{Paths: paths[:1], TestPaths: paths[1:], Columns: c.choice})
			equal(t, "features", got.Schema.FeatureNames(), c.features)
			rows := append(got.rows(), got.test...)
			equal(t, "number of rows", len(rows), len(c.rows))
			for i, row := range rows {
				equal(t, fmt.Sprint("row ", i), fmt.Sprintf("%.6v", row.Values), fmt.Sprintf("%.6v", dense(0, c.rows[i]...).Values))
			}
			// The model alone, without the flags, must read the test rows the same.
			scored, err := streamed(paths[1:], flags{}, got.Schema)
			check(t, err)
			for i, row := range scored {
				equal(t, "a scored row", row.Values, got.test[i].Values)
			}
			train := converted(t, Conversion{Paths: paths[:1], Columns: c.choice})
			equal(t, "converted rows", mustLoad(t, Options{Paths: train}).rows(), got.rows())
		})
	}
}

func TestFlagsThatCannotBeObeyed(t *testing.T) {
	paths := saved(t, "a,b,c,y\n1,x,2,0\n2,z,3,1\n")
	for cause, choice := range map[string]schema.Choice{
		`--text "d" names no column`:                {Text: []string{"d"}},
		`both --categorical and --log`:              {Categorical: []string{"a"}, Log: []string{"1"}},
		`both --text and --cross`:                   {Text: []string{"a"}, Cross: []string{"a:b"}},
		`--cross "a:a" does not name two different`: {Cross: []string{"a:a"}},
		`--cross is for features.*"a" has the role`: {Cross: []string{"a:b"}, Ignore: []string{"a"}},
		`--log is for features.*"y" is the label`:   {Log: []string{"y"}},
		`a:2: column "b": "x" is not a number`:      {Numeric: []string{"b"}},
	} {
		mustRefuse(t, Options{Paths: paths, Columns: choice}, cause)
	}
	known := &mustLoad(t, Options{Paths: paths, Columns: schema.Choice{Log: []string{"a"}}}).Schema
	mustLoad(t, Options{Paths: paths, Known: known, Columns: schema.Choice{Log: []string{"a"}, Categorical: []string{"b"}}})
	for flag, choice := range map[string]schema.Choice{
		"--numeric": {Numeric: []string{"a"}}, "--text": {Text: []string{"b"}}, "--hash": {HashBits: 4},
		"--missing": {Missing: []string{"x"}},
	} {
		mustRefuse(t, Options{Paths: paths, Known: known, Columns: choice}, flag+" cannot change")
	}
	mustRefuse(t, Options{Paths: saved(t, "1 1:1\n0 2:1\n"), Columns: schema.Choice{Log: []string{"1"}}}, "--log is for the columns")
	mustRefuse(t, Options{Paths: saved(t, "t,y\ncaf\xe9,1\ntea,0\n"), Columns: schema.Choice{HashBits: 8}}, "--encoding")
	mustRefuse(t, Options{Paths: saved(t, "a,y\n1,0\n2,1\n"), TestPaths: saved(t, "1 1:1\n"), Columns: schema.Choice{Log: []string{"a"}}},
		`the logarithm of the column "a"`)
}

func TestMessagesNameTheirFlags(t *testing.T) {
	mustRefuse(t, Options{Paths: saved(t, "d,y\n1/12/17,0\n2/12/17,1\n")}, "--dates dmy")
	codes := saved(t, lines("icd,y", 200, func(i int) string { return fmt.Sprint([]string{"V", "", "", ""}[i%4], 401+i%20, ",", i%2) }))
	mustRefuse(t, Options{Paths: codes}, "a:2: .*--categorical 'icd'")
	equal(t, "categories", mustLoad(t, Options{Paths: codes, Columns: schema.Choice{Categorical: []string{"icd"}}}).Schema.Features, 20)

	// Quantities with many unlike words among them are no identifier.
	mustRefuse(t, Options{Paths: saved(t, lines("x,z,y", 80, func(i int) string {
		return fmt.Sprint([]string{"<", "", "", ""}[i%4], i,
			".5,1,", i%2)
	}))}, "is not a number")
	totals := lines("name,x,y", 30, func(i int) string { return fmt.Sprint("n", i, "x,1,", i) }) + "Total,30,435\n"
	mustRefuse(t, Options{Paths: saved(t, totals)}, "a:32: .*row of totals")

	mustRefuse(t, Options{Paths: saved(t, lines("x,y", 30, func(i int) string { return fmt.Sprint(i%3, ",name", i) }))},
		"each of the 30 rows has a label of its own.*--label")
}

func TestWarningsNeedTheirCause(t *testing.T) {
	equal(t, "a file for each class", mustLoad(t, Options{Paths: saved(t, "a 1:1\n", "b 1:2\n", "c 1:3\n")}).Warnings, []string(nil))
	equal(t, "files with a label in common",
		mustLoad(t, Options{Paths: saved(t, "a 1:1\nb 1:1\nc 1:1\n", "c 1:2\nd 1:3\ne 1:1\n")}).Warnings, []string(nil))
	spread := saved(t, lines("x,y", 50, func(i int) string { return fmt.Sprint(i%7, ",", 1e7*(i/49)+i%5) }))
	equal(t, "labels with an outlier", mustLoad(t, Options{Paths: spread, Task: schema.Regression, HuberDelta: 1}).Warnings, []string(nil))
}

func TestCodesAfterTheFirstRows(t *testing.T) {
	paths := saved(t, "zip,y\n"+strings.Repeat("90210,0\n10001,1\n", 20_000)+"00501,1\n")
	got, err := cut{3, 2, 30_000}.load(t, Options{Paths: paths})
	check(t, err)
	equal(t, "features", got.Schema.FeatureNames(), []string{"zip=00501", "zip=10001", "zip=90210"})
}

func TestAClickLog(t *testing.T) {
	const rows = 5 * schema.MaxCategories / 2
	hex := func(i int) string { return fmt.Sprintf("%08x", uint32(i)*0x9e3779b1) }
	// Half the rows have one of ten users, and the others one of their own.
	user := func(i int) int { return max(i%20, i*(i%2)) }
	paths := saved(t, lines("label,id,user,site", rows, func(i int) string {
		return fmt.Sprint(i%3%2, ",", hex(i), ",", hex(user(i)), ",",
			hex(i%500))
	}))
	var first loaded
	for _, c := range []cut{whole, {3, 2, 100_000}} {
		got, err := c.load(t, Options{Paths: paths})
		check(t, err)
		if c == whole {
			first = got
		}
		equal(t, "the same however it is cut", []any{got.Schema, got.Fingerprint, got.Notes}, []any{first.Schema, first.Fingerprint,
			first.Notes})
	}
	columns := first.Schema.Table.Columns
	equal(t, "kinds", []any{columns[1].Identifier, columns[2].HashBits, columns[2].Pooled, len(columns[3].Categories), columns[3].Pooled},
		[]any{true, 20, true, 500, false})
	noted(t, first.Notes, `hashed columns.*--hash.*"user"`)
	equal(t, "values", first.Nonzeros, int64(2*rows))
	// Only the rare users that share a bucket have a feature: about n²/2m of them.
	if n := len(columns[2].Buckets); n < 6000 || n > 8000 {
		t.Errorf("%d buckets have a feature", n)
	}
	all := first.rows()
	equal(t, "a user's rows", all[4].Values, all[504].Values)
}

func TestSparseIDs(t *testing.T) {
	limit := memory.Limit{Bytes: 1e8, Source: "the test"}
	for _, far := range []uint64{20_000_000, 2_000_000_000, 1 << 31, 1<<64 - 1} {
		paths := saved(t, fmt.Sprintf("1 %d:2 7:1\n0 0:3 9:0\n", far), fmt.Sprintf("0 8:5 %d:4 %d:6\n", far-1, far),
			fmt.Sprintf("%d:4 7:2\n0:1\n", far))
		got := mustLoad(t, Options{Paths: paths[:1], TestPaths: paths[1:2], Memory: limit})
		equal(t, "ids", got.Schema.IDs.List, []uint64{0, 7, far})
		equal(t, "rows", append(got.rows(), got.test...), []stored{dense(1, 0, 1, 2), dense(-1, 3), dense(-1, 0, 0, 6)})
		noted(t, got.Notes, `2 value\(s\) belong to features that the training data lacks`)
		if far >= schema.MaxFeatures {
			scored, err := streamed(paths[2:], schema.Choice{}, got.Schema)
			check(t, err)
			equal(t, "rows without labels", []any{scored[0].Values, scored[1].Values}, []any{dense(0, 0, 2, 4).Values, dense(0, 1).Values})
		}
		train := converted(t, Conversion{Paths: paths[:1]})
		again := mustLoad(t, Options{Paths: train, TestPaths: converted(t, Conversion{Paths: paths[1:2], Like: train[0]})})
		equal(t, "converted", []any{again.Schema, again.rows(), again.test}, []any{got.Schema, got.rows(), got.test})
		mustRefuse(t, Options{Paths: train, TestPaths: converted(t, Conversion{Paths: paths[1:2]})}, "other ids")
		equal(t, "grown", mustLoad(t, Options{Paths: paths[1:2], Known: &got.Schema}).Schema.IDs.List, []uint64{0, 7, far, 8, far - 1})
	}
	paths := saved(t, "1 1:1 2:2 3:4 5:8\n0 1:1 4:16\n", "0 2:1 99999999999:1\n")
	hashed := mustLoad(t, Options{Paths: paths[:1], Columns: schema.Choice{HashBits: 1}})
	equal(t, "the sum of a row's buckets", []any{hashed.Schema.Features, hashed.rows()[0].Values[0] + hashed.rows()[0].Values[1]},
		[]any{2, 15.0})
	equal(t, "--min-count", mustLoad(t, Options{Paths: paths[:1], Columns: schema.Choice{MinCount: 2}}).Schema.IDs.List, []uint64{1})
	equal(t, "a far index in a test file", mustLoad(t, Options{Paths: paths[:1], TestPaths: paths[1:]}).test, []stored{dense(-1, 0, 1)})
}

func TestFirstIndex(t *testing.T) {
	const fromZero = "# Generated by dump_svmlight_file from scikit-learn 1.9\n# Column indices are zero-based\n#\n"
	paths := saved(t, "1 1:1\n0 2:2\n", fromZero+"1 1:1\n0 2:2\n", "1 0:1\n")
	second := []stored{dense(1, 0, 1), dense(-1, 0, 0, 2)}
	equal(t, "the flag", mustLoad(t, Options{Paths: paths[:1], Columns: schema.Choice{FirstIndex: new(0)}}).rows(), second)
	equal(t, "the comment", mustLoad(t, Options{Paths: paths[1:2]}).rows(), second)
	equal(t, "the flag over the comment",
		mustLoad(t, Options{Paths: paths[1:2], Columns: schema.Choice{FirstIndex: new(1)}}).Schema.Features, 2)
	equal(t, "the first rules", mustLoad(t, Options{Paths: paths[1:2], Columns: schema.Choice{Rules: schema.RulesOf(1)}}).Schema.Features,
		2)
	equal(t, "a test file's comment", mustLoad(t, Options{Paths: saved(t, "1 1:1\n0 3:1\n"), TestPaths: paths[1:2]}).test, second)
	mustRefuse(t, Options{Paths: paths[2:], Columns: schema.Choice{FirstIndex: new(1)}}, "c:1: there is a feature 0.*--first-index 0")
	mustRefuse(t, Options{Paths: paths[:1], TestPaths: paths[2:]}, "c:1: there is a feature 0.*--first-index 0")
}

func TestContinuingAddsCategories(t *testing.T) {
	paths := saved(t, "t,n,w,y\nb,1,abc,0\nb,2,abc,1\nc,3,abc,0\n", "t,n,w,y\na,4,a,1\nB,5,abc,0\na,6,a,0\nd,7,abc,1\n")
	known := mustLoad(t, Options{Paths: paths[:1], Columns: schema.Choice{MinCount: 2, Text: []string{"w"}}}).Schema
	before := known.FeatureNames()
	got := mustLoad(t, Options{Paths: paths[1:], Known: &known})
	equal(t, "features", got.Schema.FeatureNames(), []string{"t=b", "t=a", "t (rare)", "n", "w=abc", "w=a"})
	equal(t, "rows", got.rows(), []stored{dense(1, 0, 1, 0, 4, 0, 1), dense(-1, 1, 0, 0, 5, 1), dense(-1, 0, 1, 0, 6, 0, 1),
		dense(1, 0, 0, 1, 7, 1)})
	equal(t, "the features that they start from", known.Origins(&got.Schema), []int{0, 1, 1, 2, 3, -1})
	equal(t, "the model's own features", known.FeatureNames(), before)
	equal(t, "by the first rules", mustLoad(t, Options{Paths: paths[1:], Known: &known,
		Columns: schema.Choice{Rules: schema.RulesOf(1)}}).Schema.FeatureNames(), before)
}

func TestScalingGoesByARobustSpread(t *testing.T) {
	draws := rand.New(rand.NewPCG(2, 2))
	normal := func(mean, deviation float64) func(int) float64 {
		return func(int) float64 { return mean + deviation*draws.NormFloat64() }
	}
	but := func(every int, odd float64, usual func(int) float64) func(int) float64 {
		return func(i int) float64 { return []float64{odd, usual(i)}[min(1, (i+1)%every)] }
	}
	only := func(every int, value func(int) float64) func(int) float64 {
		return func(i int) float64 { return []float64{value(i), 0}[min(1, i%every)] }
	}
	one := normal(1, 0)
	for name, c := range map[string]struct {
		columns []func(int) float64
		want    scale.Scaling
	}{
		"alike":                  {[]func(int) float64{normal(0, 1), normal(3, 0.2)}, scale.None},
		"narrow":                 {[]func(int) float64{normal(1, 0.003), normal(0, 1)}, scale.Spread},
		"all small":              {[]func(int) float64{normal(0, 0.01), normal(0, 0.01)}, scale.Spread},
		"rows of unit length":    {slices.Repeat([]func(int) float64{normal(0, 0.04)}, 100), scale.None},
		"indicators":             {[]func(int) float64{but(900, 0, one), only(900, one), normal(0, 1)}, scale.None},
		"one outlier":            {[]func(int) float64{but(1000, 999999, normal(0, 1)), normal(0, 1)}, scale.Robust},
		"a code for missing":     {[]func(int) float64{but(40, -999, normal(20, 1)), normal(0, 1)}, scale.Robust},
		"zeros in a narrow one":  {[]func(int) float64{but(100, 0, normal(1, 0.003)), normal(0, 1)}, scale.Robust},
		"an outlier among zeros": {[]func(int) float64{but(1000, 1e7, only(4, normal(0, 1))), normal(0, 1)}, scale.Robust},
	} {
		text := lines("", 1200, func(i int) string {
			row := fmt.Sprint(i % 2)
			for k, value := range c.columns {
				row += fmt.Sprintf(" %d:%.6g", k+1, value(i))
			}
			return row
		})
		options := Options{Paths: saved(t, text), Scale: scale.Auto, Intercept: true, Precision: rows.Float32, Workers: 3}
		got, err := whole.load(t, options)
		check(t, err)
		equal(t, name, got.Transform.Scaling, c.want)
		apart, err := cut{3, 2, 5000}.load(t, options)
		check(t, err)
		equal(t, name+" on three ranks", []any{apart.Transform.Factor, apart.Notes}, []any{got.Transform.Factor, got.Notes})
		values := slices.Sorted(slices.Values(column(got.rows(), 0)))
		if width := values[1140] - values[60]; c.want != scale.None && (width < 0.1 || width > 4) {
			t.Errorf("%s: nine tenths of the first column lie within %v", name, width)
		}
		options.Columns.Rules = schema.RulesOf(1)
		if got, err = whole.load(t, options); err != nil || got.Transform.Scaling == scale.Robust || c.want == scale.Spread &&
			got.Transform.Scaling != scale.None {
			t.Errorf("%s: the first rules give %q, %v", name, got.Transform.Scaling, err)
		}
	}
}
