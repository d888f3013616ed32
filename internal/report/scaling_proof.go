package report

import (
	"fmt"
	"math"
	"slices"

	"localsgd/bench/benchfile"
	"localsgd/internal/report/format"
	"localsgd/internal/report/plot"
)

// proofs shows the time to a proven optimum: measured where each worker had a core, and modelled beyond.
func (s scalingPage) proofs() []Block {
	table := &Table{
		Header: []string{"P", "rounds", "passes", "proven within", "measured", "spread", "speed-up", "modelled", "modelled speed-up"},
		Note: "Where marked *, workers were emulated: their rounds are counted, and their time is a model, not a measurement. " +
			"Speed-up is against the measured time of the fewest workers.",
	}
	if s.Weak {
		table.Note = "Where marked *, workers were emulated: their rounds are counted, and their time is a model, not a measurement. " +
			"Speed-up is the measured time of the fewest workers over this one, though generated rows grow with P."
	}
	measured, modelled, rounds := plot.Series{Label: "measured", Style: plot.Points, Colour: 1},
		plot.Series{Label: "model", Style: plot.Dashed, Colour: 1}, plot.Series{}
	var cautions []Block
	var quickest, link *benchfile.Proof
	base, worst := math.NaN(), 0.0
	for i := range s.Proofs {
		p := &s.Proofs[i]
		if p.Refused != "" {
			cautions = append(cautions, Caution(fmt.Sprintf("P = %s was left out: %s.", format.Count(p.Workers), p.Refused)))
			continue
		}
		workers, seconds, spread, predicted := format.Count(p.Workers), math.NaN(), format.Missing, orNaN(p.Predicted)
		if p.Oversubscribed {
			workers += "*"
		}
		if !p.Proven {
			cautions = append(cautions, Caution(fmt.Sprintf("With P = %s the rounds ended without the proof, and were not timed.",
				format.Count(p.Workers))))
		}
		if p.Seconds != nil {
			seconds, spread = p.Seconds.Median, halfRange(*p.Seconds)
			addSample(&measured, float64(p.Workers), *p.Seconds)
			if quickest == nil {
				base = seconds
			}
			if quickest == nil || seconds < quickest.Seconds.Median {
				quickest = p
			}
			if p.Predicted != nil {
				worst = max(worst, math.Abs(predicted/seconds-1))
			}
		} else if p.Predicted != nil {
			link = p
		}
		modelled.Add(float64(p.Workers), predicted)
		rounds.Add(float64(p.Workers), float64(p.Rounds))
		table.Add(workers, format.Count(p.Rounds), format.Count(p.Passes), provenWithin(orNaN(p.GapBound)),
			format.Duration(seconds), spread, times(base/seconds), format.Duration(predicted), times(base/predicted))
	}
	if table.Rows == nil {
		return cautions
	}
	var blocks []Block
	if quickest != nil {
		blocks = append(blocks, Finding(fmt.Sprintf("Newton rounds proved %s soonest with P = %s: %s, in %s.",
			format.Bound(s.Tol), format.Count(quickest.Workers),
			format.Counted(quickest.Rounds, "round"), format.Duration(quickest.Seconds.Median))))
	}
	if link != nil {
		cautions = append(cautions, s.describeModel(link, worst))
	}
	workers := plot.Axis{Label: "workers P", Log: true, Ticks: plot.TicksAt(rounds.X...)}
	return slices.Concat(blocks, cautions, []Block{
		table,
		&plot.Chart{Name: "time-to-proof", Title: "Time to a proven optimum", Caption: "Points are measured. The dashed line is the " +
			"model.", X: workers, Y: plot.Axis{Label: "seconds", Log: true}, Series: []plot.Series{modelled, measured}},
		&plot.Chart{Name: "rounds-to-proof", Title: "Rounds to a proven optimum", Caption: "These are counted.",
			X: workers, Y: plot.Axis{Label: "rounds", Zero: true}, Series: []plot.Series{rounds}},
	})
}

// describeModel says what the modelled times of proofs rest on, given the last and the worst error beside a measurement.
func (s scalingPage) describeModel(last *benchfile.Proof, worst float64) Block {
	text := "The modelled times add one worker's measured work, with all that does not shrink with P, to its messages. " +
		"They ignore congestion and stragglers, so expect a real job to be slower. "
	if s.GivenLink != "" {
		return Caution(text + "The link is " + s.GivenLink + ", as given.")
	}
	text += fmt.Sprintf("The link was timed on %s. Where there is a measurement, the model is off by up to %s.",
		describeJob(benchfile.Job{Ranks: last.Ranks, Hosts: last.Hosts}), format.Percent(worst, 0))
	if len(last.Hosts) == 1 {
		text += " One host's memory is far quicker than a network; --link models another."
	}
	return Caution(text)
}
