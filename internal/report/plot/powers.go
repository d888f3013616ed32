package plot

import (
	"regexp"
	"strings"

	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
)

// powersOfTen sets a tick's label such as 1e-4 or 2e5 as a journal does, with a raised exponent.
type powersOfTen struct{ text.Handler }

var scientificSyntax = regexp.MustCompile(`^(\d(?:\.\d+)?)e(-?\d+)$`)

// exponentSize is a share of the size of the other letters. exponentSpace allows for a wider font.
const exponentSize, exponentSpace = 0.75, 1

// splitPower gives an empty exponent for any other label.
func splitPower(label string) (base, exponent string) {
	parts := scientificSyntax.FindStringSubmatch(label)
	if parts == nil {
		return label, ""
	}
	return strings.TrimPrefix(parts[1]+"×10", "1×"), strings.Replace(parts[2], "-", "−", 1)
}

func (h powersOfTen) Box(label string, face font.Font) (width, height, depth vg.Length) {
	base, exponent := splitPower(label)
	width, height, depth = h.Handler.Box(base, face)
	raised, _, _ := h.Handler.Box(exponent, face)
	return width + min(exponentSpace, raised) + exponentSize*raised, height, depth
}

func (h powersOfTen) Draw(c vg.Canvas, label string, style text.Style, at vg.Point) {
	base, exponent := splitPower(label)
	if exponent == "" {
		h.Handler.Draw(c, label, style, at)
		return
	}
	// Both parts are placed from the lower left corner of the whole.
	at.X += vg.Length(style.XAlign) * style.Width(label)
	at.Y += vg.Length(style.YAlign) * style.Height(label)
	style.XAlign, style.YAlign = text.XLeft, text.YBottom
	h.Handler.Draw(c, base, style, at)
	at = at.Add(vg.Point{X: style.Width(base) + exponentSpace, Y: 0.42 * style.Font.Size})
	style.Font.Size *= exponentSize
	h.Handler.Draw(c, exponent, style, at)
}
