package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"localsgd/collective"
	"localsgd/kernels"
)

const release = "0.1.0"

// version adds the commit, where the build knows it.
func version() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range build.Settings {
			if setting.Key == "vcs.revision" {
				return release + "+" + setting.Value[:min(12, len(setting.Value))]
			}
		}
	}
	return release
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version and the linked libraries",
		Args:  cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			line(a.stdout, "localsgd", "%s", version())
			line(a.stdout, "go", "%s %s/%s", runtime.Version(), runtime.GOOS, runtime.GOARCH)
			line(a.stdout, "mpi", "%s", collective.Library())
			line(a.stdout, "blas", "%s", kernels.BLASLibrary())
			line(a.stdout, "kernel", "%s", kernels.Fastest())
		},
	}
}
