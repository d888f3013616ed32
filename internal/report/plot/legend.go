package plot

import (
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// legendEntry is a label, and how to draw its sample in a box.
type legendEntry struct {
	label  string
	sample func(c draw.Canvas)
}

func (e legendEntry) Thumbnail(c *draw.Canvas) { e.sample(*c) }

// legend is gonum's legends side by side, as many as fit, and a note under them.
type legend struct {
	columns []plot.Legend
	note    []string
	height  vg.Length
}

var legendStyle, noteStyle = lettering(textSize-1, ink, text.XLeft), lettering(textSize-2, grey, text.XLeft)

func newLegend(entries []legendEntry, note string) (l legend) {
	const sampleWidth, spacing = 20, 5
	for n := len(entries); n > 0; n-- {
		l = legend{columns: make([]plot.Legend, n)}
		var left vg.Length
		for i := range l.columns {
			column := plot.NewLegend()
			column.TextStyle.Font, column.TextStyle.Color = legendStyle.Font, ink
			column.Top, column.Left, column.XOffs, column.ThumbnailWidth, column.Padding = true, true, left, sampleWidth, 3
			for j := i; j < len(entries); j += n {
				broken := lines(legendStyle, entries[j].label, (textWidth-sampleWidth-spacing)/widerFont)
				column.Add(strings.Join(broken, "\n"), entries[j])
			}
			size := column.Rectangle(draw.Canvas{}).Size()
			l.columns[i], l.height = column, max(l.height, size.Y+margin)
			left += sampleWidth + widerFont*(size.X-sampleWidth) + spacing
		}
		if left-spacing <= textWidth {
			break
		}
	}
	if note != "" {
		l.note = lines(noteStyle, note, textWidth/widerFont)
	}
	l.height += lineHeight * vg.Length(len(l.note))
	return l
}

// draw puts the legend at the foot of a figure.
func (l legend) draw(c draw.Canvas) {
	c.Min.X, c.Max.Y = margin, l.height
	for _, column := range l.columns {
		column.Draw(c)
	}
	writeLines(c, noteStyle, vg.Point{X: margin, Y: lineHeight * (vg.Length(len(l.note)) - 0.5)}, l.note)
}
