package report

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"localsgd/bench/benchfile"
	"localsgd/internal/report/format"
	"localsgd/internal/run/rundir"
	"localsgd/internal/sys/fault"
	"localsgd/jobs/sweepdir"
)

// Of makes the page for the directory of a sweep, a run or a benchmark. In a sweep,
// settings within the fraction tol of the best count as equal to it; 0 suits that to the figure.
func Of(dir string, tol float64) (*Page, error) {
	if info, err := os.Stat(dir); err != nil {
		return nil, fault.Input("%w; name the directory of a run, a sweep or a benchmark", err)
	} else if !info.IsDir() {
		return nil, fault.Input("%s is a file; name the directory that was given as --out, such as %s", dir, filepath.Dir(dir))
	}
	has := func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return !errors.Is(err, fs.ErrNotExist)
	}
	switch {
	case has(sweepdir.ManifestFile):
		return ofSweep(dir, tol)
	case has(rundir.SummaryFile):
		return ofRun(dir)
	case has(benchfile.File):
		results, err := benchfile.Read(dir)
		if err != nil {
			return nil, err
		}
		return OfBenchmark(results), nil
	case has(rundir.CheckpointFile):
		return nil, fault.Input("%s holds a run that has not ended; wait for it, or finish it with train --resume", dir)
	}
	return nil, fault.Input("%s holds no %s, %s or %s; name the directory that was given to train, sweep or bench as --out",
		dir, rundir.SummaryFile, sweepdir.ManifestFile, benchfile.File)
}

// nameOf is a directory's own name, even if it was given as ".".
func nameOf(dir string) string {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	return filepath.Base(dir)
}

// commandLine quotes words so that a shell would read them back as they are.
func commandLine(words []string) string {
	plain, quoted := regexp.MustCompile(`^[\w@%+=:,./-]+$`), []string{"localsgd"}
	for _, word := range words {
		if !plain.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		quoted = append(quoted, word)
	}
	return strings.Join(quoted, " ")
}

// provenance is a table of what made some results.
func provenance(p rundir.Provenance) *Table {
	const mostHosts = 8
	hosts := strings.Join(p.Hosts[:min(len(p.Hosts), mostHosts)], ", ")
	if len(p.Hosts) > mostHosts {
		hosts += " and " + format.Count(len(p.Hosts)-mostHosts) + " more"
	}
	table := &Table{Folded: true, Title: "Software and hosts"}
	for _, row := range [][]string{{"localsgd", p.Version}, {"MPI", p.MPI}, {"BLAS", p.BLAS},
		{"hosts", hosts}, {"SLURM job", p.JobID}, {"finished", p.Finished}} {
		if row[1] != "" {
			table.Add(row...)
		}
	}
	return table
}
