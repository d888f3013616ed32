package rundir

import (
	"encoding/csv"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"localsgd/internal/solver"
	"localsgd/internal/sys/fault"
)

// column ties a column of trace.csv to a field of a point. A cell may be empty.
type column struct {
	name string
	get  func(*solver.Point) *float64
	set  func(*solver.Point, float64)
}

func plain[T int64 | float64](name string, field func(*solver.Point) *T) column {
	return column{name, func(p *solver.Point) *float64 { return new(float64(*field(p))) },
		func(p *solver.Point, v float64) { *field(p) = T(v) }}
}

func tested(name string, get func(*solver.Scores) *float64, set func(*solver.Scores, float64)) column {
	return column{name, func(p *solver.Point) *float64 {
		if p.Test == nil {
			return nil
		}
		return get(p.Test)
	}, func(p *solver.Point, v float64) {
		if p.Test == nil {
			p.Test = &solver.Scores{}
		}
		set(p.Test, v)
	}}
}

var columns = []column{
	plain("round", func(p *solver.Point) *int64 { return &p.Round }),
	plain("steps", func(p *solver.Point) *int64 { return &p.Steps }),
	plain("seconds", func(p *solver.Point) *float64 { return &p.Seconds }),
	plain("objective", func(p *solver.Point) *float64 { return &p.Objective }),
	{"excess_risk", func(p *solver.Point) *float64 { return p.ExcessRisk }, func(p *solver.Point, v float64) { p.ExcessRisk = &v }},
	tested("test_loss", func(s *solver.Scores) *float64 { return &s.Loss }, func(s *solver.Scores, v float64) { s.Loss = v }),
	tested("test_accuracy", func(s *solver.Scores) *float64 { return s.Accuracy }, func(s *solver.Scores, v float64) { s.Accuracy = &v }),
	tested("test_rmse", func(s *solver.Scores) *float64 { return s.RMSE }, func(s *solver.Scores, v float64) { s.RMSE = &v }),
	plain("local_steps", func(p *solver.Point) *int64 { return &p.LocalSteps }),
	plain("step_size", func(p *solver.Point) *float64 { return &p.StepSize }),
	plain("drift", func(p *solver.Point) *float64 { return &p.Drift }),
	{"sampled", func(p *solver.Point) *float64 {
		if p.Sampled {
			return new(1.0)
		}
		return new(0.0)
	}, func(p *solver.Point, v float64) { p.Sampled = v != 0 }},
	{"gap_bound", func(p *solver.Point) *float64 { return p.GapBound }, func(p *solver.Point, v float64) { p.GapBound = &v }},
	plain("bytes", func(p *solver.Point) *int64 { return &p.Bytes }),
	{"modelled_seconds", func(p *solver.Point) *float64 { return p.ModelledSeconds },
		func(p *solver.Point, v float64) { p.ModelledSeconds = &v }},
}

// TraceColumns names the columns of trace.csv.
func TraceColumns() (names []string) {
	for _, c := range columns {
		names = append(names, c.name)
	}
	return names
}

// TraceCells is a point's row of trace.csv.
func TraceCells(point solver.Point) []string {
	cells := make([]string, len(columns))
	for i, c := range columns {
		cells[i] = formatCell(c.get(&point))
	}
	return cells
}

// ParsePoint reads a row of a trace whose columns may be any, in any order.
func ParsePoint(header, row []string) (point solver.Point, err error) {
	for _, c := range columns {
		at := slices.Index(header, c.name)
		if at < 0 || row[at] == "" {
			continue
		}
		value, err := strconv.ParseFloat(row[at], 64)
		if err != nil {
			return point, fmt.Errorf("%s is %q, not a number", c.name, row[at])
		}
		c.set(&point, value)
	}
	return point, nil
}

func writeTrace(w io.Writer, trace []solver.Point) error {
	table := csv.NewWriter(w)
	_ = table.Write(TraceColumns()) // Error reports it below
	for _, point := range trace {
		_ = table.Write(TraceCells(point))
	}
	table.Flush()
	return table.Error()
}

func formatCell(value *float64) string {
	switch {
	case value == nil:
		return ""
	case *value == float64(int64(*value)):
		return strconv.FormatInt(int64(*value), 10)
	default:
		return strconv.FormatFloat(*value, 'g', -1, 64)
	}
}

// ReadTrace reads a run directory's trace. Columns are found by name.
func ReadTrace(dir string) ([]solver.Point, error) {
	path := filepath.Join(dir, TraceFile)
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		return nil, fault.Input("%s: %w", path, err)
	}
	if len(rows) == 0 {
		return nil, fault.Input("%s: the file is empty", path)
	}
	trace := make([]solver.Point, len(rows)-1)
	for i, row := range rows[1:] {
		if trace[i], err = ParsePoint(rows[0], row); err != nil {
			return nil, fault.Input("%s:%d: %w", path, i+2, err)
		}
	}
	return trace, nil
}
