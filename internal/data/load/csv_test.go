package load

import (
	stdcsv "encoding/csv"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"localsgd/internal/data/schema"
	"localsgd/internal/data/source/cell"
)

const cleanTable = `size,town,since,member,y
1234.5,Oslo,1970-01-02,true,no
-0.25,"Rio, RJ",1970-01-14,false,yes
3,Oslo,1970-02-01,false,yes
`

var cleanRows = []stored{dense(-1, 1234.5, 1, 0, 1, 1), dense(1, -0.25, 0, 1, 13), dense(1, 3, 1, 0, 31)}

// resaved is the clean table with some of its text replaced.
func resaved(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanTable) }

func tableSpellings() map[string]string {
	const rio = `"Rio, RJ"`
	header, body, _ := strings.Cut(cleanTable, "\n")
	return map[string]string{
		"clean":                  cleanTable,
		"tabs":                   resaved(rio, "Rio, RJ", ",", "\t"),
		"bars":                   resaved(rio, "Rio, RJ", ",", "|"),
		"semicolons":             resaved(rio, "Rio, RJ", ",", ";"),
		"decimal commas":         resaved(rio, "Rio, RJ", ",", ";", ".", ","),
		"quoted decimal commas":  resaved("1234.5", `"1234,5"`, "-0.25", `"-0,25"`),
		"thousands":              resaved("1234.5", `"1,234.5"`),
		"thousands points":       resaved(rio, "Rio, RJ", ",", ";", "1234.5", "1.234,5", ".", ","),
		"exponents":              resaved("1234.5", "1.2345E+03", "-0.25", "(0.25)"),
		"sep line":               "sep=;\r\n" + resaved(rio, "Rio, RJ", ",", ";"),
		"BOM and CRLF":           "\ufeff" + resaved("\n", "\r\n"),
		"CR":                     resaved("\n", "\r"),
		"UTF-16":                 utf16(resaved("\n", "\r\n")),
		"gzip with a BOM":        gzipped("\ufeff" + cleanTable),
		"no last line end":       strings.TrimSpace(cleanTable),
		"empty rows":             "\n" + resaved("\n", "\n,,,,\n \n"),
		"title":                  "Members, by town\nExported 2024-01-01\n\n" + cleanTable,
		"padded title":           "Members,,,,\nExported,2024-01-01,,,\n,,,,\n" + cleanTable,
		"title with a quote":     "The \"best\" members\n" + cleanTable,
		"comments":               "# made by a, b, c, d, e\n" + resaved("no\n", "no\n# checked\n"),
		"numpy header":           "# " + cleanTable,
		"pandas index":           "," + resaved("\n1234", "\n0,1234", "\n-", "\n1,-", "\n3", "\n2,3"),
		"R row names":            resaved("\n1234", "\n\"a\",1234", "\n-", "\n\"b\",-", "\n3", "\n\"c\",3"),
		"separators at ends":     resaved("\n", ",\n"),
		"rows end in separators": header + "\n" + strings.ReplaceAll(body, "\n", ",\n"),
		"spaces":                 resaved(rio, " "+rio+" ", ",", " , "),
		"all quoted":             `"` + strings.TrimSuffix(resaved(rio, "Rio, RJ", ",", `","`, "\n", "\"\n\""), `"`),
		"line breaks in quotes":  resaved(rio, "\"Rio,\r\n\n RJ\"", "size", "\"size\n\""),
		"header again":           resaved("no\n", "no\n"+header+"\n"),
		"letter case":            resaved("true", "TRUE", "false,yes\n3,Oslo", "False,yes\n3,oslo"),
		"day first":              resaved("1970-01-02", "02/01/1970", "1970-01-14", "14/01/1970", "1970-02-01", "01/02/1970"),
		"month first":            resaved("1970-01-02", "1/2/70", "1970-01-14", "1/14/70", "1970-02-01", "2/1/70"),
		"month names": resaved("1970-01-02", "2 Jan 1970", "1970-01-14", `"January 14, 1970"`, "1970-02-01",
			"1970-02-01T01:00:00+01:00"),
		"another order": "y,member,size,since,town\nno,true,1234.5,1970-01-02,Oslo\nyes,false,-0.25,1970-01-14," + rio +
			"\nyes,false,3,1970-02-01,Oslo\n",
		"no header": body,
	}
}

func TestTableSpellings(t *testing.T) {
	clean := saved(t, cleanTable)
	for name, text := range tableSpellings() {
		t.Run(name, func(t *testing.T) {
			paths := saved(t, text)
			// The training dates show no order of day and month, so a test file's must be given.
			order := schema.Choice{Dates: map[string]cell.DateOrder{"day first": cell.DayFirst, "month first": cell.MonthFirst}[name]}
			equal(t, "as a test file", mustLoad(t, Options{Paths: clean, TestPaths: paths, Columns: order}).test, cleanRows)
			equal(t, "as a second file", mustLoad(t, Options{Paths: append(clean[:1:1], paths...)}).rows()[3:], cleanRows)
			if name != "another order" {
				equal(t, "alone", mustLoad(t, Options{Paths: paths}).rows(), cleanRows)
			}
		})
	}
}

// Cells full of quotes, separators and line breaks meet every boundary of a piece.
func TestQuotedCellsAcrossBoundaries(t *testing.T) {
	draws := rand.New(rand.NewPCG(9, 9))
	for range 10 {
		var text strings.Builder
		var want []stored
		w := stdcsv.NewWriter(&text)
		check(t, w.Write([]string{"x", "remark", "y"}))
		for i := range 25 {
			var remark string
			for range draws.IntN(6) {
				remark += []string{"\n", `"`, ",", "a", "\n7,b,1\n", `,"`}[draws.IntN(6)]
			}
			check(t, w.Write([]string{fmt.Sprint(i), remark, fmt.Sprint(i % 2)}))
			want = append(want, dense(float64(i%2*2-1), float64(i)))
		}
		w.Flush()
		ignore := schema.Choice{Ignore: []string{"remark"}}
		equal(t, "rows", mustLoad(t, Options{Paths: saved(t, text.String()), Columns: ignore}).rows(), want)
		equal(t, "rows of a stream", mustLoad(t, Options{Paths: saved(t, gzipped(text.String())), Columns: ignore}).rows(), want)
		mustRefuse(t, Options{Paths: saved(t, text.String()+"oops,,1\n"), Columns: ignore}, fmt.Sprintf(`a:%d: column "x"`,
			strings.Count(text.String(), "\n")+1))
	}
}

func TestChoosingColumns(t *testing.T) {
	paths := saved(t, "a,Body Mass,\"c,d\",Target,2\n1,2,3,4,5\n2,4,6,8,15\n")
	for _, c := range []struct {
		choice schema.Choice
		label  string
		first  stored
	}{
		{schema.Choice{}, "Target", dense(4, 1, 2, 3, 5)},
		{schema.Choice{Label: "body_mass"}, "Body Mass", dense(2, 1, 3, 4, 5)},
		{schema.Choice{Label: "1", Ignore: []string{"c,d"}}, "a", dense(1, 2, 4, 5)},
		{schema.Choice{Label: "2", Ignore: []string{"a, 3"}}, "2", dense(5, 2, 4)},
		{schema.Choice{Label: "-2", Ignore: []string{"1-2", "-1"}}, "Target", dense(4, 3)},
		{schema.Choice{Weight: "-1", Ignore: []string{"target"}}, "c,d", stored{3, 0.5, dense(0, 1, 2).Values}},
	} {
		got := mustLoad(t, Options{Paths: paths, Columns: c.choice, Task: schema.Regression})
		equal(t, fmt.Sprint(c.choice), got.rows()[0], c.first)
		noted(t, got.Notes, fmt.Sprintf("^the label is the column %q", c.label))
	}
	mustRefuse(t, Options{Paths: paths, Columns: schema.Choice{Label: "0"}},
		`--label "0" names no column; its columns, 1 to 5, are "a", "Body Mass"`)
	mustRefuse(t, Options{Paths: paths, Columns: schema.Choice{Ignore: []string{"a,e"}}}, `--ignore "e" names no column`)
	mustRefuse(t, Options{Paths: paths, Columns: schema.Choice{Label: "a", Weight: "1"}}, "cannot be both")
	mustRefuse(t, Options{Paths: paths, Columns: schema.Choice{Ignore: []string{"1-4"}}}, "no column is left")
}

func TestHeadersThatLookLikeData(t *testing.T) {
	for text, rows := range map[string]int64{
		"0,1,2\n5,6,1\n7,8,0\n":               2, // as pandas names columns
		",0,1,label\n0,5,6,1\n1,7,8,0\n":      2,
		"name,2019,2020\na,5,1\nb,7,0\n":      2,
		"2019,2020,total\n5,6,1\n7,8,0\n":     2,
		"colour,kind\nred,a\nblue,b\nred,a\n": 3,
		"red,a\nblue,b\nred,a\n":              3,
		"1,2,3\n5,6,1\n7,8,0\n":               3,
		"NA,2.5,a\n5,6,b\n7,8,c\n":            3,
		"1,,,,a\n5,6,1,1,b\n7,8,1,1,a\n":      3,
	} {
		equal(t, text, mustLoad(t, Options{Paths: saved(t, text)}).Rows, rows)
	}
}

func TestMissingCells(t *testing.T) {
	paths := saved(t, "x,full,kind,void,y\n1,2,a,,0\nNA,4,,,1\n100,100,c,,\n5,6,None,,1\n-,8,n/a,,0\n", "x,full,kind,y\n,?,new,1\n")
	got := mustLoad(t, Options{Paths: paths[:1], TestPaths: paths[1:], Columns: schema.Choice{NoMarkMissing: true}})
	equal(t, "features", got.Schema.Table.FeatureNames(), []string{"x", "full", "kind=a", "kind=None"})
	equal(t, "rows", got.rows(), []stored{dense(-1, 1, 2, 1), dense(1, 3, 4), dense(1, 5, 6, 0, 1), dense(-1, 3, 8)})
	equal(t, "test rows", got.test, []stored{dense(1, 3, 5)})
	for _, note := range []string{`missing cells: "x" \(2\), "kind" \(2\)$`, `left out: "void"`, `a: 1 row\(s\) have no label`,
		`a: 4 cell\(s\) are missing`, `b: 2 cell\(s\) are missing`, `b: 1 cell\(s\) hold a category`} {
		noted(t, got.Notes, note)
	}
}

// The first rows are all that is seen before the quick pass over a table of numbers.
func TestSurprisesAfterTheFirstRows(t *testing.T) {
	start := "x,z,y\n" + strings.Repeat("2.5,1,0\n3.5,1,1\n", 20_000)
	c := cut{3, 2, 30_000}
	got, err := c.load(t, Options{Paths: saved(t, start+",1,1\n")})
	check(t, err)
	equal(t, "a late missing cell", got.rows()[40_000], dense(1, 3, 1, 1))
	got, err = c.load(t, Options{Paths: saved(t, start+strings.Repeat("1,many,1\n", 20_000))})
	check(t, err)
	equal(t, "late categories", got.Schema.Table.FeatureNames(), []string{"x", "z=1", "z=many"})
	if _, err = c.load(t, Options{Paths: saved(t, start+"1,many,1\n")}); err == nil || !strings.Contains(err.Error(),
		`a:40002: column "z": "many" is not a number`) {
		t.Errorf("a late stray word: %v", err)
	}
}

func TestTableFaults(t *testing.T) {
	rows := func(format string) string {
		text := "x,y\n"
		for i := range 30 {
			text += fmt.Sprintf(format+",%d\n", i, i%2)
		}
		return text
	}
	numbers := rows("%d.5")
	for text, cause := range map[string]string{
		numbers + "abc,1\n":          `a:32: column "x": "abc" is not a number, and the column holds numbers`,
		numbers + "1,maybe\n":        `a:32: the label "maybe" is not a number`,
		numbers + "inf,1\n":          `a:32: .*not a finite number`,
		numbers + "1e31,1\n":         `a:32: .*past the limit`,
		numbers + "\"1,5\",1\n":      `a:32: .*decimal mark`,
		numbers + "1,5,1\n":          `a:32: the row has 3 cell\(s\) and the table has 2 columns`,
		numbers + "1\n":              `a:32: the row has 1 cell`,
		numbers + "\"1,1\n2,0\n":     `a:32: a quote opens in this row and never closes`,
		numbers + "\"1,1\n\"2\",0\n": `a:32: a quote opens in this row and closes in the middle`,
		"x,y\n\"1,1\n2,0\n":          `a:2: a quote opens`,
		"\"x,y\n1,1\n2,0\n":          `a:1: a quote opens`,
		rows("id%d"):                 `no column is left for features: .*look like identifiers.*"x" \(--categorical`,
		strings.ReplaceAll(rows(`"%d,5"`), "\",", "\",0.12") + "1.5,0.5\n": `such as "0,5", whose decimal mark is not`,
		rows("%d kg"):                             `holds numbers with a unit`,
		"x,y\n\"1,234\",0\n\"5,678\",1\n":         `a:2: .*decimal mark or a thousands separator`,
		"x;y\n1.234;0\n5;1\n":                     `a:2: .*decimal mark or a thousands separator`,
		"x,y\n1/1/2024,0\n1/2/2024,1\n":           `a:3: .*day or the month first`,
		"x,y\n13/1/24,0\n14/1/24,1\n1/15/24,1\n":  `a:4: .*is not day-first`,
		"x,y\n2024-01-01,0\n2024-01-02,1\nsoon,1": `a:4: .*not a date`,
		"x,y\na,1\nb,2\na,3\nTotal,6\n":           `a:5: .*row of totals`,
		"x,y\ncaf\xe9,1\ntea,0\n":                 `a:2: .*not UTF-8`,
		"caf\xe9,y\n1,1\n2,0\n":                   `a:1: the column name .* not UTF-8`,
		"x,y\n":                                   `no rows of data`,
		"x,y\n1,\n2,NA\n":                         `no row has a label; the label is the column "y"`,
		"x,y\n1,a\n2,A\n":                         `only one class.*the label is the column "y"`,
	} {
		mustRefuse(t, Options{Paths: saved(t, text)}, cause)
	}
	mustRefuse(t, Options{Paths: saved(t, "x,w,y\n1,1,0\n2,,1\n"), Columns: schema.Choice{Weight: "w"}},
		`a:3: column "w": the row's weight`)
	for text, cause := range map[string]string{
		resaved("town", "city"): `b: it lacks the column\(s\) "town" of the training data`,
		resaved(",y\n", ",z\n"): `b: it lacks the column of labels, "y"`,
		"1,2\n3,4\n":            `b: .*matched by position`,
	} {
		paths := saved(t, cleanTable, text)
		mustRefuse(t, Options{Paths: paths}, cause)
		mustRefuse(t, Options{Paths: paths[:1], TestPaths: paths[1:]}, cause)
	}
	mustRefuse(t, Options{Paths: saved(t, cleanTable), TestPaths: saved(t, "1 1:1\n")}, `trained on a table with the text column "town"`)
}
