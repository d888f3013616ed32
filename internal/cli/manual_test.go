package cli

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var updateManual = flag.Bool("update-manual", false, "write the reference in docs/commands.md again")

func TestTheManualSaysWhatHelpSays(t *testing.T) {
	const page = "../../docs/commands.md"
	const marker = "<!-- The rest is --help, written by: go test ./internal/cli -run Manual -update-manual -->\n"
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	guide, _, _ := strings.Cut(string(text), marker)
	var want strings.Builder
	want.WriteString(guide + marker + "\n## All commands\n\n| Command | Does |\n|---|---|\n")
	eachCommand(Commands(), func(c *cobra.Command) {
		fmt.Fprintf(&want, "| [`%s`](#%s) | %s |\n", manualTitle(c), strings.ReplaceAll(manualTitle(c), " ", "-"), c.Short)
	})
	eachCommand(Commands(), func(c *cobra.Command) { describeCommand(&want, c) })
	if *updateManual {
		if err := os.WriteFile(page, []byte(want.String()), 0o666); err != nil {
			t.Fatal(err)
		}
	} else if string(text) != want.String() {
		t.Error("docs/commands.md differs from --help; run: go test ./internal/cli -run Manual -update-manual")
	}
}

func eachCommand(parent *cobra.Command, visit func(*cobra.Command)) {
	for _, c := range parent.Commands() {
		if c.IsAvailableCommand() {
			visit(c)
			eachCommand(c, visit)
		}
	}
}

func manualTitle(c *cobra.Command) string { return strings.TrimPrefix(c.CommandPath(), "localsgd ") }

func describeCommand(w *strings.Builder, c *cobra.Command) {
	about := c.Long
	if about == "" {
		about = c.Short + "."
	}
	fmt.Fprintf(w, "\n## %s\n\n```text\n%s\n\n%s\n```\n", manualTitle(c), c.UseLine(), about)
	if c.Example != "" {
		fmt.Fprintf(w, "\n```shell\n%s\n```\n", strings.ReplaceAll("\n"+c.Example, "\n  ", "\n")[1:])
	}
	groups := FlagGroups(c)
	for _, group := range groups {
		fmt.Fprintf(w, "\n### %s\n", group.Title)
		describeFlags(w, group.Flags)
	}
	if groups == nil && c.HasAvailableFlags() {
		describeFlags(w, c.Flags())
	}
}

func describeFlags(w *strings.Builder, flags *pflag.FlagSet) {
	w.WriteString("\n| Flag | Default | Meaning |\n|---|---|---|\n")
	escape := strings.NewReplacer("|", `\|`, "<", "&lt;", "*", `\*`)
	flags.VisitAll(func(f *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(f)
		initial := f.DefValue
		if initial == "[]" || initial == "false" {
			initial = ""
		}
		if !f.Hidden {
			flag := strings.TrimSpace("--" + f.Name + " " + strings.ToUpper(value))
			fmt.Fprintf(w, "| `%s` | %s | %s |\n", strings.ReplaceAll(flag, "|", `\|`), initial, escape.Replace(usage))
		}
	})
}
