package cli

import (
	"syscall"

	"github.com/spf13/cobra"

	"localsgd/internal/scoring/serve"
)

// serveCommand is for the Python package, which may itself be any task of a launcher.
func (a *app) serveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "serve", Short: "Score rows for the Python package", Hidden: true, Args: cobra.NoArgs,
		RunE: onAllRanks(func(*cobra.Command, []string) error { return serve.Run(syscall.Stdin, a.results) }),
	}
}
