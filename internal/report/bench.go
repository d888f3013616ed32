package report

import (
	"fmt"
	"math"
	"slices"

	"localsgd/bench/benchfile"
	"localsgd/internal/report/format"
	"localsgd/internal/report/plot"
	"localsgd/internal/run/rundir"
	"localsgd/internal/sys/memory"
)

// OfBenchmark makes the page for a benchmark's results.
func OfBenchmark(r *benchfile.Results) *Page {
	p := &Page{Subtitle: fmt.Sprintf("Times are medians of %s after a warm-up; ± is half the range, and bars span it.",
		format.Counted(r.Repeats, "repeat"))}
	switch {
	case r.Kernels != nil:
		addKernels(p, r.Kernels)
	case r.Allreduce != nil:
		addAllreduce(p, r.Allreduce)
	default:
		addScaling(p, r.Scaling)
	}
	p.Add("How it was run", Code(commandLine(r.Provenance.Command)), provenance(r.Provenance))
	return p
}

// halfRange is the spread of repeats, as a share of their median.
func halfRange(s benchfile.Sample) string {
	if s.Min == s.Max { // one repeat
		return format.Missing
	}
	return "±" + format.Percent((s.Max-s.Min)/2/s.Median, 0)
}

// unsteady warns if the repeats of some figure lie far apart.
func unsteady(figures []benchfile.Sample) []Block {
	if !slices.ContainsFunc(figures, func(s benchfile.Sample) bool { return s.Max > 1.5*s.Min }) {
		return nil
	}
	return []Block{Caution("Some repeats took over one and a half times as long as others. The machine may have been busy, " +
		"or the work too short to time.")}
}

func addSample(s *plot.Series, x float64, y benchfile.Sample) { s.AddSpread(x, y.Median, y.Min, y.Max) }

func times(factor float64) string {
	if !format.Finite(factor) {
		return format.Missing
	}
	return format.Number(factor, 3) + "x"
}

func addKernels(p *Page, k *benchfile.Kernels) {
	p.Title = "The local step on one core"
	table := &Table{
		Header: []string{"rows x features : non-zeros", "size", "kernel",
			"ns a row", "spread", "BLAS-1 / this", "this / streaming", "this / reading", "loss"},
		Note: "Streaming reads the same bytes in order and does nothing else, and reading takes the rows in the steps' order. " +
			"The loss is that of the model which the timed steps reached.",
	}
	section := p.Add("Logistic loss with L2 and averaging, rows in shuffled order", table)
	var figures []Block
	var samples []benchfile.Sample
	for _, t := range k.Tables {
		name := fmt.Sprintf("dense %s x %s", format.Count(t.Rows), format.Count(t.Features))
		if t.Sparse() {
			name = fmt.Sprintf("sparse %s x %s : %s", format.Count(t.Rows), format.Count(t.Features), format.Count(t.Nonzeros))
		}
		if t.Values != "" {
			name += " " + t.Values
		}
		if t.Bytes < 2*k.CacheBytes {
			section.Add(Caution(fmt.Sprintf("The table %s takes %s, and the cache holds %s, so larger data will be slower.",
				name, memory.Format(float64(t.Bytes)), memory.Format(float64(k.CacheBytes)))))
		}
		bars, blas := &plot.Bars{Title: name, XLabel: "nanoseconds a row"}, math.NaN()
		table.Add(name, memory.Format(float64(t.Bytes)), "streaming",
			format.Number(t.Streaming.Median, 3), halfRange(t.Streaming), "", "", "", "")
		reading := math.NaN()
		if t.Reading != nil {
			reading = t.Reading.Median
			table.Add("", "", "reading", format.Number(reading, 3), halfRange(*t.Reading), "", times(reading/t.Streaming.Median), "", "")
		}
		for _, tier := range t.Tiers {
			samples = append(samples, tier.Step, t.Streaming)
			if tier.Tier == "blas" {
				blas = tier.Step.Median
			}
			table.Add("", "", tier.Tier, format.Number(tier.Step.Median, 3), halfRange(tier.Step),
				times(blas/tier.Step.Median), times(tier.Step.Median/t.Streaming.Median), times(tier.Step.Median/reading),
				format.Number(tier.Loss, 6))
			bars.Bars = append(bars.Bars, plot.Bar{Label: tier.Tier,
				Note: format.Number(tier.Step.Median, 3), Values: []float64{tier.Step.Median}})
		}
		if t.Reading != nil {
			bars.Bars = append(bars.Bars, plot.Bar{Label: "reading", Note: format.Number(reading, 3), Values: []float64{0, reading}})
		}
		bars.Bars = append(bars.Bars, plot.Bar{Label: "streaming",
			Note: format.Number(t.Streaming.Median, 3), Values: []float64{0, t.Streaming.Median}})
		figures = append(figures, bars)
	}
	section.Add(append(unsteady(samples), figures...)...)
}

func describeJob(job benchfile.Job) string {
	return format.Counted(job.Ranks, "rank") + " on " + format.Counted(len(job.Hosts), "host")
}

var splitNames = []string{"compute", "waiting", "communication", "averaging"}

const splitNote = "Minimum / mean / maximum over the ranks. Waiting is for the slowest rank to reach the Allreduce, and communication is " +
	"the rest of it. Averaging is the passes over the model before and after it."

func splitParts(s benchfile.Split) []rundir.Spread {
	return []rundir.Spread{s.Compute, s.Waiting, s.Communication, s.Averaging}
}

// splitCells writes each part's minimum, mean and maximum in one unit, of which perSecond make a second.
func splitCells(s benchfile.Split, perSecond float64) (cells []string) {
	for _, part := range splitParts(s) {
		cells = append(cells, format.Number(part.Min*perSecond,
			3)+" / "+format.Number(part.Mean*perSecond, 3)+" / "+format.Number(part.Max*perSecond, 3))
	}
	return cells
}

func splitHeader(unit string, first ...string) []string {
	for _, name := range splitNames {
		first = append(first, name+", "+unit)
	}
	return first
}

// shareBar shows parts as percentages, with their total beside them.
func shareBar(label string, parts ...float64) plot.Bar {
	total := 0.0
	for _, part := range parts {
		total += part
	}
	bar := plot.Bar{Label: label, Note: format.Duration(total), Values: slices.Clone(parts)}
	for i := range parts {
		bar.Values[i] *= 100 / max(total, math.SmallestNonzeroFloat32)
	}
	return bar
}

func splitBar(label string, s benchfile.Split) plot.Bar {
	return shareBar(label, s.Compute.Mean, s.Waiting.Mean, s.Communication.Mean, s.Averaging.Mean)
}

func addAllreduce(p *Page, a *benchfile.Allreduce) {
	p.Title = "A round on " + describeJob(a.Job)
	table := &Table{
		Header: []string{"features", "rows", "message", "bare Allreduce",
			"spread", "one pass", "our round", "spread", "ratio", "local step"},
		Note: "Our round is all that the trainer does between local steps. " +
			"The ratio is our round over the sum of the bare Allreduce and one pass over the model.",
	}
	split := &Table{Header: splitHeader("µs", "features"), Note: splitNote}
	bars := &plot.Bars{Name: "time-split", Title: "A round of one local step", XLabel: "percent of the round", Parts: splitNames}
	round, bare, pass := plot.Series{Label: "our round"},
		plot.Series{Label: "bare Allreduce"}, plot.Series{Label: "one pass over the model"}
	ratio, bandwidth, samples := plot.Series{}, 0.0, []benchfile.Sample{}
	for _, m := range a.Messages {
		table.Add(format.Count(m.Features), map[bool]string{false: "dense", true: "sparse"}[m.Sparse], memory.Format(float64(m.Bytes)),
			format.Duration(m.Bare.Median), halfRange(m.Bare), format.Duration(m.Pass.Median),
			format.Duration(m.Round.Median), halfRange(m.Round),
			times(m.Ratio.Median), format.Duration(m.Step.Median))
		split.Add(append([]string{format.Count(m.Features)}, splitCells(m.Split, 1e6)...)...)
		bars.Bars = append(bars.Bars, splitBar(format.Count(m.Features)+" features", m.Split))
		samples = append(samples, m.Bare, m.Round)
		d := float64(m.Features)
		addSample(&round, d, m.Round)
		addSample(&bare, d, m.Bare)
		addSample(&pass, d, m.Pass)
		addSample(&ratio, d, m.Ratio)
		bandwidth = max(bandwidth, benchfile.Costs{Ranks: a.Ranks, Bytes: m.Bytes, Sustained: m.Bare}.Bandwidth())
	}
	section := p.Add("Our round beside a bare Allreduce")
	if a.Ranks == 1 {
		section.Add(Caution("One rank sends nothing. Start the benchmark on several to measure a link."))
	} else {
		section.Add(Finding(fmt.Sprintf("An Allreduce of one number takes %s. At best, each rank sent %s a second.",
			format.Duration(a.Latency.Median), memory.Format(bandwidth))))
	}
	if a.Oversubscribed {
		section.Add(Caution("There were more ranks than cores, so these times are not a cluster's."))
	}
	section.Add(unsteady(samples)...)
	features := plot.Axis{Label: "features", Log: true}
	section.Add(table,
		&plot.Chart{Name: "round", Title: "Time against the model's size",
			X: features, Y: plot.Axis{Label: "seconds", Log: true}, Series: []plot.Series{round, bare, pass}},
		&plot.Chart{Name: "ratio", Title: "Our round over a bare Allreduce plus one pass",
			X: features, Y: plot.Axis{Label: "ratio", Zero: true}, Series: []plot.Series{ratio}})
	p.Add("Where the time went", split, bars)
}
