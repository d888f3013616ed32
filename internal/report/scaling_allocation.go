package report

import (
	"fmt"

	"localsgd/internal/report/format"
	"localsgd/internal/sys/memory"
)

// allocation is the table that a request for a cluster's time needs.
func (s scalingPage) allocation() []Block {
	if len(s.Allocation) == 0 {
		return nil
	}
	table := &Table{
		Header: []string{"ranks", "time to target", "source", "efficiency", "core-hours", "memory a rank"},
		Note:   fmt.Sprintf("The target is a proven %s, by Newton rounds.", format.Bound(s.Tol)),
	}
	if s.Allocation[0].LocalSteps > 0 {
		table.Note = fmt.Sprintf("The target is %s %s, by Local SGD at its best N.", s.quality, format.Number(s.Target, 5))
	}
	table.Note += " Each rank has one core, and loading is not counted. Efficiency compares core-hours with the first line's. " +
		"Memory is an estimate, with the program and its buffers."
	if s.GivenLink != "" {
		table.Note += " The model's link is " + s.GivenLink + "."
	}
	for _, r := range s.Allocation {
		source, bytes := "measured", format.Missing
		if r.Modelled {
			source = "model"
		}
		if r.RankBytes > 0 {
			bytes = memory.Format(r.RankBytes)
		}
		table.Add(format.Count(r.Ranks), format.Duration(r.Seconds), source,
			format.Percent(r.Efficiency, 0), format.Number(r.CoreHours, 2), bytes)
	}
	return []Block{table}
}
