package cli

import (
	"cmp"
	"fmt"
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
	if all := command.Flags().Lookup(helpAll); all == nil || all.Changed {
		return strings.Join(sections, "\n")
	}
	text := sections[0] + "\n"
	for _, group := range groups[1:] {
		text += group.Title + ":\n" + flagNames(group.Flags)
	}
	path := command.CommandPath()
	return text + fmt.Sprintf("\n'%s --%s' explains every flag, as do 'man %s' and docs/commands.md.", path, helpAll,
		strings.ReplaceAll(path, " ", "-"))
}

// helpAll is the flag of a command whose help explains only its first group of flags, and names the others.
const helpAll = "help-all"

func flagNames(flags *pflag.FlagSet) (text string) {
	const indent = "     "
	line := indent
	flags.VisitAll(func(flag *pflag.Flag) {
		name := " --" + flag.Name
		if len(line)+len(name) > helpWidth {
			text, line = text+line+"\n", indent
		}
		line += name
	})
	return text + line + "\n"
}

func init() {
	cobra.AddTemplateFunc("flagHelp", flagHelp)
	cobra.EnableCommandSorting = false // the commands come in the order of their use
}

// useFlagHelp puts flagHelp in place of cobra's list, for the root and all below it.
func useFlagHelp(root *cobra.Command) {
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), "Flags:\n{{.LocalFlags.FlagUsages ", "{{flagHelp . ", 1))
}
