package jobs

import (
	"embed"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/store"
)

//go:embed templates
var templateFiles embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{"quote": quote, "words": quoteAll}).ParseFS(templateFiles,
	"templates/*"))

// script is a job script that has been written.
type script struct {
	// path is relative to the sweep's directory.
	path    string
	options []option
}

// writeScripts replaces the sweep's scripts with one for each array and then the
// collector's. Queued jobs are not affected, since SLURM keeps copies.
func (n *session) writeScripts(arrays []array) ([]script, error) {
	if err := os.MkdirAll(filepath.Join(n.Dir, logsDir), 0o777); err != nil {
		return nil, err
	}
	old, _ := os.ReadDir(filepath.Join(n.Dir, scriptsDir)) // a new sweep has none
	for _, file := range old {
		if arrayScriptName.MatchString(file.Name()) {
			if err := os.Remove(filepath.Join(n.Dir, scriptsDir, file.Name())); err != nil {
				return nil, err
			}
		}
	}
	var scripts []script
	for _, a := range arrays {
		s, err := n.writeArray(a)
		if err != nil {
			return nil, err
		}
		scripts = append(scripts, s)
	}
	s, err := n.writeCollector()
	return append(scripts, s), err
}

var arrayScriptName = regexp.MustCompile(`^p\d+-\d+\.sbatch$`)

func (n *session) writeArray(a array) (script, error) {
	slurm := &n.spec.slurm
	options := []option{
		{"ntasks", strconv.Itoa(slurm.ranksFor(a.workers))},
		{"array", fmt.Sprintf("0-%d%%%d", len(a.tasks)-1, slurm.throttle)},
		{"output", logsDir + "/%A_%a.log"},
		{"open-mode", "append"},
		{"signal", fmt.Sprintf("B:USR1@%d", slurm.warning)},
	}
	if slurm.requeues > 0 {
		options = append(options, option{name: "requeue"})
	} else {
		options = append(options, option{name: "no-requeue"})
	}
	tasks := make([][][]string, len(a.tasks))
	for i, runs := range a.tasks {
		for _, e := range runs {
			tasks[i] = append(tasks[i], append([]string{e.Dir}, n.ownArgs(e)...))
		}
	}
	optima := make([][][]string, len(a.tasks))
	for i, o := range a.optima {
		optima[i%len(optima)] = append(optima[i%len(optima)], append([]string{o.Dir}, n.optimumArgs(o)...))
	}
	return n.writeScript(fmt.Sprintf("p%d-%d", a.workers, a.part), "array.tmpl", slices.Concat(slurm.options, options), map[string]any{
		"About": n.describe(a), "Tasks": tasks, "Optima": optima, "HasOptima": len(a.optima) > 0,
		"Srun": cluster.Srun(slurm.mpi), "Train": n.sharedArgs(),
		"Requeues": slurm.requeues * len(a.tasks[0]), "OutOfTime": outOfTime, "Heading": attemptHeading,
	})
}

// sizeOptions begin the names of the options that the collector, one process, does without.
var sizeOptions = []string{"node", "ntasks", "cpus-per", "mincpus", "exclusive", "gres", "gpu", "mem-per-gpu", "distribution", "switches"}

func (n *session) writeCollector() (script, error) {
	options := slices.DeleteFunc(slices.Clone(n.spec.slurm.options), func(o option) bool {
		return slices.ContainsFunc(sizeOptions, func(prefix string) bool { return strings.HasPrefix(o.name, prefix) })
	})
	options = append(options, option{"ntasks", "1"}, option{"output", logsDir + "/%j.log"})
	return n.writeScript("collect", "collect.tmpl", options, map[string]any{"Program": n.Program, "Tuned": n.manifest.Tune != nil})
}

func (n *session) writeScript(name, layout string, options []option, data map[string]any) (script, error) {
	if !slices.ContainsFunc(options, func(o option) bool { return o.name == "job-name" }) {
		options = slices.Insert(options, 0, option{"job-name", "localsgd-" + name})
	}
	data["Options"], data["Base"], data["Root"], data["Setup"] = options, n.manifest.Base, n.root, n.spec.slurm.setup
	s := script{filepath.Join(scriptsDir, name+".sbatch"), options}
	return s, store.WriteFile(filepath.Join(n.Dir, s.path), func(w io.Writer) error { return templates.ExecuteTemplate(w, layout, data) })
}
