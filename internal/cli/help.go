package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"localsgd/internal/run/settings"
)

// FlagGroup is a heading of a command's help, with its flags.
type FlagGroup struct {
	Title string
	Flags *pflag.FlagSet
}

// grouped is the annotation of a command whose flags go by the groups of the settings.
const grouped = "grouped"

// FlagGroups arranges a command's flags for its help and its manual. It is nil for a command
// that has a plain list.
func FlagGroups(command *cobra.Command) (groups []FlagGroup) {
	if command.Annotations[grouped] == "" {
		return nil
	}
	groupOf := map[string]*settings.Group{}
	for _, group := range settings.Groups {
		for _, s := range group.Settings {
			groupOf[s.Name] = group
		}
	}
	for _, group := range settings.Groups {
		flags := pflag.NewFlagSet(group.Title, pflag.ContinueOnError)
		flags.SortFlags = false
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden && cmp.Or(groupOf[flag.Name], settings.RunGroup) == group {
				flags.AddFlag(flag)
			}
		})
		groups = append(groups, FlagGroup{group.Title, flags})
	}
	return groups
}

// helpWidth is where the flags' help wraps.
const helpWidth = 100

func flagHelp(command *cobra.Command) string {
	groups := FlagGroups(command)
	if groups == nil {
		groups = []FlagGroup{{"Flags", command.LocalFlags()}}
	}
	var sections []string
	for _, group := range groups {
		sections = append(sections, group.Title+":\n"+group.Flags.FlagUsagesWrapped(helpWidth))
	}
	return strings.Join(sections, "\n")
}

func init() {
	cobra.AddTemplateFunc("flagHelp", flagHelp)
	cobra.EnableCommandSorting = false // the commands come in the order of their use
}

// useFlagHelp puts flagHelp in place of cobra's list, for the root and all below it.
func useFlagHelp(root *cobra.Command) {
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), "Flags:\n{{.LocalFlags.FlagUsages ", "{{flagHelp . ", 1))
}
