package plot

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

func TestEveryAxisHasLabelsThatTellTheTruth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		axis := Axis{Log: random.IntN(2) == 0}
		low := math.Pow(10, 24*random.Float64()-14)
		high := low * (1 + math.Pow(10, 16*random.Float64()-6))
		p := newPlot("", "")
		axis.apply(&p.Y, []float64{low, high}, func(string) float64 { return 0.05 })
		labels := 0
		for _, tick := range p.Y.Tick.Marker.Ticks(0, 0) {
			if tick.Label == "" {
				continue
			}
			labels++
			if value, err := strconv.ParseFloat(tick.Label, 64); err != nil || math.Abs(p.Y.Norm(value)-p.Y.Norm(tick.Value)) > 1e-4 {
				t.Fatalf("%+v from %g to %g: %g is labelled %q", axis, low, high, tick.Value, tick.Label)
			}
		}
		if labels < 2 || labels > 9 || p.Y.Min >= low || p.Y.Max <= high {
			t.Fatalf("%+v for %g to %g runs from %g to %g, with %d labels", axis, low, high, p.Y.Min, p.Y.Max, labels)
		}
	}
}

func TestLegendsLeaveRoomForAWiderFont(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		entries := make([]legendEntry, 1+random.IntN(7))
		for i := range entries {
			entries[i].label = strings.TrimSpace(strings.Repeat("N = 16 ", 1+random.IntN(1+random.IntN(12))))
		}
		l := newLegend(entries, "")
		end := vg.Length(0)
		for _, column := range l.columns {
			size := column.Rectangle(draw.Canvas{}).Size()
			if column.XOffs < end || size.Y > l.height {
				t.Fatalf("the legend overlaps itself or the plot: %+v", entries)
			}
			// DejaVu Sans is about this much wider than the font that the legend is laid out in.
			if end = column.XOffs + column.ThumbnailWidth + 1.17*(size.X-column.ThumbnailWidth); end > textWidth {
				t.Fatalf("the legend passes the edge: %+v", entries)
			}
		}
	}
}

func TestLongLabelsAreBrokenAndLoseNothing(t *testing.T) {
	const label = "FedProx (schedule = 128, step = 0.05, participation = 0.5, compress = topk:0.01)"
	style := lettering(textSize, ink, 0)
	broken := lines(style, label, 150)
	if strings.Join(broken, " ") != label || slices.ContainsFunc(broken, func(line string) bool { return style.Width(line) > 150 }) {
		t.Errorf("got %q", broken)
	}
}
