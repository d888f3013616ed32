// Package plot draws charts, heat maps and bars in one style, on gonum/plot, and saves
// each as SVG, as PDF and with its numbers as CSV. All text is plain, never markup.
package plot

import (
	"fmt"
	"html"
	"image/color"
	"math"
	"regexp"
	"strconv"
	"strings"

	"localsgd/internal/report/format"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// A Figure is a [*Chart], a [*HeatMap] or [*Bars].
type Figure interface {
	render() (name, caption string, d drawing)
	// numbers is what it shows, as a table with a header.
	numbers() [][]string
}

// Colours is the number of series that differ in colour.
const Colours = len(palette)

// drawing is a figure that has been laid out, for any kind of canvas.
type drawing struct {
	title  string
	height vg.Length
	paint  func(vg.Canvas)
}

// Sizes in points. Figures are small, so that their text can be read on a phone.
const (
	figureWidth vg.Length = 340
	plotHeight  vg.Length = 225
	margin      vg.Length = 6
	lineHeight  vg.Length = 15
	textSize    vg.Length = 11
	textWidth             = figureWidth - 2*margin
)

var (
	ink   = color.NRGBA{0x1d, 0x23, 0x29, 0xff}
	grey  = color.NRGBA{0x6b, 0x75, 0x7e, 0xff}
	faint = color.NRGBA{0xe6, 0xea, 0xee, 0xff}
	// palette is Okabe and Ito's, which readers with any common colour blindness
	// can tell apart, less its yellow, which is lost on white.
	palette = [...]color.NRGBA{
		{0x00, 0x72, 0xb2, 0xff}, {0xe6, 0x9f, 0x00, 0xff}, {0x00, 0x9e, 0x73, 0xff}, {0xd5, 0x5e, 0x00, 0xff},
		{0xcc, 0x79, 0xa7, 0xff}, {0x56, 0xb4, 0xe9, 0xff}, {0x00, 0x00, 0x00, 0xff},
	}
)

func lettering(size vg.Length, colour color.Color, x text.XAlignment) text.Style {
	return text.Style{
		Color: colour, Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: size},
		XAlign: x, YAlign: text.YCenter, Handler: plot.DefaultTextHandler,
	}
}

// fit makes text printable, and cuts it short if it is wider than width.
func fit(style text.Style, label string, width vg.Length) string {
	const most = 200
	letters := []rune(format.Printable(label))
	label = string(letters)
	for n := min(len(letters), most); n > 0 && style.Width(label) > width; n-- {
		label = string(letters[:n-1]) + "…"
	}
	return label
}

// newPlot returns empty axes in the style that all figures share.
func newPlot(xLabel, yLabel string) *plot.Plot {
	p := plot.New()
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Tick.Label.Font, axis.Tick.Label.Color = lettering(textSize-1, ink, 0).Font, ink
		axis.Color, axis.Tick.Color, axis.Tick.Length, axis.Padding = grey, grey, 4, 0
	}
	p.X.Label.Text, p.Y.Label.Text = xLabel, yLabel
	return p
}

// squeeze writes a label in smaller type if it is too wide, and only then cuts it short.
func squeeze(c draw.Canvas, style text.Style, at vg.Point, label string, room vg.Length) {
	const smallest = 8.5
	if width := style.Width(format.Printable(label)); width > room {
		style.Font.Size = max(smallest, style.Font.Size*room/width*0.98)
	}
	c.FillText(style, at, fit(style, label, room))
}

// drawPlot writes the axes' labels itself: plot makes room for them as if every axis
// were linear, which squashes a logarithmic one.
func drawPlot(c draw.Canvas, p *plot.Plot) {
	xLabel, yLabel, inner := p.X.Label.Text, p.Y.Label.Text, c
	p.X.Label.Text, p.Y.Label.Text = "", ""
	defer func() { p.X.Label.Text, p.Y.Label.Text = xLabel, yLabel }()
	if xLabel != "" {
		inner.Min.Y += lineHeight
	}
	if yLabel != "" {
		inner.Min.X += lineHeight
	}
	p.Draw(inner)
	data, style := p.DataCanvas(inner), lettering(textSize, ink, text.XCenter)
	squeeze(c, style, vg.Point{X: data.Center().X, Y: c.Min.Y + textSize/2}, xLabel, data.Size().X+2*margin)
	style.Rotation = math.Pi / 2
	squeeze(c, style, vg.Point{X: c.Min.X + textSize/3, Y: data.Center().Y}, yLabel, data.Size().Y+2*margin)
}

// widerFont is the room left for a viewer that lacks the font and ignores textLength,
// as rsvg-convert does. DejaVu Sans, the usual stand-in, is about 15% wider.
const widerFont = 1.18

// lines breaks a label at its spaces, so that a long list of settings loses none.
func lines(style text.Style, label string, room vg.Length) []string {
	const most = 5
	broken := []string{""}
	// A setting such as "N = 16" stays on one line.
	for word := range strings.SplitSeq(strings.ReplaceAll(format.Printable(label), " = ", "\t"), " ") {
		word, last := strings.ReplaceAll(word, "\t", " = "), &broken[len(broken)-1]
		switch {
		case *last == "":
			*last = word
		case len(broken) < most && style.Width(*last+" "+word) > room:
			broken = append(broken, word)
		default:
			*last += " " + word
		}
	}
	for i := range broken {
		broken[i] = fit(style, broken[i], room)
	}
	return broken
}

// frame puts a title, a plot and a legend one below the other. The legend is outside
// the plot so that it never hides a point.
func frame(title string, p *plot.Plot, height vg.Length, entries []legendEntry, note string) drawing {
	titleStyle, legend := lettering(textSize+0.5, ink, text.XLeft), newLegend(entries, note)
	heading := lines(titleStyle, title, textWidth/widerFont)
	titleHeight := 9 + lineHeight*vg.Length(len(heading))
	total := titleHeight + height + legend.height + margin/2

	return drawing{title, total, func(canvas vg.Canvas) {
		whole := draw.NewCanvas(canvas, figureWidth, total)
		fillBox(whole, color.White, whole.Rectangle)
		writeLines(whole, titleStyle, vg.Point{X: margin, Y: total - 10}, heading)
		drawPlot(draw.Crop(whole, margin, -margin, legend.height+margin/2, -titleHeight), p)
		legend.draw(whole)
	}}
}

func writeLines(c draw.Canvas, style text.Style, at vg.Point, lines []string) {
	for _, line := range lines {
		c.FillText(style, at, line)
		at.Y -= lineHeight
	}
}

func (d drawing) asSVG() string {
	canvas := vgsvg.New(figureWidth, d.height)
	d.paint(canvas)
	var drawn strings.Builder
	_, _ = canvas.WriteTo(&drawn) // a Builder cannot fail
	_, body, _ := strings.Cut(drawn.String(), "<g ")
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]gpt" height="%[2]gpt" viewBox="0 0 %[1]g %[2]g"`+
		` role="img" aria-label="%[3]s" font-family="Liberation Sans, Arial, Helvetica, sans-serif">`+"\n<g %[4]s",
		figureWidth, d.height, html.EscapeString(format.Printable(d.title)), pinTextWidths(body))
}

// pinTextWidths gives each text the width it was laid out with, so that a viewer
// which has another font does not make labels collide.
func pinTextWidths(svg string) string {
	label := regexp.MustCompile(`\s+style="[^"]*font-size:([0-9.]+)px;?([^"]*)"\s*>([^<]*)</text>`)
	return label.ReplaceAllStringFunc(svg, func(element string) string {
		parts := label.FindStringSubmatch(element)
		size, _ := strconv.ParseFloat(parts[1], 64)
		width := lettering(vg.Length(size), ink, 0).Width(html.UnescapeString(parts[3]))
		return fmt.Sprintf(` font-size="%s" style="%s" textLength="%.1f" lengthAdjust="spacingAndGlyphs">%s</text>`,
			parts[1], parts[2], width, parts[3])
	})
}

func fillBox(c draw.Canvas, colour color.Color, box vg.Rectangle) {
	c.SetColor(colour)
	c.Fill(box.Path())
}

// painter lets a function be a [plot.Plotter].
type painter func(c draw.Canvas, x, y func(float64) vg.Length)

func (paint painter) Plot(c draw.Canvas, p *plot.Plot) {
	x, y := p.Transforms(&c)
	paint(c, x, y)
}

// markers are one fewer than the colours, so a pair of the two recurs only after 42 series.
var markers = []draw.GlyphStyle{
	{Shape: draw.CircleGlyph{}, Radius: 3}, {Shape: draw.BoxGlyph{}, Radius: 3.2}, {Shape: draw.PyramidGlyph{}, Radius: 4},
	{Shape: draw.RingGlyph{}, Radius: 4}, {Shape: draw.SquareGlyph{}, Radius: 4.2}, {Shape: draw.TriangleGlyph{}, Radius: 5},
}
