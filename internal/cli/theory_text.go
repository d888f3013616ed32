package cli

import (
	"fmt"
	"io"

	"localsgd/internal/report"
	"localsgd/internal/report/format"
	"localsgd/internal/run"
	"localsgd/internal/theory"
)

func figure(f theory.Figure) string { return format.Number(float64(f), 3) }

func printAdvice(w io.Writer, job *run.Job, a *theory.Advice, obstacle string) {
	task := job.Task
	line(w, "data", "%s", task.About)
	line(w, "problem", "%s loss, l2 %g, scale %s", task.Meta.Loss, task.Meta.L2, task.Meta.Scale)
	printShards(w, task.Data)
	step := fmt.Sprintf("%.3g", float64(a.Step))
	if decay := job.Config.Decay; decay != "constant" {
		step += " with " + decay + " decay"
	}
	line(w, "plan", "%s, %s each, step %s, batch %s", counted(a.Workers, "worker"), counted(a.Steps, "step"), step, commas(a.Batch))
	line(w, "safe step", "%.3g", float64(a.SafeStep))
	if theorem := a.Theorem; theorem == nil {
		line(w, "theorem", "does not apply: %s", obstacle)
	} else {
		allowed, about := "N = "+commas(theorem.Longest), ""
		if theorem.Rounds == 1 {
			allowed += ", the whole run"
		} else if theorem.First < theorem.Longest {
			allowed = fmt.Sprintf("N = %s at first, rising to %s", commas(theorem.First), commas(theorem.Longest))
		}
		if a.Constants.M > 0 && theorem.Saved > 0 {
			about = "about "
		}
		line(w, "theorem", "allows %s; the threshold 1/(mu eta P) is %s", allowed, figure(theorem.Threshold))
		if theorem.Saved > 0 {
			line(w, "rounds", "%s%s, against %s for mini-batch averaging: %s saved, %s times fewer",
				about, commas(theorem.Rounds), commas(a.Steps), commas(theorem.Saved), format.Number(float64(a.Steps)/float64(theorem.Rounds), 3))
		} else {
			line(w, "rounds", "%s, none saved: a smaller --step or fewer --workers lengthens them. The condition is sufficient, not necessary", commas(a.Steps))
		}
	}
	for _, table := range []*report.Table{constantsTable(a), assumptionsTable(a), schedulesTable(a), ratesTable(a)} {
		fmt.Fprintf(w, "\n%s", table)
	}
}

func constantsTable(a *theory.Advice) *report.Table {
	table, c := &report.Table{Header: []string{"constant", "estimate", "meaning"}}, a.Constants
	if a.Exact {
		table.Header[1] = "value"
	}
	table.Add("L", figure(c.L), "curvature of one sample, at most")
	table.Add("mu", figure(c.Mu), "least curvature at the optimum")
	table.Add("lambda_max", figure(c.Largest), "largest curvature at the optimum")
	table.Add("M", figure(c.M), "third derivative, at most")
	table.Add("sigma^2", figure(c.Noise), "a gradient's mean squared length at the optimum")
	if s := a.Shards; s != nil {
		table.Add("zeta^2", figure(s.Zeta2), fmt.Sprintf("the same for a shard's gradient; the largest has %s, and random shards would have %s", figure(s.Largest), figure(s.Random)))
	}
	table.Add("D", figure(c.Distance), "distance from the start to the optimum")
	table.Add("F*", format.Number(float64(c.Minimum), 6), "objective at the optimum")
	return table
}

func assumptionsTable(a *theory.Advice) *report.Table {
	table := &report.Table{Header: []string{"assumption", "", ""}}
	for _, assumption := range a.Assumptions {
		table.Add(fmt.Sprintf("%-4s %s", assumption.Name, assumption.Statement), string(assumption.Standing), assumption.Note)
	}
	return table
}

// schedulesTable lists each quantity's bounds, then its exact and measured values.
func schedulesTable(a *theory.Advice) *report.Table {
	table := &report.Table{Header: []string{"at the end", ""}, Note: "A dash is a bound whose conditions fail."}
	if !a.Exact {
		table.Note += " On data the bounds rest on the estimates above."
	}
	// add leaves out a row with nothing in it, and names a quantity only once.
	named := ""
	add := func(quantity, source string, cell func(*theory.Outlook) string) {
		row, known := []string{quantity, source}, false
		for _, o := range a.Schedules {
			row, known = append(row, cell(o)), known || cell(o) != format.Missing
		}
		if quantity == named {
			row[0] = ""
		}
		if known {
			table.Add(row...)
			named = quantity
		}
	}
	for _, o := range a.Schedules {
		table.Header = append(table.Header, shorten(o.Name))
	}
	add("rounds", "", func(o *theory.Outlook) string { return commas(o.Rounds) })
	for _, quantity := range []struct {
		key, title string
		bounds     []string
	}{
		{"consensus", "E|consensus - optimum|^2", []string{"B1", "B3"}},
		{"local", "E|worker - optimum|^2", []string{"B2", "B4", "B5"}},
		{"excess_risk", "excess risk of the model", []string{"excess_risk"}},
		{"", "excess risk of pre", []string{"B7"}},
		{"error", "E|H (pre - optimum)|", []string{"B6"}},
		{"initial", "  its initial part", nil}, {"noise", "  its noise part", nil}, {"residual", "  its residual part", nil},
	} {
		for _, bound := range quantity.bounds {
			source := bound
			if bound == quantity.key {
				source = "B7"
			}
			add(quantity.title, "bound "+source, func(o *theory.Outlook) string { return figure(o.Bounds[bound]) })
		}
		if _, ok := a.Schedules[0].Oracle[quantity.key]; ok {
			add(quantity.title, "exact", func(o *theory.Outlook) string { return figure(o.Oracle[quantity.key]) })
		}
		if _, ok := a.Schedules[0].Measured[quantity.key]; ok {
			add(quantity.title, "measured", func(o *theory.Outlook) string { return o.Measured[quantity.key].String() })
		}
	}
	table.Note += " pre is the mean of all iterates before their steps."
	return table
}

func ratesTable(a *theory.Advice) *report.Table {
	table := &report.Table{Header: []string{"E|H (average - optimum)|^2, up to constants", "minibatch", "oneshot"}}
	table.Add("bias term", figure(a.Rates.MiniBatch.Bias), figure(a.Rates.OneShot.Bias))
	table.Add("variance term", figure(a.Rates.MiniBatch.Variance), figure(a.Rates.OneShot.Variance))
	return table
}
