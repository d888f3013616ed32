package plot

import (
	"cmp"
	"slices"

	"localsgd/internal/report/format"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Bars is a list of horizontal bars, each split into the same parts.
type Bars struct {
	// Name, Title and Caption are as in [Chart].
	Name, Title, Caption string
	XLabel               string
	Parts                []string
	Bars                 []Bar
}

// Bar has a value for each part, and a note at its end.
type Bar struct {
	Label, Note string
	Values      []float64
}

// Kind makes it a block of a page.
func (*Bars) Kind() string { return "figure" }

func (b *Bars) render() (name, caption string, d drawing) {
	const barHeight = 18
	p := newPlot(b.XLabel, "")
	style := lettering(textSize-1, grey, text.XLeft)
	labels, totals, noteWidth := make([]string, len(b.Bars)), make([]float64, len(b.Bars)), vg.Length(0)
	for i, bar := range b.Bars {
		labels[len(labels)-1-i], noteWidth = bar.Label, max(noteWidth, style.Width(bar.Note))
		for _, value := range bar.Values {
			totals[i] += value
		}
	}
	categories(&p.Y, labels, figureWidth*2/5)
	// A viewer that has a wider font, and ignores the pinned widths, must not hide the labels' ends under the bars.
	for _, label := range labels {
		p.Y.Padding = max(p.Y.Padding, min(p.Y.Tick.Label.Width(label), figureWidth*2/5)/6)
	}
	Axis{Zero: true}.apply(&p.X, totals, func(label string) float64 { return float64(style.Width(label) / (figureWidth / 2)) })
	p.X.Max *= 1 + float64(noteWidth/(figureWidth/2))
	p.Add(painter(func(area draw.Canvas, x, y func(float64) vg.Length) {
		for i, bar := range b.Bars {
			middle, sum := y(float64(len(b.Bars)-i)-0.5), 0.0
			for part, value := range bar.Values {
				box := vg.Rectangle{Min: vg.Point{X: x(sum), Y: middle - barHeight/3},
					Max: vg.Point{X: x(sum + value), Y: middle + barHeight/3}}
				fillBox(area, palette[part%len(palette)], box)
				sum += value
			}
			area.FillText(style, vg.Point{X: x(sum) + 4, Y: middle}, format.Printable(bar.Note))
		}
	}))
	var legend []legendEntry
	for i, part := range b.Parts {
		if slices.ContainsFunc(b.Bars, func(bar Bar) bool { return i < len(bar.Values) && bar.Values[i] > 0 }) {
			legend = append(legend, legendEntry{part, swatch(palette[i%len(palette)])})
		}
	}
	return cmp.Or(b.Name, b.Title), b.Caption, frame(b.Title, p, 40+barHeight*vg.Length(len(b.Bars)), legend, "")
}
