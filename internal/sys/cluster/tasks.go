package cluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// SameInAllTasks reports whether the launcher itself started this program, with these
// arguments, in every task, as mpirun -n 4 localsgd ... does. It is false in a task farm,
// where a script or a list of commands gives each task its own, and whenever the launcher
// does not tell. It does not start MPI.
func SameInAllTasks(args []string) bool {
	program := filepath.Base(os.Args[0])
	switch {
	case os.Getenv("OMPI_COMM_WORLD_SIZE") != "":
		return os.Getenv("OMPI_NUM_APP_CTX") == "1" && filepath.Base(os.Getenv("OMPI_COMMAND")) == program &&
			strings.HasSuffix(os.Getenv("OMPI_ARGV"), strings.Join(args, " "))
	case os.Getenv("MPI_LOCALNRANKS") != "":
		// Hydra, the launcher of MPICH and Intel MPI, is a rank's grandparent on its own host only.
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", ancestors()[1]))
		words := strings.Split(strings.TrimSuffix(string(text), "\x00"), "\x00")
		at := len(words) - len(args) - 1
		return os.Getenv("MPI_LOCALNRANKS") == os.Getenv("PMI_SIZE") && at > 0 && strings.HasPrefix(filepath.Base(words[0]), "mpi") &&
			filepath.Base(words[at]) == program && slices.Equal(words[at+1:], args) && !slices.Contains(words[:at], ":")
	case os.Getenv("SLURM_STEP_ID") != "":
		return startedBy("slurmstepd") && stepName() == program
	}
	return false
}

// startedBy spares SLURM's controller the question from most farms.
func startedBy(daemon string) bool {
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", os.Getppid()))
	return strings.HasPrefix(string(name), daemon)
}

// stepName is the program that srun was given, unless the user has named the step.
func stepName() string {
	limited, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	step := os.Getenv("SLURM_JOB_ID") + "." + os.Getenv("SLURM_STEP_ID")
	text, _ := exec.CommandContext(limited, "scontrol", "--local", "--oneliner", "show", "step", step).Output() // no answer is no name
	_, rest, _ := strings.Cut(string(text), " Name=")
	name, _, _ := strings.Cut(rest, " ")
	return name
}
