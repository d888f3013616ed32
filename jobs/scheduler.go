package jobs

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// ask runs one of SLURM's commands in dir, and returns what it printed.
func ask(dir, program string, args ...string) (string, error) {
	command := exec.Command(program, args...)
	var stderr bytes.Buffer
	command.Dir, command.Stderr = dir, &stderr
	command.Env = slices.DeleteFunc(command.Environ(), misleadsSlurm)
	// Only sbatch reads SBATCH_CLUSTERS, and all must ask the same cluster.
	if clusters := os.Getenv("SBATCH_CLUSTERS"); clusters != "" {
		command.Env = append(command.Env, "SLURM_CLUSTERS="+clusters)
	}
	output, err := command.Output()
	if _, ran := errors.AsType[*exec.ExitError](err); ran && stderr.Len() > 0 {
		err = errors.New(strings.TrimSpace(stderr.String()))
	}
	return string(output), err
}

// clientSettings are the SLURM_ variables that users and sites set, as opposed to
// those that describe a job.
var clientSettings = []string{"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT", "SLURM_MPI_TYPE"}

// misleadsSlurm picks the variables that would hide jobs from squeue or hold sbatch up,
// and, inside a job, those that would pass its shape on to the jobs that we submit.
func misleadsSlurm(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	inherited := os.Getenv("SLURM_JOB_ID") != "" && strings.HasPrefix(name, "SLURM_") && !slices.Contains(clientSettings, name)
	return inherited || strings.HasPrefix(name, "SQUEUE_") || name == "SBATCH_WAIT" || name == "SBATCH_ARRAY_INX"
}

// queue holds the jobs that have not ended, by id.
type queue map[string]struct{ state, reason string }

func (q queue) holds(job string) bool {
	_, ok := q[job]
	return ok
}

// clusterOption sends a command to the cluster that took the sweep's jobs, whatever the environment now says.
func (m *manifest) clusterOption() []string {
	if m.Cluster == "" {
		return nil
	}
	return []string{"--clusters=" + m.Cluster}
}

// readQueue asks SLURM only if some job may still be there.
func readQueue(dir string, m *manifest) (queue, error) {
	if !slices.ContainsFunc(m.Runs, func(e *entry) bool {
		if e.Job == "" {
			return false
		}
		summary, _ := e.Result(dir)
		return summary == nil
	}) {
		return nil, nil
	}
	// Asking by job fails once SLURM has forgotten one, so ask by user.
	listing, err := ask("", "squeue", append(m.clusterOption(), "--noheader", "--all", "--array", "--user="+m.User, "--format=%i|%T|%r")...)
	if errors.Is(err, exec.ErrNotFound) {
		return nil, nil // the directory was copied off the cluster
	}
	if err != nil {
		return nil, fmt.Errorf("cannot tell which runs are still queued; try again when SLURM answers:\n%w", err)
	}
	q := queue{}
	for line := range strings.Lines(listing) {
		if parts := strings.SplitN(strings.TrimSpace(line), "|", 3); len(parts) == 3 {
			q[parts[0]] = struct{ state, reason string }{parts[1], parts[2]}
		}
	}
	return q, nil
}

// defaultArrayLimit is SLURM's own default for MaxArraySize.
const defaultArrayLimit = 1001

var arrayLimits = regexp.MustCompile(`(?im)(?:^MaxArraySize\s*=\s*|\bmax_array_tasks=)(\d+)`)

// arrayLimit finds the most tasks that an array may have in scontrol's listing of the configuration.
func arrayLimit(config string) int {
	var limits []int
	for _, match := range arrayLimits.FindAllStringSubmatch(config, -1) {
		limit, _ := strconv.Atoi(match[1])
		limits = append(limits, limit)
	}
	if len(limits) == 0 {
		return defaultArrayLimit
	}
	return slices.Min(limits)
}

var jobID = regexp.MustCompile(`(?m)^(\d+)(?:;(.*))?$`)

// sbatch repeats a script's options on the command line, because SBATCH_ variables
// in the environment would override the script's.
func sbatch(dir string, s script, extra ...string) (string, error) {
	var args []string
	for _, o := range s.options {
		args = append(args, o.argument())
	}
	return ask(dir, "sbatch", slices.Concat(args, extra, []string{s.path})...)
}

// submit queues a script, to start after some jobs have ended in any way.
// It notes the cluster, so that the later jobs, which wait for this one, go there too.
func (m *manifest) submit(dir string, s script, after ...string) (job string, err error) {
	args := append(m.clusterOption(), "--parsable")
	if len(after) > 0 {
		args = append(args, "--dependency=afterany:"+strings.Join(after, ":"))
	}
	output, err := sbatch(dir, s, args...)
	if err != nil {
		return "", err
	}
	// Sites add notices of their own.
	match := jobID.FindStringSubmatch(output)
	if match == nil {
		return "", fmt.Errorf("sbatch gave no job id: %s", cmp.Or(strings.TrimSpace(output), "it printed nothing"))
	}
	m.Cluster = cmp.Or(match[2], m.Cluster)
	return match[1], nil
}
