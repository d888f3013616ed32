package plot

import (
	"cmp"
	"slices"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Intervals is a list of named rows, each with a point for each series, and a whisker where it has a spread.
type Intervals struct {
	// Name, Title and Caption are as in [Chart].
	Name, Title, Caption string
	X                    Axis
	Rows                 []string
	// Series have a Y for each row, and may have Low and High.
	Series []Series
}

// Kind makes it a block of a page.
func (*Intervals) Kind() string { return "figure" }

func (f *Intervals) render() (name, caption string, d drawing) {
	rowHeight := vg.Length(14 + 4*len(f.Series))
	p, labels := newPlot(f.X.Label, ""), slices.Clone(f.Rows)
	slices.Reverse(labels)
	categories(&p.Y, labels, figureWidth*2/5)
	p.Y.Padding = textSize
	var values []float64
	var legend []legendEntry
	for i, s := range f.Series {
		if values = slices.Concat(values, s.Y, s.Low, s.High); s.Label != "" {
			legend = append(legend, legendEntry{s.Label, newPen(Points, i+1).sample})
		}
	}
	axis := f.X
	values = slices.DeleteFunc(values, func(value float64) bool { return !axis.Shows(value) })
	axis.apply(&p.X, values, func(label string) float64 { return float64((p.X.Tick.Label.Width(label) + 4) / (figureWidth / 2)) })
	p.Add(&plotter.Grid{Vertical: draw.LineStyle{Color: faint, Width: 0.6}}, painter(func(area draw.Canvas, x, y func(float64) vg.Length) {
		drawRule(area, x(0), "")
		for i, s := range f.Series {
			pen := newPen(Points, i+1)
			for row, value := range s.Y {
				middle := y(float64(len(f.Rows)-row) - float64(i+1)/float64(len(f.Series)+1))
				if s.Low != nil && axis.Shows(s.Low[row]) && axis.Shows(s.High[row]) {
					area.StrokeLine2(pen.line, x(s.Low[row]), middle, x(s.High[row]), middle)
				}
				area.DrawGlyphNoClip(pen.marker, vg.Point{X: x(value), Y: middle})
			}
		}
	}))
	return cmp.Or(f.Name, f.Title), f.Caption, frame(f.Title, p, 40+rowHeight*vg.Length(len(f.Rows)), legend, "")
}

func (f *Intervals) numbers() [][]string {
	chart := Chart{X: Axis{Label: "level", Words: true}, Y: f.X, Series: slices.Clone(f.Series)}
	var places []float64
	for row, label := range f.Rows {
		places, chart.X.Ticks = append(places, float64(row)), append(chart.X.Ticks, Tick{float64(row), label})
	}
	for i := range chart.Series {
		chart.Series[i].X = places
	}
	return chart.numbers()
}
