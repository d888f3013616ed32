package plot

import (
	"cmp"
	"image/color"
	"math"
	"slices"

	"localsgd/internal/report/format"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// HeatMap is a grid of values, each shown as a shade and as text.
type HeatMap struct {
	// Name, Title and Caption are as in [Chart].
	Name, Title, Caption string
	XLabel, YLabel       string
	// Columns run from the left and Rows from the bottom. Cells is indexed by row, then column.
	Columns, Rows []string
	Cells         [][]Cell
	// Log shades by the logarithm of the value.
	Log bool
	// Min and Max, if they differ, are the values of the lightest and darkest
	// shade, so that several maps can share a scale.
	Min, Max float64
	// Format writes a value; by default to three digits.
	Format func(float64) string
}

// Cell is one value. One that is NaN is grey, and shows its Text.
type Cell struct {
	Value float64
	// Text, if not empty, replaces the value's.
	Text string
	// Marked puts a frame around the cell.
	Marked bool
}

// shade runs from pale yellow to dark blue, growing steadily darker so that it
// can be read without telling colours apart.
func shade(share float64) color.NRGBA {
	stops := [][3]float64{{255, 250, 205}, {170, 220, 185}, {70, 170, 195}, {40, 100, 170}, {20, 35, 100}}
	at := max(0, min(1, share)) * float64(len(stops)-1)
	i := min(int(at), len(stops)-2)
	mix := func(channel int) uint8 {
		return uint8(stops[i][channel] + (at-float64(i))*(stops[i+1][channel]-stops[i][channel]))
	}
	return color.NRGBA{mix(0), mix(1), mix(2), 0xff}
}

// Kind makes it a block of a page.
func (*HeatMap) Kind() string { return "figure" }

func (h *HeatMap) render() (name, caption string, d drawing) {
	scale, write := Axis{Log: h.Log}, h.Format
	if write == nil {
		write = func(value float64) string { return format.Number(value, 3) }
	}
	low, high := h.Min, h.Max
	if low == high {
		low, high = math.Inf(1), math.Inf(-1)
		for _, cell := range slices.Concat(h.Cells...) {
			if scale.Shows(cell.Value) {
				low, high = min(low, cell.Value), max(high, cell.Value)
			}
		}
	}
	p := newPlot(h.XLabel, h.YLabel)
	categories(&p.X, h.Columns, (figureWidth-60)/vg.Length(len(h.Columns)))
	categories(&p.Y, h.Rows, figureWidth/4)
	p.Add(painter(func(area draw.Canvas, x, y func(float64) vg.Length) {
		for r, row := range h.Cells {
			for c, cell := range row {
				box := vg.Rectangle{Min: vg.Point{X: x(float64(c)) + 1, Y: y(float64(r)) + 1},
					Max: vg.Point{X: x(float64(c + 1)), Y: y(float64(r + 1))}}
				share := math.NaN()
				if format.Finite(cell.Value) {
					share, cell.Text = 0, cmp.Or(cell.Text, write(cell.Value))
					if high > low && cell.Value > low {
						share = (scale.position(cell.Value) - scale.position(low)) / (scale.position(high) - scale.position(low))
					}
				}
				cell.draw(draw.Canvas{Canvas: area, Rectangle: box}, share)
			}
		}
	}))
	var legend []legendEntry
	for _, share := range []float64{0, 1.0 / 3, 2.0 / 3, 1} {
		if value := scale.value(scale.position(low)*(1-share) + scale.position(high)*share); high > low {
			legend = append(legend, legendEntry{write(value), swatch(shade(share))})
		}
	}
	height := 40 + min(48, max(18, 200/vg.Length(len(h.Rows))))*vg.Length(len(h.Rows))
	return cmp.Or(h.Name, h.Title), h.Caption, frame(h.Title, p, height, legend, "")
}

func (cell Cell) draw(box draw.Canvas, share float64) {
	fill, style := faint, lettering(textSize-1, ink, text.XCenter)
	if !math.IsNaN(share) {
		fill = shade(share)
	}
	if share > 0.6 {
		style.Color = color.White
	}
	fillBox(box, fill, box.Rectangle)
	if cell.Marked {
		box.SetLineStyle(draw.LineStyle{Color: palette[3], Width: 2})
		box.Stroke(draw.Crop(box, 1, -1, 1, -1).Path())
	}
	const smallest = 5
	room := box.Size().X - 2
	if width := style.Width(cell.Text); width > room {
		style.Font.Size *= room / width * 0.98
	}
	if style.Font.Size >= smallest {
		box.FillText(style, box.Center(), format.Printable(cell.Text))
	}
}

// categories gives each label a stretch of length 1 on an axis.
func categories(axis *plot.Axis, labels []string, room vg.Length) {
	const smallest = 7
	ticks := make([]plot.Tick, len(labels))
	for _, label := range labels {
		if width := axis.Tick.Label.Width(label); width > room {
			axis.Tick.Label.Font.Size = max(smallest, axis.Tick.Label.Font.Size*room/width*0.95)
		}
	}
	for i, label := range labels {
		ticks[i] = plot.Tick{Value: float64(i) + 0.5, Label: fit(axis.Tick.Label, label, room)}
	}
	axis.Min, axis.Max, axis.Tick.Marker = 0, float64(len(labels)), plot.ConstantTicks(ticks)
	axis.Width, axis.Tick.Width, axis.Tick.Length, axis.Padding = 0, 0, 0, 2
}

func swatch(colour color.Color) func(draw.Canvas) {
	return func(box draw.Canvas) { fillBox(box, colour, draw.Crop(box, 4, 0, 2.5, -2.5).Rectangle) }
}
