package memory

import (
	"strings"
	"testing"
	"testing/fstest"
)

func TestTheTightestLimitWins(t *testing.T) {
	const free = "MemTotal: 99 kB\nMemAvailable:    8000000 kB\n"
	for name, c := range map[string]struct {
		files, environment map[string]string
		bytes              float64
		source             string
	}{
		"nothing known": {nil, nil, Unlimited.Bytes, ""},
		"a laptop": {map[string]string{"proc/meminfo": free, "proc/self/cgroup": "0::/user\n", "sys/fs/cgroup/user/memory.max": "max\n"},
			nil, 8192e6, "free memory"},
		"cgroup 2, on an ancestor": {map[string]string{"proc/meminfo": free, "proc/self/cgroup": "0::/job/step/task\n",
			"sys/fs/cgroup/job/memory.max": "3000000000\n", "sys/fs/cgroup/job/step/memory.max": "5000000000\n"}, nil, 3e9, "cgroup"},
		"cgroup 1": {map[string]string{"proc/self/cgroup": "3:cpu,cpuacct:/other\n2:memory:/job\n",
			"sys/fs/cgroup/memory/job/memory.limit_in_bytes": "4000000000\n", "sys/fs/cgroup/other/memory.max": "1\n"}, nil, 4e9, "cgroup"},
		"a container": {map[string]string{"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "6000000000\n"}, nil, 6e9, "cgroup"},
		"memory.high": {map[string]string{"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "6000000000\n",
			"sys/fs/cgroup/memory.high": "5000000000\n"}, nil, 5e9, "cgroup"},
		"a cgroup in use": {map[string]string{"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "6000000000\n",
			"sys/fs/cgroup/memory.stat": "anon 2000000000\nfile 3000000000\nshmem 1000000000\nanon_thp 7\n"}, nil, 3e9, "cgroup"},
		"the program itself": {map[string]string{"proc/self/status": "VmRSS: 10240 kB\n"}, map[string]string{"SLURM_MEM_PER_NODE": "100"},
			90 << 20, "--mem"},
		"--mem":   {map[string]string{"proc/meminfo": free}, map[string]string{"SLURM_MEM_PER_NODE": "100"}, 100 << 20, "--mem"},
		"--mem=0": {map[string]string{"proc/meminfo": free}, map[string]string{"SLURM_MEM_PER_NODE": "0"}, 8192e6, "free memory"},
		"--mem-per-cpu": {map[string]string{"proc/meminfo": free}, map[string]string{"SLURM_MEM_PER_CPU": "100", "SLURM_CPUS_ON_NODE": "4"},
			400 << 20, "--mem-per-cpu"},
	} {
		root := fstest.MapFS{}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		got := ofRank(root, func(name string) string { return c.environment[name] }, 1, 1, 0)
		if got.Bytes != c.bytes-28<<20 || !strings.Contains(got.Source, c.source) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestARefusalNamesTheFewestRanksThatFit(t *testing.T) {
	limit, need := Limit{Bytes: 1e9, Source: "the test"}, Need{Shared: 10e9, Each: 0.2e9, What: "the model"}
	if err := limit.Check(need, 12); err == nil || !strings.Contains(err.Error(), "13 ranks") {
		t.Errorf("12 ranks: %v", err)
	}
	if err := limit.Check(need, 13); err != nil {
		t.Errorf("13 ranks: %v", err)
	}
	need.Each = 2e9
	if err := limit.Check(need, 1000); err == nil || !strings.Contains(err.Error(), "each needs 2 GB for the model") {
		t.Errorf("too large a model: %v", err)
	}
}

func TestFormat(t *testing.T) {
	for bytes, want := range map[float64]string{0: "0 B", 999: "999 B", 999.7e3: "1 MB", 1234e6: "1.23 GB"} {
		if got := Format(bytes); got != want {
			t.Errorf("Format(%v) = %s, want %s", bytes, got, want)
		}
	}
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]float64{"4g": 4 << 30, "1.5gib": 3 << 29, "800 mb": 800e6, "2e8": 2e8,
		"4": 0, "g": 0, "-1g": 0, "4x": 0} {
		if got, err := Parse(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q is %v (%v), and should be %v", text, got, err, want)
		}
	}
}
