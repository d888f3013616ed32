package sweepdir

import (
	"cmp"
	"crypto/sha256"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"localsgd/internal/run/rundir"
	"localsgd/internal/run/settings"
	"localsgd/internal/solver"
	"localsgd/internal/sys/fault"
)

// Outside is a CSV file from the user's own program. It has the columns of traces.csv, and needs only
// round and objective. Rows that agree on the grid's keys and the seed are one run.
type Outside struct {
	Name  string `json:"name"`
	Trace string `json:"trace"`
}

// Copy is where the sweep's directory keeps the trace, so that it stays whole when it is moved.
func (o Outside) Copy() string {
	return path.Join("outside", fmt.Sprintf("%.6x.csv", sha256.Sum256([]byte(o.Trace))))
}

// KeyColumn is the column of traces.csv for one of the grid's keys, set apart from a trace's own of that name.
func KeyColumn(key string) string {
	if slices.Contains(rundir.TraceColumns(), key) {
		return "setting_" + key
	}
	return key
}

// readOutside gives all of a file's runs or none. The error is [fs.ErrNotExist] if there is no file yet.
func (r *Results) readOutside(dir string, o Outside) ([]*Run, error) {
	file, err := os.Open(filepath.Join(dir, o.Copy()))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Input("%s: %w; once your program has written it, repeat the sweep command", o.Trace, fs.ErrNotExist)
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	table := csv.NewReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	table.TrimLeadingSpace = true
	header, err := table.Read()
	for i, name := range header {
		header[i] = strings.ToLower(strings.Trim(name, "# ")) // NumPy makes its header a comment
	}
	if err != nil || !slices.Contains(header, "round") || !slices.Contains(header, "objective") {
		return nil, fault.Input("%s:1: the first line must name the columns, with commas between them, and among them round and objective",
			o.Trace)
	}
	var runs []*Run
	known, traces := map[string]*Run{}, map[*Run][]Point{}
	for {
		row, err := table.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fault.Input("%s: %w", o.Trace, err)
		}
		line, _ := table.FieldPos(0)
		e, at, err := r.outsideRow(header, row)
		if err != nil {
			return nil, fault.Input("%s:%d: %w", o.Trace, line, err)
		}
		id := fmt.Sprint(Identity(e.Values, r.Grid), e.Seed)
		if known[id] == nil {
			e.Name, e.Dir = o.Name, o.Copy()
			known[id] = &Run{Entry: e}
			runs = append(runs, known[id])
			if err := r.adopt(known[id]); err != nil {
				return nil, fault.Input("%s:%d: %w", o.Trace, line, err)
			}
		}
		run := known[id]
		if err := run.follows(traces[run], at); err != nil {
			return nil, fault.Input("%s:%d: %w", o.Trace, line, err)
		}
		traces[run] = append(traces[run], at)
	}
	if runs == nil {
		return nil, fault.Input("%s has no rows", o.Trace)
	}
	for _, run := range runs {
		run.summarise(traces[run])
	}
	return runs, nil
}

func (r *Results) outsideRow(header, row []string) (*Entry, Point, error) {
	cells := map[string]string{}
	for i, name := range header {
		if row[i] = strings.TrimSpace(row[i]); name == "objective" {
			row[i] = cmp.Or(row[i], "NaN") // which pandas writes as nothing
		}
		cells[name] = row[i]
	}
	e := &Entry{Values: map[string]string{}, Seed: int64(settings.Number(cells["seed"]))}
	for _, key := range r.Grid {
		value := cmp.Or(cells[KeyColumn(key)], cells[strings.ReplaceAll(KeyColumn(key), "-", "_")])
		if value == "" || key == "method" { // for which the name stands
			continue
		}
		// A number is spelt as train would, so that 8.0 is the grid's 8.
		if number, err := strconv.ParseFloat(value, 64); err == nil {
			value = strconv.FormatFloat(number, 'f', -1, 64)
		}
		if flag, _ := settings.Find(key); flag.Parse != nil {
			if spelt, err := flag.Parse(value); err == nil {
				value = spelt
			}
		}
		e.Values[key] = value
	}
	at, err := rundir.ParsePoint(header, row)
	gradients, gradientsErr := strconv.ParseFloat(cmp.Or(cells[Gradients.Column], "NaN"), 64)
	if gradientsErr != nil {
		err = fmt.Errorf("gradients is %q, not a number", cells[Gradients.Column])
	}
	return e, Point{Point: at, Gradients: gradients}, err
}

// adopt gives a run from outside the optimum of those of ours that pose the same problem.
func (r *Results) adopt(run *Run) error {
	posing := slices.Concat(ObjectiveKeys, ProblemKeys)
	alike := slices.DeleteFunc(slices.Clone(r.Manifest.Runs), func(e *Entry) bool {
		return slices.ContainsFunc(posing, func(key string) bool { return run.Values[key] != "" && run.Values[key] != e.Values[key] })
	})
	if len(alike) == 0 {
		return fmt.Errorf("no run of the sweep solves the problem with %v", run.Values)
	}
	for _, key := range slices.Concat(posing, ConditionKeys, []string{"workers"}) {
		if run.Values[key] == "" && slices.ContainsFunc(alike, func(e *Entry) bool { return e.Values[key] != alike[0].Values[key] }) {
			return fmt.Errorf("the sweep varies %s, so the trace needs a column of that name", key)
		}
	}
	if slices.ContainsFunc(alike, func(e *Entry) bool { return e.Optimum != alike[0].Optimum }) {
		at := slices.IndexFunc(alike, func(e *Entry) bool { return e.Seed == run.Seed })
		if at < 0 {
			return errors.New("each seed holds out other rows, so the trace needs a column seed with one of the sweep's")
		}
		alike = alike[at:]
	}
	run.Optimum, run.Workers = r.optima[alike[0].Optimum], int(settings.Number(run.Values["workers"]))
	if i := slices.IndexFunc(r.Runs, func(ours *Run) bool { return ours.Summary != nil }); i >= 0 {
		run.Workers = cmp.Or(run.Workers, r.Runs[i].Summary.Workers)
	}
	return nil
}

// follows checks a point against the run's earlier ones.
func (r *Run) follows(trace []Point, at Point) error {
	switch {
	case at.Round < 0 || len(trace) > 0 && at.Round <= trace[len(trace)-1].Round:
		keys := slices.Sorted(maps.Keys(r.Values))
		return fmt.Errorf("round %d is out of order; a second run must differ in seed or in one of the grid's keys %v", at.Round, keys)
	case r.Optimum != nil && !math.IsNaN(at.Objective) && !r.Optimum.suits(at.Objective):
		return fmt.Errorf("the objective %v is below the proven optimum %v, so it is another function; "+
			"write F itself, as the mean loss plus the penalty on the rows that 'localsgd shards' gives", at.Objective, r.Optimum.Value)
	}
	return nil
}

// summarise takes a trace that does not end in a number for a run that diverged.
func (r *Run) summarise(trace []Point) {
	last := trace[len(trace)-1]
	r.read = func() ([]Point, error) { return slices.Clone(trace), nil }
	r.Summary = &rundir.Summary{
		Status: solver.Completed, Objective: &last.Objective, ExcessRisk: last.ExcessRisk, Test: last.Test,
		Workers: r.Workers, Rounds: last.Round, Steps: last.Steps, ModelledSeconds: last.ModelledSeconds,
	}
	if last.Gradients > 0 {
		r.Summary.Gradients = int64(last.Gradients)
	}
	if last.Bytes > 0 {
		r.Summary.WorkerBytes = &last.Bytes
	}
	if math.IsNaN(last.Objective) || math.IsInf(last.Objective, 0) {
		r.Summary.Status, r.Summary.Objective = solver.Diverged, nil
	}
}
