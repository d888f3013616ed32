package cli

import (
	"runtime"

	"localsgd/kernels/blas"

	"github.com/spf13/cobra"

	"localsgd/collective"
	"localsgd/internal/run/rundir"
	"localsgd/kernels"
)

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version and the linked libraries",
		Args:  cobra.NoArgs,
		RunE: a.onFirstRank(func(*cobra.Command, []string) error {
			line(a.stdout, "localsgd", "%s", rundir.Version())
			line(a.stdout, "go", "%s %s/%s", runtime.Version(), runtime.GOOS, runtime.GOARCH)
			line(a.stdout, "mpi", "%s", collective.Library())
			line(a.stdout, "blas", "%s", blas.Library())
			line(a.stdout, "kernel", "%s", kernels.Fastest())
			return nil
		}),
	}
}
