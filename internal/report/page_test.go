package report

import (
	"encoding/xml"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"localsgd/bench/benchfile"
	"localsgd/internal/report/format"
	"localsgd/internal/report/plot"
)

// hostile is text that would do harm in a page, a drawing, a file name, a terminal or a shell.
const hostile = "<script>alert(1)</script></svg>\"' onload=x $(id) %s%d ../\x1b[2J\n\x00\xff&amp;"

// saved is a page as it was written and printed.
type saved struct {
	html, terminal string
	// plots holds the text in each SVG file, by its name.
	plots map[string]string
}

// save also checks what must hold of every page.
func save(t *testing.T, p *Page) saved {
	t.Helper()
	dir := t.TempDir()
	if err := p.Save(dir); err != nil {
		t.Fatal(err)
	}
	html, err := os.ReadFile(filepath.Join(dir, PageFile))
	if err != nil {
		t.Fatal(err)
	}
	var terminal strings.Builder
	p.Print(&terminal)
	s := saved{string(html), terminal.String(), map[string]string{}}
	ours := strings.Fields(`!DOCTYPE html head meta title style body h1 h2 p nav a section div figure figcaption pre details summary
		table thead tbody tr th td svg g path text`)
	for _, tag := range regexp.MustCompile(`</?([^\s>]*)((?:\s+[\w:-]+(?:="[^"]*")?)*)\s*/?>|<`).FindAllStringSubmatch(s.html, -1) {
		names := regexp.MustCompile(`="[^"]*"`).ReplaceAllString(tag[2], "")
		if !slices.Contains(ours, tag[1]) || regexp.MustCompile(`\s(on\w+|src)\b`).MatchString(names) ||
			regexp.MustCompile(`href="[^#]`).MatchString(tag[2]) {
			t.Fatalf("the page has markup that is not ours, or needs another file: %s", tag[0])
		}
	}
	if bad := regexp.MustCompile(`NaN|[+-]Inf|%!`).FindString(s.html + s.terminal); bad != "" {
		t.Errorf("the page has %q", bad)
	}
	if strings.ContainsAny(s.terminal, "\x1b\x00") {
		t.Errorf("the terminal is sent control characters: %q", s.terminal)
	}
	files, _ := filepath.Glob(filepath.Join(dir, PlotsDir, "*.svg"))
	if inline := strings.Count(s.html, "<svg"); inline != len(files) {
		t.Errorf("%d figures in the page and %d files", inline, len(files))
	}
	for _, file := range files {
		s.plots[filepath.Base(file)] = svgText(t, file)
	}
	return s
}

// svgText fails unless the file is well-formed XML.
func svgText(t *testing.T, path string) string {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var lines []string
	for decoder := xml.NewDecoder(file); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return strings.Join(lines, "|")
		} else if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		if text, ok := token.(xml.CharData); ok && strings.TrimSpace(string(text)) != "" {
			lines = append(lines, string(text))
		}
	}
}

// says looks for phrases, wherever the lines were broken.
func says(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, text[:min(len(text), 4000)])
		}
	}
}

func TestTextStaysText(t *testing.T) {
	const h = hostile
	p := &Page{Title: h, Subtitle: h}
	axis := plot.Axis{Label: h, Ticks: []plot.Tick{{Value: 1, Label: h}}}
	for range 4 { // enough sections for a list of contents
		p.Add(h, Paragraph(h), Finding(h), Caution(h), Code(h),
			&Table{Header: []string{h}, Rows: [][]string{{h}}, Note: h}, &Table{Rows: [][]string{{h}}, Folded: true, Title: h},
			&plot.Chart{Name: h, Title: h, Caption: h, X: axis, Y: axis, Rules: []plot.Tick{{Value: 1, Label: h}},
				Series: []plot.Series{{Label: h, X: []float64{1}, Y: []float64{1}}}},
			&plot.HeatMap{Title: h, XLabel: h, YLabel: h, Columns: []string{h}, Rows: []string{h}, Cells: [][]plot.Cell{{{Text: h}}}},
			&plot.Bars{Name: "../../" + h, Title: h, XLabel: h, Parts: []string{h},
				Bars: []plot.Bar{{Label: h, Note: h, Values: []float64{1}}}})
	}
	s := save(t, p)
	if len(s.plots) != 12 {
		t.Errorf("%d of 12 figures are in the directory of plots", len(s.plots))
	}
	for _, text := range s.plots {
		says(t, text, "<script>alert(1)</script>")
	}
	says(t, s.html, "&lt;script&gt;alert(1)&lt;/script&gt;", "$(id) %s%d", "&amp;amp;")
	says(t, s.terminal, `$(id) %s%d ../\x1b[2J\n\x00`)
}

func TestChartsOfAwkwardValues(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	section := (&Page{}).Add("")
	for _, values := range [][]float64{
		nil, {0}, {0, 0}, {-1, 1}, {nan, inf, -inf}, {1, nan, 3}, {5e-324, 1.7e308},
		{1e-299, 1e299}, {1, 1 + 1e-15}, {1, 1 + 1e-10}, {-3, -3}, {5e-324, 1e-323},
	} {
		for _, axis := range []plot.Axis{{}, {Log: true}, {Zero: true}, {Log: true, Min: 2, Max: 2.5}} {
			section.Add(&plot.Chart{X: axis, Y: axis, Series: []plot.Series{{X: values, Y: values, Low: values, High: values}}})
		}
		cells := make([]plot.Cell, len(values))
		for i, value := range values {
			cells[i].Value = value
		}
		section.Add(&plot.HeatMap{Log: true, Columns: make([]string, len(values)), Rows: []string{""}, Cells: [][]plot.Cell{cells}})
	}
	save(t, &Page{Sections: []*Section{section}})
}

func TestFigures(t *testing.T) {
	for _, c := range [][2]string{
		{format.Number(0.99996, 3), "1.00"}, {format.Number(0.001, 2), "0.0010"}, {format.Number(-12345.6, 3), "-12346"},
		{format.Number(2.5e-7, 2), "2.5e-7"}, {format.Number(math.NaN(), 3), "-"},
		{format.Count(-123456), "-123,456"}, {format.Count(999), "999"}, {format.Count(14.5), "15"},
		{format.Duration(0.00099996), "1.00 ms"}, {format.Duration(75), "75.0 s"}, {format.Duration(3e-10), "0.300 ns"},
		{commandLine([]string{"train", "it's $(id)", "--l2=1"}), `localsgd train 'it'\''s $(id)' --l2=1`},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}

func TestATableOnTheTerminal(t *testing.T) {
	table := &Table{Header: []string{"name", "time"}}
	table.Add("µ", "1.5 µs")
	table.Add("longer", "12.25 ms")
	table.Mark()
	if want := "name        time\nµ         1.5 µs\nlonger  12.25 ms  <--\n"; table.String() != want {
		t.Errorf("got\n%swant\n%s", table, want)
	}
}

func TestPagesOfStoredBenchmarks(t *testing.T) {
	for name, want := range map[string][]string{
		"kernels":   {"streaming", "BLAS-1 / this", "larger data will be slower"},
		"allreduce": {"A round on 2 ranks", "bare Allreduce", "waiting"},
		"strong":    {"time to target", "4* 1 16", "predicted", "a model, not a measurement", "shared one host's memory", "4,096"},
		"weak":      {"test loss", "A projection needs"},
	} {
		results, err := benchfile.Read(filepath.Join("..", "..", "bench", "benchfile", "testdata", "v1", name))
		if err != nil {
			t.Fatal(err)
		}
		s := save(t, OfBenchmark(results))
		if says(t, s.terminal, want...); len(s.plots) == 0 {
			t.Errorf("%s has no plots", name)
		}
	}
}
