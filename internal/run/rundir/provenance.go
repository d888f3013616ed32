package rundir

import (
	"os"
	"runtime/debug"
	"time"

	"localsgd/kernels/blas"

	"localsgd/collective"
)

const release = "0.3.0"

// Version adds the commit, where the build knows it. Another module's commit is not ours.
func Version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Path == "localsgd" {
		for _, setting := range build.Settings {
			if setting.Key == "vcs.revision" {
				return release + "+" + setting.Value[:min(12, len(setting.Value))]
			}
		}
	}
	return release
}

// NewProvenance describes work that this process has just finished.
func NewProvenance(hosts, command []string) Provenance {
	return Provenance{
		Version: Version(), MPI: collective.Library(), BLAS: blas.Library(), Hosts: hosts,
		JobID: os.Getenv("SLURM_JOB_ID"), Command: command, Finished: time.Now().UTC().Format(time.RFC3339),
	}
}
