package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"localsgd/fit"
	"localsgd/internal/run"
	"localsgd/internal/run/settings"
)

// trainOptions are train's flags: the settings of a Config, and those of the process.
type trainOptions struct {
	flags  *pflag.FlagSet
	config fit.Config
	launch
	json, quiet, feed bool
}

func (o *trainOptions) addFlags(command *cobra.Command) {
	o.flags = command.Flags()
	o.flags.SortFlags = false
	for _, s := range settings.All {
		o.addSetting(command, s)
	}
	o.flags.BoolVar(&o.json, "json", false, "print summary.json on standard output")
	o.flags.BoolVar(&o.quiet, "quiet", false, "print only errors, warnings, and the notes that data was left out or merged")
	o.flags.BoolVar(&o.feed, "progress-feed", false, "write the progress for the Python package to draw")
	o.flags.Lookup("progress-feed").Hidden = true
	o.launch.addFlags(command)
}

// addSetting leaves the field at zero unless the flag is given.
func (o *trainOptions) addSetting(command *cobra.Command, s settings.Setting) {
	defer func() { command.Flags().Lookup(s.Name).Hidden = s.Is(settings.Hidden) }()
	if s.Parse != nil {
		value := &checked{Syntax: s.Syntax, text: s.Default, store: func(text string) { s.Store(&o.config, text) }}
		value.addTo(command, s.Name, s.Help)
		return
	}
	switch field := s.Field(&o.config).(type) {
	case *bool:
		o.flags.BoolVar(field, s.Name, false, s.Help)
	case *string:
		o.flags.StringVar(field, s.Name, "", s.Help)
	case *[]string:
		o.flags.StringArrayVar(field, s.Name, nil, s.Help)
	default:
		panic("cli: --" + s.Name + " needs a Syntax")
	}
}

// check finds the mistakes that need neither the data nor MPI.
func (o *trainOptions) check(source run.Source) (*run.Job, error) {
	job, err := run.New(source, o.config)
	if err == nil && o.timeout < 0 {
		return nil, settings.ErrNegativeTime
	}
	return job, err
}
