package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"localsgd/internal/run"
	"localsgd/internal/run/rundir"
	"localsgd/internal/run/settings"
	"localsgd/internal/sys/memory"
)

// printShards gives a line to each of a few shards, and of many to the largest, the median and the smallest.
func printShards(w io.Writer, data *rundir.Data) {
	if data == nil || len(data.Shards) < 2 {
		return
	}
	const most = 16
	shards, shown := data.Shards, make([]int, len(data.Shards))
	for i := range shown {
		shown[i] = i
	}
	heading := "shards"
	if len(shown) > most {
		slices.SortStableFunc(shown, func(a, b int) int { return cmp.Compare(shards[b].Rows, shards[a].Rows) })
		shown = []int{shown[0], shown[len(shown)/2], shown[len(shown)-1]}
		line(w, heading, "the largest, the median and the smallest; %s lists all", rundir.SummaryFile)
		heading = ""
	}
	for _, i := range shown {
		s, balance := shards[i], ""
		if s.Classes != nil {
			balance = fmt.Sprintf("%.0f%% of class %s, skew %.2f", 100*s.TopShare, s.Top, s.Skew)
		} else {
			balance = fmt.Sprintf("labels from %.4g to %.4g, mean %.4g", s.Low, s.High, s.Mean)
		}
		line(w, heading, "%d: %s, %s", i, counted(s.Rows, "row"), balance)
		heading = ""
	}
}

var methodNames = map[string]string{
	settings.SGD: "Local SGD", settings.Scaffold: "SCAFFOLD", settings.Minibatch: "mini-batch SGD",
	settings.AcceleratedMinibatch: "accelerated mini-batch SGD", settings.FedAc: "FedAc", settings.ProxSkip: "ProxSkip",
}

// sgdName names the method with the experiments that change it.
func sgdName(job *run.Job) string {
	c, name := job.Config, methodNames[job.Config.Method]
	var parts []string
	if c.SharesRows() {
		parts = append(parts, "shared rows")
	}
	if c.FullBatch() {
		parts = append(parts, "exact gradients")
	}
	if c.ServerStep != 1 {
		parts = append(parts, "server step "+c.Text("server-step"))
	}
	if settings.Number(c.Prox) > 0 {
		parts = append(parts, "FedProx with mu "+c.Text("prox"))
	}
	if n := job.SGD.Participants(c.Workers); n < c.Workers {
		parts = append(parts, counted(n, "worker")+" a round")
	}
	if c.Compress != "none" {
		parts = append(parts, c.Compress+" messages")
	}
	if c.Overlap {
		parts = append(parts, "overlapped")
	}
	if c.NodeRounds > 1 {
		parts = append(parts, "hosts average "+counted(c.NodeRounds, "time")+" a round")
	}
	if len(parts) > 0 {
		name += " (" + strings.Join(parts, ", ") + ")"
	}
	return name
}

func printModelled(w io.Writer, job *run.Job, s *rundir.Summary) {
	if s.ModelledSeconds == nil {
		return
	}
	cluster := "a free link"
	if job.Config.Link != "none" {
		cluster = "a link of " + job.Config.Link
	}
	if job.SGD.Stragglers > 0 {
		cluster += " and stragglers of sigma " + job.Config.Text("stragglers")
	}
	line(w, "modelled", "%.3g s, not measured: %s with %s, each sending %s",
		*s.ModelledSeconds, counted(s.Workers, "host"), cluster, memory.Format(float64(*s.WorkerBytes)))
}
