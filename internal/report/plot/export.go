package plot

import (
	"encoding/csv"
	"image/color"
	"io"
	"strconv"

	"golang.org/x/image/font/sfnt"
	"golang.org/x/image/math/fixed"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/vgpdf"

	"localsgd/internal/report/format"
	"localsgd/internal/sys/store"
)

// Files is a figure in each of the forms in which it is saved.
type Files struct {
	Name, Caption string
	// SVG has all its text escaped.
	SVG string
	drawing
	numbers [][]string
}

// Render lays a figure out.
func Render(f Figure) Files {
	name, caption, drawn := f.render()
	return Files{name, caption, drawn.asSVG(), drawn, f.numbers()}
}

// Named lists STEM.svg, STEM.pdf and STEM.csv.
func (f Files) Named(stem string) []store.File {
	return []store.File{
		{Name: stem + ".svg", Write: f.writeSVG}, {Name: stem + ".pdf", Write: f.writePDF}, {Name: stem + ".csv", Write: f.writeCSV},
	}
}

func (f Files) writeSVG(w io.Writer) error {
	_, err := io.WriteString(w, f.SVG)
	return err
}

func (f Files) writeCSV(w io.Writer) error {
	for _, row := range f.numbers {
		for i := range row {
			row[i] = store.Cell(row[i])
		}
	}
	return csv.NewWriter(w).WriteAll(f.numbers)
}

func (f Files) writePDF(w io.Writer) error {
	canvas := pdfCanvas{vgpdf.New(figureWidth, f.height)}
	f.paint(canvas)
	_, err := canvas.WriteTo(w)
	return err
}

// pdfCanvas draws letters as outlines. vgpdf's own text knows only Windows-1252, and
// puts a whole font in every file.
type pdfCanvas struct{ *vgpdf.Canvas }

// SetColor hands over the channels undimmed, since vgpdf applies the opacity a second time.
func (c pdfCanvas) SetColor(colour color.Color) {
	if tint, ok := colour.(color.NRGBA); ok {
		colour = color.RGBA(tint)
	}
	c.Canvas.SetColor(colour)
}

func (c pdfCanvas) FillString(face font.Face, at vg.Point, label string) {
	var buffer sfnt.Buffer
	var path vg.Path
	var pen vg.Point
	em, letters := fixed.Int26_6(face.Face.UnitsPerEm()), []rune(label)
	for i, letter := range letters {
		start := at.X + face.Width(string(letters[:i+1])) - face.Width(string(letter))
		place := func(p fixed.Point26_6) vg.Point {
			return vg.Point{X: start + face.Font.Size*vg.Length(p.X)/vg.Length(em), Y: at.Y - face.Font.Size*vg.Length(p.Y)/vg.Length(em)}
		}
		glyph, _ := face.Face.GlyphIndex(&buffer, letter) // a letter that the font lacks is drawn as a box
		outline, _ := face.Face.LoadGlyph(&buffer, glyph, em, nil)
		for _, segment := range outline {
			to := place(segment.Args[0])
			switch segment.Op {
			case sfnt.SegmentOpMoveTo:
				path.Move(to)
			case sfnt.SegmentOpLineTo:
				path.Line(to)
			case sfnt.SegmentOpQuadTo: // which PDF lacks
				control := to.Scale(2.0 / 3)
				to = place(segment.Args[1])
				path.CubeTo(control.Add(pen.Scale(1.0/3)), control.Add(to.Scale(1.0/3)), to)
			case sfnt.SegmentOpCubeTo:
				to = place(segment.Args[2])
				path.CubeTo(place(segment.Args[0]), place(segment.Args[1]), to)
			}
			pen = to
		}
	}
	if path != nil {
		c.Fill(path)
	}
}

// exact is empty for a value that is not known.
func exact(value float64) string {
	if !format.Finite(value) {
		return ""
	}
	return strconv.FormatFloat(value, 'g', -1, 64)
}

func (c *Chart) numbers() [][]string {
	rows := [][]string{{"series", c.X.Label, c.Y.Label, "low", "high"}}
	for i, s := range c.Series {
		label := s.Label
		if label == "" {
			label = "series " + strconv.Itoa(i+1)
		}
		for j, x := range s.X {
			row := []string{label, exact(x), exact(s.Y[j]), "", ""}
			for _, tick := range c.X.Ticks {
				if c.X.Words && tick.Value == x {
					row[1] = tick.Label
				}
			}
			if s.Low != nil {
				row[3], row[4] = exact(s.Low[j]), exact(s.High[j])
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func (h *HeatMap) numbers() [][]string {
	rows := [][]string{{h.XLabel, h.YLabel, "value", "note"}}
	for r, row := range h.Cells {
		for c, cell := range row {
			rows = append(rows, []string{h.Columns[c], h.Rows[r], exact(cell.Value), cell.Text})
		}
	}
	return rows
}

func (b *Bars) numbers() [][]string {
	rows := [][]string{{"bar", "part", b.XLabel}}
	for _, bar := range b.Bars {
		for i, value := range bar.Values {
			part := ""
			if i < len(b.Parts) {
				part = b.Parts[i]
			}
			rows = append(rows, []string{bar.Label, part, exact(value)})
		}
	}
	return rows
}
