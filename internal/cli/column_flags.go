package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"localsgd/internal/data/schema"
	"localsgd/internal/run"
	"localsgd/internal/run/settings"
)

// The settings of train that say how to read data: those that new data for a model may
// need, and those that make features, which a model keeps.
var (
	newDataFlags = []string{"label", "weight", "ignore", "missing", "dates", "first-index"}
	featureFlags = []string{"categorical", "numeric", "text", "log", "cross", "hash", "min-count", "mark-missing", "no-mark-missing", "case"}
)

// addColumnFlags adds newDataFlags and any more, and fills in the choice before the command runs.
func addColumnFlags(command *cobra.Command, choice *schema.Choice, more ...string) {
	o := &trainOptions{flags: command.Flags()}
	for _, s := range settings.All {
		if slices.Contains(newDataFlags, s.Name) || slices.Contains(more, s.Name) {
			o.addSetting(command, s)
		}
	}
	command.PreRun = func(*cobra.Command, []string) { *choice = run.ColumnChoice(&o.config) }
}
