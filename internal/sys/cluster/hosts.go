package cluster

import (
	"fmt"
	"os"
	"runtime"
	"slices"

	"localsgd/collective"
)

// Placement says where one rank runs.
type Placement struct {
	Host string
	// CPUs lists the processors that the rank may run on.
	CPUs []int
}

// Layout holds every rank's placement, in rank order.
type Layout []Placement

// Locate gathers the job's layout.
func Locate(comm collective.Comm) Layout {
	host, err := os.Hostname()
	if err != nil {
		host = fmt.Sprintf("rank%d", comm.Rank())
	}
	return Gather(comm, Placement{Host: host, CPUs: allowedCPUs()})
}

// Hosts lists the distinct hosts, in order of their first rank.
func (l Layout) Hosts() []string {
	var hosts []string
	for _, p := range l {
		if !slices.Contains(hosts, p.Host) {
			hosts = append(hosts, p.Host)
		}
	}
	return hosts
}

// OnHost counts a host's ranks, and the processors that they may use between them.
func (l Layout) OnHost(host string) (ranks, cpus int) {
	usable := map[int]bool{}
	for _, p := range l {
		if p.Host == host {
			ranks++
			for _, cpu := range p.CPUs {
				usable[cpu] = true
			}
		}
	}
	return ranks, len(usable)
}

// Threads is this rank's share of its host's processors.
func (l Layout) Threads(rank int) int {
	ranks, cpus := l.OnHost(l[rank].Host)
	return max(1, min(cpus/ranks, runtime.GOMAXPROCS(0)))
}

// Oversubscribed reports whether some host has more ranks than processors.
func (l Layout) Oversubscribed() bool {
	return slices.ContainsFunc(l.Hosts(), func(host string) bool {
		ranks, cpus := l.OnHost(host)
		return ranks > cpus
	})
}
