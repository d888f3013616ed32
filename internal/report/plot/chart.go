package plot

import (
	"cmp"
	"image/color"
	"slices"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Chart is lines and points on two axes.
type Chart struct {
	// Name is that of its files; by default it is made from the title.
	Name string
	// Title has room for about 50 letters a line. Caption, under the figure, may be long.
	Title, Caption string
	// Note is drawn under the legend, and so stays with the figure's files.
	Note   string
	X, Y   Axis
	Series []Series
	// Rules are vertical lines, such as a threshold.
	Rules []Tick
}

// Series is one line or set of points. Values that an axis cannot show, such as
// NaN, break the line.
type Series struct {
	// Label, if not empty, gives the series an entry in the legend.
	Label string
	X, Y  []float64
	// Low and High, if given, are the spread of each Y: error bars where the
	// points are marked, and a band around a long curve.
	Low, High []float64
	// Band asks for a band on a short curve too.
	Band  bool
	Style Style
	// Colour numbers the colour and marker from 1, so that a model can share them
	// with its measurements. At 0 they follow from the series' place; see also [Neutral].
	Colour int
}

// Neutral is the Colour of a reference line.
const Neutral = -1

// Style is how a series is drawn.
type Style int

// The styles.
const (
	// Measured is a solid line with markers: at each point, or at a few if there are many.
	Measured Style = iota
	// Points is markers alone.
	Points
	// Line is a solid line alone.
	Line
	// Dashed is for models and exact values.
	Dashed
	// Dotted is for bounds and ideals.
	Dotted
	// Cloud is small faint dots, for hundreds of points in any order.
	Cloud
	// Rings go round some points of other series.
	Rings
)

// Add appends a point.
func (s *Series) Add(x, y float64) { s.X, s.Y = append(s.X, x), append(s.Y, y) }

// AddSpread appends a point with its spread.
func (s *Series) AddSpread(x, y, low, high float64) {
	s.Add(x, y)
	s.Low, s.High = append(s.Low, low), append(s.High, high)
}

// Kind makes it a block of a page.
func (*Chart) Kind() string { return "figure" }

func (c *Chart) render() (name, caption string, d drawing) {
	p := newPlot(c.X.Label, c.Y.Label)
	var xs, ys []float64
	var pens []pen
	var legend []legendEntry
	for i, s := range c.Series {
		for j, x := range s.X {
			if c.X.Shows(x) && c.Y.Shows(s.Y[j]) {
				xs, ys = append(xs, x), append(ys, s.Y[j])
				if s.Low != nil {
					ys = append(ys, s.Low[j], s.High[j])
				}
			}
		}
		pens = append(pens, newPen(s.Style, cmp.Or(s.Colour, i+1)))
		if s.Label != "" {
			legend = append(legend, legendEntry{s.Label, pens[i].sample})
		}
	}
	for _, rule := range c.Rules {
		xs = append(xs, rule.Value)
	}
	if c.X.Words && len(xs) > 0 { // whose first and last labels need room
		xs = append(xs, slices.Min(xs)-0.2, slices.Max(xs)+0.2)
	}
	c.X.apply(&p.X, xs, func(label string) float64 { return float64((p.X.Tick.Label.Width(label) + 4) / (figureWidth - 70)) })
	c.Y.apply(&p.Y, ys, func(string) float64 { return float64(textSize / (plotHeight - 40)) })

	grid := draw.LineStyle{Color: faint, Width: 0.6}
	p.Add(&plotter.Grid{Vertical: grid, Horizontal: grid}, painter(func(area draw.Canvas, x, y func(float64) vg.Length) {
		for _, rule := range c.Rules {
			if c.X.Shows(rule.Value) {
				drawRule(area, x(rule.Value), rule.Label)
			}
		}
		for i, s := range c.Series {
			for _, stretch := range c.place(s, area, x, y) {
				pens[i].draw(area, stretch, i, s.Band)
			}
		}
	}))
	return cmp.Or(c.Name, c.Title), c.Caption, frame(c.Title, p, plotHeight, legend, c.Note)
}

func drawRule(area draw.Canvas, x vg.Length, label string) {
	area.StrokeLine2(newPen(Dotted, Neutral).line, x, area.Min.Y, x, area.Max.Y)
	style, offset := lettering(textSize-1, grey, text.XLeft), vg.Length(3)
	if x > area.Center().X {
		style.XAlign, offset = text.XRight, -offset
	}
	area.FillText(style, vg.Point{X: x + offset, Y: area.Max.Y - textSize/2}, fit(style, label, figureWidth/3))
}

// spot is a point on the canvas with its spread.
type spot struct {
	vg.Point
	low, high vg.Length
}

// place puts a series on the canvas, as the stretches between its breaks.
func (c *Chart) place(s Series, area draw.Canvas, x, y func(float64) vg.Length) [][]spot {
	stretches := [][]spot{nil}
	for i := range s.X {
		if !c.X.Shows(s.X[i]) || !c.Y.Shows(s.Y[i]) {
			stretches = append(stretches, nil)
			continue
		}
		at := spot{vg.Point{X: x(s.X[i]), Y: y(s.Y[i])}, y(s.Y[i]), y(s.Y[i])}
		if s.Low != nil && c.Y.Shows(s.High[i]) {
			at.low, at.high = area.Min.Y, y(s.High[i])
			if c.Y.Shows(s.Low[i]) {
				at.low = y(s.Low[i])
			}
		}
		// Points that nearly coincide would only make the file large.
		last := &stretches[len(stretches)-1]
		if n := len(*last); n > 0 && i < len(s.X)-1 && s.Style < Cloud {
			if step := at.Sub((*last)[n-1].Point); max(step.X, -step.X) < 0.5 && max(step.Y, -step.Y) < 4 {
				continue
			}
		}
		*last = append(*last, at)
	}
	return slices.DeleteFunc(stretches, func(stretch []spot) bool { return stretch == nil })
}

// pen draws one series.
type pen struct {
	style  Style
	colour color.NRGBA
	line   draw.LineStyle
	marker draw.GlyphStyle
}

func newPen(style Style, number int) pen {
	p := pen{style: style, colour: grey, marker: markers[0]}
	if number > 0 {
		p.colour, p.marker = palette[(number-1)%len(palette)], markers[(number-1)%len(markers)]
	}
	p.marker.Color = p.colour
	p.line = draw.LineStyle{Color: p.colour, Width: 1.4, Dashes: map[Style][]vg.Length{Dashed: {5, 3}, Dotted: {1.4, 2.4}}[style]}
	return p
}

func (p pen) dot(c draw.Canvas, at vg.Point) {
	if p.style == Rings {
		c.DrawGlyphNoClip(draw.GlyphStyle{Shape: draw.RingGlyph{}, Radius: 6, Color: ink}, at)
		return
	}
	p.colour.A = 0x70
	c.DrawGlyphNoClip(draw.GlyphStyle{Shape: draw.CircleGlyph{}, Radius: 1.7, Color: p.colour}, at)
}

func (p pen) sample(box draw.Canvas) {
	if p.style >= Cloud {
		p.dot(box, box.Center())
		return
	}
	if p.style != Points {
		box.StrokeLine2(p.line, box.Min.X, box.Center().Y, box.Max.X, box.Center().Y)
	}
	if p.style <= Points {
		box.DrawGlyph(p.marker, box.Center())
	}
}

// draw draws a stretch. On a long one only some points are marked, staggered by
// place so that curves which coincide can still be told apart.
func (p pen) draw(area draw.Canvas, spots []spot, place int, wantsBand bool) {
	const manyPoints, fewMarkers = 16, 6
	if p.style >= Cloud {
		for _, s := range spots {
			p.dot(area, s.Point)
		}
		return
	}
	line, band := make([]vg.Point, len(spots)), make([]vg.Point, 2*len(spots))
	spread := false
	for i, s := range spots {
		line[i], band[i], band[len(band)-1-i] = s.Point, vg.Point{X: s.X, Y: s.low}, vg.Point{X: s.X, Y: s.high}
		spread = spread || s.low != s.high
	}
	eachPoint := p.style == Points || p.style == Measured && len(spots) <= manyPoints
	banded := !eachPoint || wantsBand && len(spots) > 1
	if spread && banded {
		tint := p.colour
		tint.A = 0x30
		area.FillPolygon(tint, area.ClipPolygonXY(band))
	}
	if p.style != Points {
		area.StrokeLines(p.line, area.ClipLinesXY(line)...)
	}
	spacing := (line[len(line)-1].X - line[0].X) / fewMarkers
	next := line[0].X + spacing*vg.Length(place%4)/4
	for _, s := range spots {
		if p.style > Points || !area.Contains(s.Point) || !eachPoint && s.X < next {
			continue
		}
		next = max(next+spacing, s.X+spacing/2)
		if !banded && s.low != s.high {
			const whisker = 2.5
			area.StrokeLines(draw.LineStyle{Color: p.colour, Width: 0.9}, area.ClipLinesXY(
				[]vg.Point{{X: s.X, Y: s.low}, {X: s.X, Y: s.high}},
				[]vg.Point{{X: s.X - whisker, Y: s.low}, {X: s.X + whisker, Y: s.low}},
				[]vg.Point{{X: s.X - whisker, Y: s.high}, {X: s.X + whisker, Y: s.high}})...)
		}
		area.DrawGlyph(p.marker, s.Point)
	}
}
