package load

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"localsgd/internal/data/schema"
)

// featuresOf loads a table whose last column is the label.
func featuresOf(t *testing.T, choice schema.Choice, header string, n int, row func(i int) any) []string {
	t.Helper()
	paths := saved(t, lines(header+",label", n, func(i int) string { return fmt.Sprint(row(i), ",", i%2) }))
	got, err := cut{3, 2, 200}.load(t, Options{Paths: paths, Columns: choice})
	check(t, err)
	names, name := got.Schema.FeatureNames(), got.Schema.FeatureNamer()
	for feature := range got.Schema.Features {
		equal(t, "a feature's name alone", name(feature), names[feature])
	}
	return names
}

func TestCodesAndIdentifiersAreKnownByNameAndValues(t *testing.T) {
	repeating := func(i int) any { return []string{"10", "9.0", "2", "9"}[i%4] }
	for _, name := range []string{"ad_id", "adID", "userid", "ZIPCode", "id_store", "Store Type"} {
		equal(t, name, featuresOf(t, schema.Choice{}, name, 60, repeating), []string{name + "=2", name + "=9", name + "=10"})
	}
	for _, name := range []string{"paid", "lines_of_code", "page_number", "rooms"} {
		equal(t, name, featuresOf(t, schema.Choice{}, name, 60, repeating), []string{name})
	}
	equal(t, "--numeric", featuresOf(t, schema.Choice{Numeric: []string{"ad_id"}}, "ad_id", 60, repeating), []string{"ad_id"})
	equal(t, "a release", featuresOf(t, schema.Choice{Rules: schema.RulesOf(2)}, "ad_id", 60, repeating), []string{"ad_id"})
	equal(t, "fractions", featuresOf(t, schema.Choice{}, "ad_id", 60, func(i int) any { return float64(i) / 2 }), []string{"ad_id"})

	withGap := func(i int) any { return fmt.Sprint(1+i+i/30, ",0.5") }
	for name, kept := range map[string]bool{"id": false, "account_no": false, "instant": false, "day": true, "age": true, "x": true} {
		equal(t, name, slices.Contains(featuresOf(t, schema.Choice{}, name+",z", 60, withGap), name), kept)
	}
	equal(t, "prices", featuresOf(t, schema.Choice{}, "paid,z", 60, func(i int) any { return fmt.Sprint(1000*i, ",0.5") }),
		[]string{"paid", "z"})
	equal(t, "seasons", len(featuresOf(t, schema.Choice{}, "c", 156,
		func(i int) any { return fmt.Sprintf("20%02d-%02d", 3+i%13, 4+i%13) })), 13)
}

func TestLetterCase(t *testing.T) {
	cycle := func(texts ...string) func(int) any { return func(i int) any { return texts[i%len(texts)] } }
	slip := func(i int) any { return []string{"oslo", "Oslo"}[min(i%50, 1)] }
	for _, c := range []struct {
		choice schema.Case
		cell   func(int) any
		want   string
	}{
		{"", cycle("AA", "Aa", "aa", "A a", "A  a"), "t=A a t=AA t=Aa t=aa"}, {"", slip, "t=Oslo"},
		{"", cycle("yes", "Yes", "no", "NO"), "t=NO t=Yes"},
		{schema.CaseKeep, slip, "t=Oslo t=oslo"}, {schema.CaseIgnore, cycle("AA", "Aa", "aa"), "t=AA"},
	} {
		equal(t, c.want, strings.Join(featuresOf(t, schema.Choice{Case: c.choice}, "t", 100, c.cell), " "), c.want)
	}
	equal(t, "hashed", len(featuresOf(t, schema.Choice{HashBits: 20}, "t", 90, cycle("AA", "Aa", "aa"))), 3)

	paths := saved(t, "t,y\n"+strings.Repeat("AA,0\nAa,1\naa,0\nb,1\n", 5), "t,y\nAa,0\naa,0\naA,0\nB,1\n")
	equal(t, "new cells", mustLoad(t, Options{Paths: paths[:1], TestPaths: paths[1:]}).Schema.Features, 4)
	for letterCase, want := range map[schema.Case][]stored{
		"":              {dense(-1, 0, 1), dense(-1, 0, 0, 1), dense(-1, 0, 0, 1), dense(1, 0, 0, 0, 1)},
		schema.CaseKeep: {dense(-1, 0, 1), dense(-1, 0, 0, 1), dense(-1), dense(1)},
	} {
		got, err := whole.load(t, Options{Paths: paths[:1], TestPaths: paths[1:], Columns: schema.Choice{Case: letterCase}})
		check(t, err)
		equal(t, "new cells", got.test, want)
	}

	classes := func(texts ...string) Options {
		return Options{Paths: saved(t, lines("x,y", 60, func(i int) string { return fmt.Sprint(i%7, ",", texts[i%len(texts)]) }))}
	}
	equal(t, "vowels", len(mustLoad(t, classes("hid", "hId", "hod", "hOd")).Schema.Labels), 4)
	open := classes("AA", "Aa", "bb")
	mustRefuse(t, open, `"AA" and "Aa" are both common; give --case keep`)
	for letterCase, want := range map[schema.Case]int{schema.CaseKeep: 3, schema.CaseIgnore: 2} {
		open.Columns.Case = letterCase
		equal(t, "classes", len(mustLoad(t, open).Schema.Labels), want)
	}
}

func TestCodesMatchByValueInAnyFormat(t *testing.T) {
	short, long := "dose,on,y\n0.1,0,0\n0.3,1,1\n", "dose,on,y\n0.10000000149011612,false,0\n0.30000001192092896,true,1\n"
	for _, texts := range [][]string{{short, long}, {long, short}} {
		paths := saved(t, texts...)
		got := mustLoad(t, Options{Paths: paths[:1], TestPaths: paths[1:], Columns: schema.Choice{Categorical: []string{"dose,on"}}})
		equal(t, "the test rows", got.test, got.rows())
	}
}

func TestOpenLabelsAreRefused(t *testing.T) {
	table := func(header string, n int, row func(i int) []any) Options {
		return Options{Paths: saved(t, lines(header, n, func(i int) string {
			return strings.ReplaceAll(strings.TrimSpace(fmt.Sprintln(row(i)...)), " ", ",")
		}))}
	}
	flagFirst := func(i int) []any { return []any{i % 2, float64(i) / 7, []string{"n", "s", "w"}[i%3]} }
	flagLast := func(i int) []any { return []any{1 + i%3, float64(i) / 7, i % 2} }
	labelled := func(labels ...any) func(int) []any {
		return func(i int) []any { return []any{float64(i) / 7, labels[i%len(labels)]} }
	}
	counts := slices.Concat(slices.Repeat([]any{0, 1}, 12), []any{2, 2, 2, 2, 2, 3, 3, 4})
	for cause, options := range map[string]Options{
		`"region" or "churned"; choose one with --label`: table("churned,x,region", 60, flagFirst),
		`"region" or "bought"`:                           table("bought,x,region", 60, flagFirst),
		`"class" or "survived"`:                          table("class,x,survived", 60, flagLast),
		`"class" or "lived"`:                             table("class,x,lived", 60, flagLast),
		`"label" or "target"`:                            table("target,x,label", 60, flagLast),
		`"column 3" or "column 1"`: table("0,0.5,7.5", 60,
			func(i int) []any { return []any{i % 2, 0.5, float64(i) / 7} }),
		`--loss softmax if they are classes, or --loss sq`: table("x,label", 60, labelled(1, 2, 3)),
		`15 rows have the label "NA"; give --missing ''`:   table("x,label", 60, labelled("ASIA", "NA", "EU", "SA")),
	} {
		mustRefuse(t, options, cause)
		options.Columns.Rules = schema.RulesOf(2)
		_, err := whole.load(t, options)
		check(t, err)
	}
	for name, options := range map[string]Options{
		"a usual name":        table("member,x,label", 60, flagFirst),
		"a flag last":         table("deck,x,lived", 60, flagLast),
		"coordinates":         table("x,y,z", 60, func(i int) []any { return []any{i % 5, i % 7, float64(i) / 7} }),
		"a quantity's name":   table("x,rating", 60, labelled(1, 2, 3)),
		"counts":              table("x,label", 96, labelled(counts...)),
		"a few rows with NA":  table("x,label", 200, labelled(append(slices.Repeat([]any{"m", "f"}, 12), "NA")...)),
		"NA among yes and no": table("x,label", 60, labelled("yes", "no", "NA")),
	} {
		if _, err := whole.load(t, options); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestDatesGetTheCyclesThatTheySpan(t *testing.T) {
	start := time.Date(2023, 1, 2, 0, 0, 0, 0, time.UTC)
	every := func(step time.Duration) func(i int) any {
		return func(i int) any { return start.Add(time.Duration(i) * step).Format(time.DateTime) }
	}
	const day = 24 * time.Hour
	for name, c := range map[string]struct {
		rows                           int
		cell                           func(int) any
		hours, weekdays, months, waves int
	}{
		"a day":         {96, every(time.Hour / 4), 24, 0, 0, 0},
		"two weeks":     {336, every(time.Hour), 24, 7, 0, 0},
		"daily":         {400, every(day), 0, 7, 0, 6},
		"years of days": {1300, every(day), 0, 7, 12, 0},
		"weekly":        {40, every(7 * day), 0, 0, 0, 0},
		"monthly":       {48, func(i int) any { return start.AddDate(0, i, 0).Format(time.DateOnly) }, 0, 0, 12, 0},
		"a few rows":    {12, every(31 * time.Hour), 0, 0, 0, 0},
		"Unix seconds":  {96, func(i int) any { return start.Unix() + 900*int64(i) }, 24, 0, 0, 0},
		"milliseconds":  {96, func(i int) any { return start.UnixMilli() + 900_000*int64(i) }, 24, 0, 0, 0},
	} {
		names := strings.Join(featuresOf(t, schema.Choice{}, "ts", c.rows, c.cell), " ")
		count := func(prefix string) int { return strings.Count(names, prefix) }
		equal(t, name, []int{count("hour(ts)="), count("weekday(ts)="), count("month(ts)="), count("month(ts) ")},
			[]int{c.hours, c.weekdays, c.months, c.waves})
		equal(t, name+", --numeric", featuresOf(t, schema.Choice{Numeric: []string{"ts"}}, "ts", c.rows, c.cell), []string{"ts"})
	}
}

func TestSerialDatesAreDatesUnderTheNameOfOne(t *testing.T) {
	const firstOf2023 = 44927 // as Excel shows it
	load := func(name string, cell func(day int) any) loaded {
		got, err := whole.load(t, Options{Paths: saved(t, lines(name+",y", 400, func(i int) string { return fmt.Sprint(cell(i), ",", i%2) }))})
		if err != nil {
			t.Fatal(err)
		}
		return got
	}
	serial := func(day int) any { return firstOf2023 + day }
	got := load("Order Date", serial)
	want := load("Order Date", func(day int) any { return time.Date(2023, 1, 1+day, 0, 0, 0, 0, time.UTC).Format(time.DateOnly) })
	equal(t, "the features", got.Schema.FeatureNames(), want.Schema.FeatureNames())
	equal(t, "the rows", got.Fingerprint, want.Fingerprint)
	for _, name := range []string{"signed", "sales_to_date", "start_salary"} {
		got := load(name, serial)
		equal(t, name, got.Schema.FeatureNames(), []string{name})
		equal(t, name+", noted", strings.Contains(strings.Join(got.Notes, " "), "may be a spreadsheet's dates"), true)
	}
}

func TestATrendStopsNearItsData(t *testing.T) {
	dated := func(n int, date func(i int) string) string {
		return lines("d,y", n, func(i int) string { return fmt.Sprint(date(i), ",", i%2) })
	}
	named := func(got loaded, row stored) map[string]float64 {
		values := map[string]float64{}
		for feature, value := range row.Values {
			values[got.Schema.FeatureNames()[feature]] = value
		}
		return values
	}
	// Days 4 to 28 of 1970 run on for a quarter of their span.
	paths := saved(t, dated(25, func(i int) string { return fmt.Sprintf("1970-01-%02d", 5+i) }), "d,y\n1970-01-31,0\n2024-02-29,1\n",
		"d,y\n1970-03-01,0\n1970-03-05,1\n")
	got := mustLoad(t, Options{Paths: paths[:1], TestPaths: paths[1:2]})
	equal(t, "just after", named(got, got.test[0]), map[string]float64{"d": 30, "weekday(d)=Saturday": 1})
	equal(t, "long after", named(got, got.test[1]), map[string]float64{"d": 34, "weekday(d)=Thursday": 1})
	continued := mustLoad(t, Options{Paths: paths[2:], Known: &got.Schema})
	equal(t, "a continued model's trend", column(continued.rows(), 0), []float64{59, 63})
	equal(t, "the first model's", got.Schema.Table.Columns[0].Trend.Until, 34.0)

	// One day cannot tell a slope from its hours, so a later day is that day again.
	paths = saved(t, dated(48, func(i int) string { return fmt.Sprintf("1970-01-11 %02d:%02d", i/2, 30*(i%2)) }), "d,y\n1970-02-01 06:00,0\n")
	got = mustLoad(t, Options{Paths: paths[:1], TestPaths: paths[1:]})
	equal(t, "another day", named(got, got.test[0]), map[string]float64{"d": 10.25, "hour(d)=6": 1})

	paths = saved(t, "from,to,y\n2020-01-01,2020-01-03,2.5\n2020-01-05,2020-01-06,1.5\n", "from,to,y\n2030-01-01,2030-01-09,1.5\n")
	got = mustLoad(t, Options{Paths: paths[:1], TestPaths: paths[1:]})
	equal(t, "the days between", named(got, got.test[0])["to - from"], 8.0)
}

func TestANewDateIsReadAsTheTrainingDatesWere(t *testing.T) {
	paths := saved(t, "d,y\n13/01/1970,0\n30/12/1970,1\n", "d\n03/04/1970\n", "d\n03/04/1970\n04/13/1970\n")
	known := mustLoad(t, Options{Paths: paths[:1]}).Schema
	alone, err := streamed(paths[1:2], schema.Choice{}, known)
	check(t, err)
	equal(t, "the third of April", alone[0].Values[0], 92.0)
	if _, err := streamed(paths[2:], schema.Choice{}, known); err == nil ||
		!strings.Contains(err.Error(), `c:3: column "d": "04/13/1970" is not day-first`) {
		t.Errorf("the odd date: %v", err)
	}
	known.Table.Revision = 0
	released, err := streamed(paths[2:], schema.Choice{}, known)
	check(t, err)
	equal(t, "a release's model", released[0].Values[0], 62.0)
}

func TestAHugeValueIsRefusedByItsColumn(t *testing.T) {
	mustRefuse(t, Options{Paths: saved(t, "t,x,y\na,1.1e30,1\nb,2,0\n")}, `a:2: column "x": 1.1e\+30 is past the limit`)
}
