package jobs

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"localsgd/internal/run/settings"
	"localsgd/internal/sys/fault"
)

// expansion turns a specification into a manifest, checking each point.
type expansion struct {
	*manifest
	spec *spec
	// points holds the first spelling of each point, by its first run's directory.
	points map[string][]string
}

func expand(s *spec) (*manifest, error) {
	m := &manifest{Files: map[string]fileDigest{}}
	m.Base, m.Train, m.Grid, m.Target, m.Outside = s.base, slices.Clone(s.train), []string{}, s.target, s.outside
	x := expansion{m, s, map[string][]string{}}
	if err := x.checkKeys(); err != nil {
		return nil, err
	}
	if err := x.checkTune(); err != nil {
		return nil, err
	}
	pairings := s.pairings
	if pairings == nil {
		pairings = []pairing{{}}
	}
	for _, p := range pairings {
		grid := slices.Concat(p.settings, s.grid)
		at := make([]int, len(grid))
		for more := true; more; more = advance(at, grid) {
			args := make([]string, len(at))
			for i, a := range grid {
				args[i] = "--" + a.key + "=" + a.values[at[i]]
			}
			if err := x.addPoint(p.name, args); err != nil {
				where := ""
				if len(args) > 0 {
					where = ", at the point " + quoteAll(args)
				}
				return nil, fault.Input("%s%s: %w", s.path, where, err)
			}
		}
	}
	return x.manifest, nil
}

// advance moves to the next point, the last key changing fastest.
func advance(at []int, grid []axis) bool {
	for i := len(at) - 1; i >= 0; i-- {
		if at[i]++; at[i] < len(grid[i].values) {
			return true
		}
		at[i] = 0
	}
	return false
}

func (x expansion) checkKeys() error {
	s := x.spec
	if _, err := splitArgs(s.train); err != nil {
		return fault.Input("%s: %w", s.path, err)
	}
	for _, flag := range sweepFlags {
		if mentions(s.train, flag) {
			return fault.Input("%s: train has --%s, which the sweep sets for each run; leave it out", s.path, flag)
		}
	}
	for _, a := range s.pairedKeys() {
		if a.key == "seed" {
			return a.errorf("cannot differ between [[runs]]; give it in train or [grid], or use repeats")
		}
		x.Paired = append(x.Paired, a.key)
	}
	for _, a := range slices.Concat(s.pairedKeys(), s.grid) {
		switch {
		case slices.Contains(x.Grid, a.key):
			return a.errorf("is also given in [[runs]]; keep one of the two")
		case !slices.Contains(flagNames(), a.key):
			return a.errorf("is not one of the flags in 'localsgd train --help'%s", suggestion(a.key, flagNames()))
		case slices.Contains(sweepFlags, a.key):
			return a.errorf("is set by the sweep for each run; leave it out")
		case mentions(s.train, a.key):
			return a.errorf("is also given in train; keep one of the two")
		case a.key == "seed" && s.repeats > 1:
			return a.errorf("and repeats both choose the seeds; keep one of the two")
		case a.key != "seed":
			x.Grid = append(x.Grid, a.key)
		}
	}
	// P must not depend on where a run happens to start.
	if !mentions(s.train, "workers") && !slices.Contains(x.Grid, "workers") {
		x.Train = slices.Insert(x.Train, 0, fmt.Sprintf("--workers=%d", max(1, s.slurm.ranks)))
	}
	return nil
}

func (x expansion) addPoint(name string, args []string) error {
	if slices.Contains(x.Paired, "workers") && !mentions(args, "workers") {
		return fault.Input("one of [[runs]] gives workers, so each must")
	}
	given := args
	args = x.withoutSGD(args)
	job, flags, err := plan(slices.Concat(x.Train, args))
	if err != nil {
		return err
	}
	workers, err := strconv.Atoi(flags["workers"])
	if err != nil {
		return fault.Input("a sweep needs a number of workers, not %s", flags["workers"])
	}
	seed, err := strconv.ParseInt(flags["seed"], 10, 64)
	if err != nil {
		seed = 1 // train's default
	}
	values := map[string]string{}
	for _, key := range x.Grid {
		if mentions(args, key) {
			values[key] = flags[key]
		}
	}
	dir := runDir(values, seed)
	if first, seen := x.points[dir]; seen && len(args) < len(given) {
		return nil
	} else if seen {
		return fault.Input("this is the same point as %s; give each value once", quoteAll(first))
	}
	x.points[dir] = args
	files := job.Files()
	for _, file := range files {
		if err := x.addFile(file); err != nil {
			return err
		}
	}
	if x.Settings == nil {
		x.Data = slices.DeleteFunc(files, func(file string) bool { return slices.Contains(slices.Collect(maps.Values(values)), file) })
		for _, key := range slices.Concat(x.Grid, harmlessFlags, []string{"seed"}) {
			delete(flags, key)
		}
		x.Settings = flags
	}
	for repeat := range int64(x.spec.repeats) {
		x.Runs = append(x.Runs, &entry{Dir: runDir(values, seed+repeat), Name: name, Values: values, Seed: seed + repeat, Workers: workers})
	}
	return nil
}

// withoutSGD takes from a point that names Newton rounds the keys of [grid] that only other methods have,
// so that one grid can hold both.
func (x expansion) withoutSGD(args []string) []string {
	if !slices.Contains(args, "--method="+settings.Newton) {
		return args
	}
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool {
		key, _, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		s, _ := settings.Find(key)
		return s.Is(settings.OfSGD) && !s.Is(settings.OfNewton) && !slices.Contains(x.Paired, key)
	})
}

// gridArgs leaves out the keys that only others of [[runs]] set.
func gridArgs(keys []string, values map[string]string) (args []string) {
	for _, key := range keys {
		if value, set := values[key]; set {
			args = append(args, "--"+key+"="+value)
		}
	}
	return args
}

var unsafeInName = regexp.MustCompile(`[^a-z0-9.+-]+`)

// runDir names a run after its values alone, so that it keeps its directory when the
// grid grows or is reordered. A hash keeps apart the names that had to lose something.
func runDir(values map[string]string, seed int64) string {
	const longest = 160
	name, exact, hash := "", true, sha256.New()
	for _, key := range slices.Sorted(maps.Keys(values)) {
		safe := unsafeInName.ReplaceAllLiteralString(values[key], ".")
		name, exact = name+key+"-"+safe+"_", exact && safe == values[key]
		fmt.Fprintf(hash, "%s\x00%s\x00", key, values[key])
	}
	if !exact || len(name) > longest {
		name = fmt.Sprintf("%s_%x_", strings.TrimRight(name[:min(len(name), longest)], "_"), hash.Sum(nil)[:6])
	}
	return path.Join(runsDir, fmt.Sprintf("%sseed-%d", name, seed))
}
