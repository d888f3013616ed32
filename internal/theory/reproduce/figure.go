package reproduce

import (
	"slices"

	"localsgd/internal/report/plot"
	"localsgd/internal/theory"
)

// figure is a chart whose series come to be as points are added to them.
type figure struct {
	*plot.Chart
	// groups share a colour among a measurement and its predictions.
	groups []string
}

func (s *study) figure(name, title, caption string, x, y plot.Axis) *figure {
	f := &figure{Chart: &plot.Chart{Name: name, Title: title, Caption: caption, X: x, Y: y}}
	s.Add(f.Chart)
	return f
}

func logAxis(label string) plot.Axis { return plot.Axis{Label: label, Log: true} }

func ticked[T int | int64](label string, values ...T) plot.Axis {
	return plot.Axis{Label: label, Log: true, Ticks: plot.TicksAt(values...)}
}

// series finds or makes one. An empty group is grey.
func (f *figure) series(group, label string, style plot.Style) *plot.Series {
	colour := plot.Neutral
	if group != "" {
		if !slices.Contains(f.groups, group) {
			f.groups = append(f.groups, group)
		}
		colour = 1 + slices.Index(f.groups, group)
	}
	at := slices.IndexFunc(f.Series, func(s plot.Series) bool { return s.Colour == colour && s.Label == label && s.Style == style })
	if at < 0 {
		at, f.Series = len(f.Series), append(f.Series, plot.Series{Label: label, Style: style, Colour: colour})
	}
	return &f.Series[at]
}

func addSample(series *plot.Series, x float64, sample theory.Sample) {
	series.AddSpread(x, sample.Mean(), sample.Mean()-2*sample.Error(), sample.Mean()+2*sample.Error())
}

// compare adds a measurement, and a dashed line through its exact value.
func (f *figure) compare(group string, x float64, sample theory.Sample, exact float64) {
	addSample(f.series(group, group, plot.Points), x, sample)
	f.series(group, "", plot.Dashed).Add(x, exact)
}

// measured adds a measurement that has no exact value.
func (f *figure) measured(group string, x float64, sample theory.Sample) {
	addSample(f.series(group, group, plot.Measured), x, sample)
}

func (f *figure) bound(group, label string, x, y float64) {
	f.series(group, label, plot.Dotted).Add(x, y)
}

func (f *figure) reference(label string, x, y float64) { f.series("", label, plot.Line).Add(x, y) }
