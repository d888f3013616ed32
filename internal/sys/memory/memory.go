// Package memory finds how much memory a rank may use, so that a job too large
// for it is refused before the kernel kills it.
package memory

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"math"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Limit is the tightest bound on one rank's memory.
type Limit struct {
	Bytes float64
	// Source names what sets it.
	Source string
	// Used is what has been taken off the source's figure, for what the process holds anyway.
	Used float64
	// Addresses says that the limit is on the address space, and Chosen that the user gave it.
	Addresses, Chosen bool
}

// Unlimited is the limit where none is known.
var Unlimited = Limit{Bytes: math.Inf(1)}

// Available is what this rank may add to its memory, on a host that holds the given number of
// ranks. If chosen is above 0, the whole process is to stay within it.
func Available(ranksOnHost, threads int, chosen float64) Limit {
	root := os.DirFS("/")
	limit := ofRank(root, os.Getenv, ranksOnHost, threads, chosen)
	var space unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_AS, &space) == nil && space.Cur < math.MaxInt64 {
		// Go's heap grows by 64 MiB at a time, and a new thread takes as much for malloc, and a stack.
		const heapStep, eachThread, spareThreads = 128 << 20, 72 << 20, 2
		// A small job fits in the heap that there is.
		const smallJob = 16 << 20
		free := float64(space.Cur) - kilobytes(root, "proc/self/status", "VmSize:")
		if left := max(free-float64(heapStep+(threads+spareThreads)*eachThread), min(free/4, smallJob)); left < limit.Bytes {
			limit = Limit{Bytes: max(0, left), Source: "ulimit -v", Addresses: true}
		}
	}
	return limit
}

// tighten takes a bound of which some is used already. NaN stands for an absent figure.
func (l *Limit) tighten(bytes, used float64, source string) {
	if bytes-used < l.Bytes {
		*l = Limit{Bytes: max(0, bytes-used), Source: source, Used: used}
	}
}

// Program is about what a rank holds with no data: its code, and the MPI library's state.
const Program = 60e6

// Buffers are what loading holds for a while. Each thread reads into its own, and rows travel in waves.
func Buffers(threads int) float64 {
	const threadBuffers, waves = 4 << 20, 24 << 20
	return float64(waves + threads*threadBuffers)
}

func ofRank(root fs.FS, getenv func(string) string, ranksOnHost, threads int, chosen float64) Limit {
	const mebibyte = 1 << 20
	ranks, buffers := float64(ranksOnHost), Buffers(threads)
	resident := orZero(kilobytes(root, "proc/self/status", "VmRSS:"))
	limit := Unlimited
	limit.tighten(kilobytes(root, "proc/meminfo", "MemAvailable:")/ranks, buffers, "the host's free memory")
	for bytes, held := range cgroupLimits(root) {
		limit.tighten(bytes/ranks, max(resident, held/ranks)+buffers, "the cgroup's memory limit")
	}
	limit.tighten(positive(getenv("SLURM_MEM_PER_NODE"))*mebibyte/ranks, resident+buffers, "SLURM's --mem")
	limit.tighten(positive(getenv("SLURM_MEM_PER_CPU"))*positive(getenv("SLURM_CPUS_ON_NODE"))*mebibyte/ranks, resident+buffers,
		"SLURM's --mem-per-cpu")
	if used := resident + buffers; chosen > 0 && chosen-used < limit.Bytes {
		limit = Limit{Bytes: max(0, chosen-used), Source: "--memory " + Format(chosen), Used: used, Chosen: true}
	}
	return limit
}

// cgroupLimits yields each limit on this process, with what its group holds that the kernel cannot drop, as it can cached files.
func cgroupLimits(root fs.FS) iter.Seq2[float64, float64] {
	return func(yield func(limit, held float64) bool) {
		groups, _ := fs.ReadFile(root, "proc/self/cgroup")
		for line := range strings.Lines(string(groups)) {
			_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
			controllers, group, _ := strings.Cut(rest, ":")
			// Above memory.high a process is not killed, but slowed to a crawl.
			mount, files, kinds := "sys/fs/cgroup", []string{"memory.max", "memory.high"}, []string{"anon", "shmem"}
			if controllers == "memory" {
				mount, files, kinds = "sys/fs/cgroup/memory", []string{"memory.limit_in_bytes"}, []string{"total_rss", "total_shmem"}
			} else if controllers != "" {
				continue
			}
			// A limit on any ancestor binds too; SLURM sets it on the job, not the task.
			for dir := path.Join(mount, group); strings.HasPrefix(dir, mount); dir = path.Dir(dir) {
				for _, file := range files {
					text, _ := fs.ReadFile(root, path.Join(dir, file))
					if limit := positive(string(text)); limit > 0 && !yield(limit, sumOf(root, path.Join(dir, "memory.stat"), kinds)) {
						return
					}
				}
			}
		}
	}
}

// sumOf adds up the lines of a file, such as "anon 123", that have one of the keys.
func sumOf(root fs.FS, file string, keys []string) (sum float64) {
	text, _ := fs.ReadFile(root, file)
	for line := range strings.Lines(string(text)) {
		if key, number, _ := strings.Cut(line, " "); slices.Contains(keys, key) {
			sum += orZero(positive(number))
		}
	}
	return sum
}

func orZero(figure float64) float64 {
	if math.IsNaN(figure) {
		return 0
	}
	return figure
}

// kilobytes reads a line such as "MemAvailable: 123 kB", in bytes.
func kilobytes(root fs.FS, file, key string) float64 {
	text, _ := fs.ReadFile(root, file)
	_, rest, _ := bytes.Cut(text, []byte(key))
	number, _, _ := bytes.Cut(rest, []byte("kB"))
	return 1024 * positive(string(number))
}

func positive(text string) float64 {
	if value, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil && value > 0 {
		return value
	}
	return math.NaN()
}

// Need is what a job asks for.
type Need struct {
	// Shared bytes are divided between the ranks; Each rank holds the others whole.
	Shared, Each float64
	// What says what makes Each so large.
	What string
	// Overlaps says that Shared grows with the ranks, since several use the same features.
	Overlaps bool
}

// Footprint is what a training method holds beside the rows. A vector is as long as the model.
type Footprint struct {
	WorkerVectors, RankVectors float64
	// Of a model that is spread over the ranks, a local vector has the features that a rank's rows
	// use, and an owned one its share of those that any do. Both are whole vectors if Used is nil.
	LocalVectors, OwnedVectors float64
	Used                       *Used
	// ScoreBytes are for each output of each row.
	WorkerBytes, RowBytes, ScoreBytes float64
}

// Used counts the features that some rows use.
type Used struct{ ByAll, ByRank float64 }

// Need is the footprint of a job whose model has so many weights in all, for some outputs.
func (f Footprint) Need(weights float64, outputs int, rows int64, workers, ranks int) Need {
	vector := 8 * weights
	worker := f.WorkerVectors*vector + f.WorkerBytes
	// Every rank holds at least one worker, however many ranks there are.
	need := Need{Shared: (f.RowBytes+f.ScoreBytes*float64(outputs))*float64(rows) + worker*float64(max(0, workers-ranks)),
		Each: f.RankVectors*vector + worker}
	if f.Used == nil {
		need.Each += (f.LocalVectors + f.OwnedVectors) * vector
	} else {
		need.Shared += 8 * float64(outputs) * (f.LocalVectors*f.Used.ByRank*float64(ranks) + f.OwnedVectors*f.Used.ByAll)
		need.Overlaps = f.LocalVectors > 0
	}
	return need
}

// Check refuses a need that does not fit on the given ranks, and says how many would do.
func (l Limit) Check(need Need, ranks int) error {
	perRank := need.Each + need.Shared/float64(ranks)
	if perRank <= l.Bytes {
		return nil
	}
	problem := fmt.Sprintf("not enough memory: each of %d rank(s) needs about %s, and %s leaves it %s",
		ranks, Format(perRank), l.Source, Format(l.Bytes))
	if need.Each >= l.Bytes {
		return fmt.Errorf("%s. No number of ranks would fit, since each needs %s for %s; give each rank more memory",
			problem, Format(need.Each), need.What)
	}
	enough := "%.0f ranks with that much memory each would fit"
	if need.Overlaps {
		enough = "It takes at least %.0f ranks with that much memory each"
	}
	return fmt.Errorf("%s. "+enough+"; add nodes or ask for more memory",
		problem, math.Ceil(need.Shared/(l.Bytes-need.Each)))
}

// Format writes a size for people.
func Format(bytes float64) string {
	unit := 0
	units := []string{"B", "kB", "MB", "GB", "TB", "PB", "EB"}
	for ; bytes >= 999.5 && unit < len(units)-1; unit++ {
		bytes /= 1000
	}
	return fmt.Sprintf("%.3g %s", bytes, units[unit])
}

var size = regexp.MustCompile(`^([\d.]+(?:e\+?\d+)?) ?(?:([kmgt])(i?))?(b?)$`)

// Parse reads a size in lower case. As for SLURM, 4g is 4 GiB; 4gb is 4,000,000,000 bytes.
func Parse(text string) (bytes float64, err error) {
	parts := size.FindStringSubmatch(text)
	if parts != nil {
		bytes, err = strconv.ParseFloat(parts[1], 64)
		base := 1024.0
		if parts[3] == "" && parts[4] == "b" {
			base = 1000
		}
		if parts[2] != "" {
			bytes *= math.Pow(base, float64(1+strings.Index("kmgt", parts[2])))
		}
	}
	if parts == nil || err != nil || bytes < 1<<20 || bytes > 1<<60 {
		return 0, errors.New("use a size with its unit, such as 800MB, 4G or 1.5GiB, or auto")
	}
	return math.Floor(bytes), nil
}
