package jobs

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"localsgd/internal/sys/fault"
)

// maxRunsInScript keeps a script well under SLURM's default limit of 4 MiB.
const maxRunsInScript = 5000

// jobsForEachP is the number of jobs beyond which runs are packed without being asked.
const jobsForEachP = 50

// array is a job array. Its tasks share a size, and each does its runs one after another.
type array struct {
	workers int
	// part counts the arrays of this size, from 1.
	part  int
	tasks [][]*entry
	// optima are dealt to the tasks in turn, and follow their runs.
	optima []*entry
}

// Submit queues the missing runs with sbatch, and a last job that collects the
// results and writes the report. It queues nothing unless SLURM accepts every size of job.
// It reports whether any run is now in the queue, from this call or an earlier one.
func (s Sweep) Submit() (waiting bool, err error) {
	n, err := s.open()
	if err != nil {
		return false, err
	}
	defer n.close()
	if len(n.missing) == 0 {
		fmt.Fprintln(n.Stdout, "nothing to queue: every run has a result or a job")
		if len(n.missingOptima) > 0 {
			n.note("an optimum is missing, so the report measures from the best run; the same command without --slurm finds it")
		}
		err = n.commit()
	} else {
		err = n.submitMissing()
	}
	return slices.ContainsFunc(n.missing, func(e *entry) bool { return e.Job != "" }) || n.manifest.waits(n.queue), err
}

func (n *session) submitMissing() error {
	if strings.ContainsAny(n.root, `%\`) {
		return fault.Input(`SLURM would read the %% or \ in %s as a pattern for its log files; choose another --out`, quote(n.root))
	}
	limit, reachable, err := n.askSite()
	if err != nil {
		return err
	}
	arrays := split(n.missing, n.spec.slurm.pack, limit)
	arrays[len(arrays)-1].optima = n.missingOptima // whose jobs have the most ranks, and so the most memory
	if err := n.commit(); err != nil {
		return err
	}
	scripts, err := n.writeScripts(arrays)
	if err != nil {
		return err
	}
	for i, script := range scripts {
		if !reachable || i < len(arrays) && arrays[i].part > 1 {
			continue
		}
		if _, err := sbatch(n.root, script, "--test-only"); err != nil {
			return fault.Input("nothing was queued, because SLURM refuses %s; check [slurm] in %s, "+
				"where ntasks caps the ranks of a job:\n%w",
				filepath.Join(n.Dir, script.path), n.Spec, err)
		}
	}
	if !n.DryRun {
		return n.queueAll(arrays, scripts)
	}
	for i, a := range arrays {
		fmt.Fprintf(n.Stdout, "%s: %s\n", filepath.Join(n.Dir, scripts[i].path), n.describe(a))
	}
	fmt.Fprintf(n.Stdout, "%s: results and report\n", filepath.Join(n.Dir, scripts[len(arrays)].path))
	n.note("nothing was queued; repeat the command without --dry-run")
	return nil
}

// askSite finds the array limit. A dry run does without SLURM if it must.
func (n *session) askSite() (limit int, reachable bool, err error) {
	config, err := ask("", "scontrol", "show", "config")
	switch {
	case err != nil && n.DryRun:
		n.note("SLURM does not answer here, so the options in [slurm] are not checked")
	case errors.Is(err, exec.ErrNotFound):
		return 0, false, fault.Input("SLURM's commands are not on the path; submit from a login node, " +
			"or leave out --slurm to run the sweep here")
	case err != nil:
		return 0, false, fmt.Errorf("SLURM does not answer:\n%w", err)
	}
	limit = arrayLimit(config)
	if limit == 0 {
		return 0, false, errors.New("this cluster allows no job arrays; run the sweep in one allocation, as sweep.sbatch does")
	}
	return min(limit, cmp.Or(n.spec.slurm.arrayLimit, limit)), err == nil, nil
}

// split deals runs to arrays of at most limit tasks, with pack runs in a task.
func split(runs []*entry, pack, limit int) []array {
	byWorkers := map[int][]*entry{}
	for _, e := range runs {
		byWorkers[e.Workers] = append(byWorkers[e.Workers], e)
	}
	var arrays []array
	for _, workers := range slices.Sorted(maps.Keys(byWorkers)) {
		group := byWorkers[workers]
		size := cmp.Or(pack, (len(group)+jobsForEachP-1)/jobsForEachP)
		part := 0
		for tasks := range slices.Chunk(slices.Collect(slices.Chunk(group, size)), min(limit, maxRunsInScript/size)) {
			part++
			arrays = append(arrays, array{workers: workers, part: part, tasks: tasks})
		}
	}
	return arrays
}

func (s *slurmSpec) ranksFor(workers int) int { return min(workers, cmp.Or(s.ranks, workers)) }

func (n *session) describe(a array) string {
	ranks := n.spec.slurm.ranksFor(a.workers)
	line := fmt.Sprintf("P = %d, %s in %s of %s",
		a.workers, count(len(slices.Concat(a.tasks...)), "run"), count(len(a.tasks), "job"), count(ranks, "rank"))
	if ranks < a.workers {
		line += " (emulated)"
	}
	return line
}

// queueAll records each array as soon as it is queued, so that a refusal half way, as
// at a site's limit on jobs, loses nothing.
func (n *session) queueAll(arrays []array, scripts []script) error {
	m := n.manifest
	m.User = strconv.Itoa(os.Getuid())
	if !m.waits(n.queue) && !n.queue.holds(m.Collector) {
		m.Cluster = "" // nothing ties the sweep to it any longer
	}
	// The earlier collector waits for the earlier arrays, and must not write at the same time as ours.
	var queued []string
	if n.queue.holds(m.Collector) {
		queued = append(queued, m.Collector)
	}
	for i, a := range arrays {
		// The parts of one size take turns, so that the throttle holds for them together.
		var after []string
		if a.part > 1 {
			after = queued[len(queued)-1:]
		}
		job, err := m.submit(n.root, scripts[i], after...)
		if err != nil {
			return fmt.Errorf("queued %d of %d arrays; the same command queues the rest, and a larger pack needs fewer jobs:\n%w",
				i, len(arrays), err)
		}
		for task, runs := range a.tasks {
			for _, e := range runs {
				e.Job = fmt.Sprintf("%s_%d", job, task)
			}
		}
		for i, o := range a.optima {
			o.Job = fmt.Sprintf("%s_%d", job, i%len(a.tasks))
		}
		if err := m.save(n.Dir); err != nil {
			return fmt.Errorf("job %s was queued but not recorded; cancel it with scancel: %w", job, err)
		}
		queued = append(queued, job)
		fmt.Fprintf(n.Stdout, "job %s: %s\n", job, n.describe(a))
	}
	var err error
	m.Collector, err = m.submit(n.root, scripts[len(arrays)], queued...)
	if err != nil {
		return fmt.Errorf("the runs are queued, but not the job that collects them; afterwards run 'localsgd status --collect %s':\n%w",
			quote(n.Dir), err)
	}
	fmt.Fprintf(n.Stdout, "job %s: results and report\n", m.Collector)
	n.note("follow the sweep with: localsgd status %s", quote(n.Dir))
	return m.save(n.Dir)
}
