package jobs

import (
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"localsgd/internal/sys/fault"
	"localsgd/jobs/sweepdir"
)

// The limits of a specification.
const (
	maxRuns      = 100_000
	maxSpecBytes = 1 << 20
)

// spec is a specification, checked as far as is possible without knowing train's flags.
type spec struct {
	path string
	// text is all of it, and base the directory that its paths start from.
	text, base string
	train      []string
	repeats    int
	grid       []axis
	// pairings is empty without [[runs]].
	pairings []pairing
	slurm    slurmSpec
	// tune has no values unless it is given.
	tune    axis
	target  float64
	outside []sweepdir.Outside
}

// axis is a key of the grid.
type axis struct {
	field
	values []string
}

// slurmSpec is the [slurm] table.
type slurmSpec struct {
	// options go to sbatch as they are.
	options []option
	mpi     string
	setup   []string
	// ranks, pack and arrayLimit are 0 if not given.
	ranks, pack, arrayLimit     int
	throttle, requeues, warning int
}

// option is a long option of sbatch. A switch has no value.
type option struct{ name, value string }

func readSpec(path string) (*spec, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.Input("%w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxSpecBytes+1))
	if err != nil {
		return nil, fault.Input("%w", err)
	}
	if len(text) > maxSpecBytes {
		return nil, fault.Input("%s is larger than 1 MiB; is it a sweep's specification?", path)
	}
	return parseSpec(path, text)
}

var topKeys = []string{"train", "repeats", "tune", "target", "grid", "runs", "outside", "slurm"}

func parseSpec(path string, text []byte) (*spec, error) {
	d, fields, err := decode(path, text)
	if err != nil {
		return nil, err
	}
	base, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	s := &spec{path: path, text: string(d.text), base: base, repeats: 1, slurm: slurmSpec{throttle: 16, requeues: 5, warning: 120}}
	for _, f := range fields {
		switch f.key {
		case "train":
			s.train, err = trainArgs(f)
		case "repeats":
			s.repeats, err = f.whole(1, maxRuns)
		case "tune":
			s.tune.field = f
			s.tune.values, err = f.texts()
		case "target":
			s.target, err = f.positive()
		case "outside":
			err = eachTable(d, f, s.addOutside)
		case "grid":
			err = eachField(d, f, s.addAxis)
		case "runs":
			err = eachTable(d, f, s.addPairing)
		case "slurm":
			err = eachField(d, f, s.slurm.set)
		default:
			err = f.errorf("is not a key of a sweep, which has %s%s", strings.Join(topKeys, ", "), suggestion(f.key, topKeys))
		}
		if err != nil {
			return nil, err
		}
	}
	if len(s.train) == 0 {
		return nil, fault.Input(`%s gives no arguments for train; begin it with a line like: train = ["data.svm", "--epochs", "10"]`, path)
	}
	runs := float64(s.repeats) * float64(max(1, len(s.pairings)))
	for _, a := range s.grid {
		runs *= float64(len(a.values))
	}
	if runs > maxRuns {
		return nil, fault.Input("%s asks for %.12g runs, and a sweep holds at most %d; thin the grid, or split it into several sweeps",
			path, runs, maxRuns)
	}
	return s, nil
}

func eachField(d *document, table field, use func(field) error) error {
	fields, err := d.table(table)
	if err != nil {
		return err
	}
	for _, f := range fields {
		if slices.Contains([]string{"train", "repeats", "tune", "target"}, f.key) {
			return f.errorf("is inside [%s]; move it above the first table", table.key)
		}
		if err := use(f); err != nil {
			return err
		}
	}
	return nil
}

// eachTable visits a list of tables.
func eachTable(d *document, list field, use func(*document, field) error) error {
	tables, _ := list.value.([]any)
	if len(tables) == 0 || slices.ContainsFunc(tables, func(table any) bool { _, is := table.(map[string]any); return !is }) {
		return list.errorf("must be a list of tables: write [[%s]] on a line of its own before each", list.key)
	}
	for i, table := range tables {
		// Tables that were written inline share the places of the first.
		one := field{"[" + list.key + "]", list.dotted, table, list.place}
		if numbered := numberedTable(list.dotted, i); d.knows(numbered) {
			one.dotted = numbered
		}
		if err := use(d, one); err != nil {
			return err
		}
	}
	return nil
}

// trainArgs also takes a command line in one string, if it needs no quoting.
func trainArgs(f field) ([]string, error) {
	args, err := f.texts()
	if _, single := f.value.(string); err != nil || !single || !strings.Contains(" "+args[0], " --") {
		return args, err
	}
	if strings.ContainsAny(args[0], `"'\`) {
		return nil, f.errorf(`has quoting inside one string; give a list, as in ["my data.svm", "--epochs", "10"]`)
	}
	return strings.Fields(args[0]), nil
}

func (s *spec) addAxis(f field) error {
	values, err := f.texts()
	if err == nil && len(values) == 0 {
		return f.errorf("is an empty list; give a value, or remove the key")
	}
	s.grid = append(s.grid, axis{f, values})
	return err
}

func (s *slurmSpec) set(f field) (err error) {
	switch f.key {
	case "mpi":
		s.mpi, err = f.spell(f.value)
	case "setup":
		s.setup, err = f.texts()
	case "ntasks":
		s.ranks, err = f.whole(1, math.MaxInt32)
	case "pack":
		s.pack, err = f.whole(1, maxRunsInScript)
	case "array-limit":
		s.arrayLimit, err = f.whole(1, math.MaxInt32)
	case "throttle":
		s.throttle, err = f.whole(1, math.MaxInt32)
	case "requeues":
		s.requeues, err = f.whole(0, 1000)
	case "warning":
		s.warning, err = f.whole(0, math.MaxUint16)
	default:
		err = s.addOption(f)
	}
	return err
}

var optionName = regexp.MustCompile(`^[a-z][a-z0-9-]+$`)

// reservedOptions would break the job scripts or their submission.
var reservedOptions = []struct {
	names  []string
	reason string
}{
	{[]string{"array"}, "the grid makes the arrays; see throttle, pack and array-limit"},
	{[]string{"output", "error", "open-mode", "chdir"}, "jobs write to logs/ in the sweep's directory"},
	{[]string{"signal"}, "give warning, the seconds before the time limit at which to save a checkpoint"},
	{[]string{"requeue", "no-requeue"}, "give requeues, the number of times that a run may be requeued"},
	{[]string{"clusters", "cluster"}, "set SLURM_CLUSTERS in the environment, so that every SLURM command asks the same cluster"},
	{[]string{"wrap", "wait", "parsable", "test-only", "quiet", "help", "usage", "version"},
		"it would change what sbatch does with the script"},
}

func (s *slurmSpec) addOption(f field) error {
	for _, reserved := range reservedOptions {
		if slices.Contains(reserved.names, f.key) {
			return f.errorf("cannot be set in a sweep: %s", reserved.reason)
		}
	}
	if !optionName.MatchString(f.key) {
		return f.errorf("is not the long name of an sbatch option, such as partition or time")
	}
	if on, isSwitch := f.value.(bool); isSwitch {
		if on {
			s.options = append(s.options, option{name: f.key})
		}
		return nil
	}
	value, err := f.spell(f.value)
	switch {
	case err != nil:
		return err
	case value == "":
		return f.errorf("is empty; give a value, or true for a switch")
	case strings.ContainsFunc(value, unicode.IsControl):
		return f.errorf("holds a newline or another control character, which an #SBATCH line cannot carry")
	}
	s.options = append(s.options, option{f.key, value})
	return nil
}
