package cli

import (
	"strings"
	"testing"

	"localsgd/bench/benchfile"
	"localsgd/collective"
	"localsgd/internal/sys/cluster"
	"localsgd/kernels"
)

func TestDoctorNamesWhatIsWrongAndNothingElse(t *testing.T) {
	alone := func(e *examination, mpirun string) { e.launcher.Name, e.mpirun, e.link = "", mpirun, nil }
	for want, spoil := range map[string]func(*examination){
		"none found":                    func(*examination) {},
		"a: cores 0-2,5,7-8":            func(e *examination) { e.layout[2].CPUs = []int{0, 1, 2, 5, 7, 8} },
		"not measured":                  func(e *examination) { alone(e, "mpirun (OpenRTE) 4.0.3") },
		"problem    there is no mpirun": func(e *examination) { alone(e, "") },
		"problem    the mpirun on the path does not belong": func(e *examination) { alone(e, "HYDRA build details:") },
		"problem    this SLURM job has 8 tasks":             func(e *examination) { alone(e, ""); e.tasks = 8 },
		"problem    a has 3 ranks on 2 cores":               func(e *examination) { e.layout[2].CPUs = []int{0, 1} },
		"problem    ranks 0 and 1 are both bound to core 0 of a": func(e *examination) {
			e.layout[1].CPUs, e.layout[2].CPUs = []int{0}, []int{2, 3}
		},
		"problem    binding holds 1 rank on b to 1 of its 8 cores": func(e *examination) { e.ranks[3].Offered = 8 },
		"problem    the ranks run different versions":              func(e *examination) { e.ranks[3].Version = "2" },
		"problem    the hosts have different processors":           func(e *examination) { e.ranks[3].Tier = kernels.AVX512 },
		"problem    b has transparent huge pages":                  func(e *examination) { e.ranks[3].NoHugePages = true },
		"problem    an Allreduce is slow even":                     func(e *examination) { e.link.Latency.Median = 0.01 },
		"problem    an Allreduce within one host":                  func(e *examination) { e.link.Hosts = e.link.Hosts[:1] },
	} {
		e := &examination{
			library: "Open MPI v4.1.4", launcher: collective.Launcher{Name: "srun"},
			layout: cluster.Layout{{Host: "a", CPUs: []int{0}}, {Host: "a", CPUs: []int{1}}, {Host: "a", CPUs: []int{2}},
				{Host: "b", CPUs: []int{0}}},
			link: &benchfile.Allreduce{Job: benchfile.Job{Ranks: 4, Hosts: []string{"a", "b"}}, Latency: benchfile.Sample{Median: 1e-4}},
		}
		for range e.layout {
			e.ranks = append(e.ranks, rankFacts{Version: "1", Tier: kernels.AVX2})
		}
		spoil(e)
		var out strings.Builder
		(&app{stdout: &out}).printExamination(e)
		if got := out.String(); !strings.Contains(got, want) || strings.Count(got, "problem ") != strings.Count(want, "problem ") {
			t.Errorf("want %q and no other problem, got\n%s", want, got)
		}
	}
}
