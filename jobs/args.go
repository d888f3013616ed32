package jobs

import (
	"slices"
	"strconv"
	"strings"

	"localsgd/fit/config"
	"localsgd/internal/run"
	"localsgd/internal/run/settings"
	"localsgd/internal/sys/fault"
)

// sweepFlags are the flags of train that a sweep sets itself.
var sweepFlags = []string{"out", "force", "resume", "mpi"}

// everyRun ends the shared arguments of each run and optimum. A sweep studies one objective, so no default may be chosen from the data.
var everyRun = []string{"--fixed-objective", "--resume"}

// harmlessFlags change neither a run's result nor its timings, so they may change mid-sweep.
var harmlessFlags = []string{"checkpoint-every", "timeout", "quiet", "json"}

// argument is a flag of train with its value, or a path, which has no name.
type argument struct {
	name, value string
	// word is all of it in one word, spelt as it was given.
	word string
}

func flagNames() []string {
	names := slices.Concat(sweepFlags, harmlessFlags)
	for _, s := range settings.All {
		names = append(names, s.Name)
	}
	return names
}

func isSwitch(name string) bool {
	if s, known := settings.Find(name); known {
		_, is := s.Field(&config.Config{}).(*bool)
		return is
	}
	return name == "quiet" || name == "json"
}

// splitArgs gives each flag its value.
func splitArgs(words []string) (args []argument, err error) {
	for i := 0; i < len(words); i++ {
		word := words[i]
		if !strings.HasPrefix(word, "-") || word == "-" {
			args = append(args, argument{value: word, word: word})
			continue
		}
		flag, value, joined := strings.Cut(word, "=")
		name := strings.TrimPrefix(flag, "--")
		switch {
		case !slices.Contains(flagNames(), name):
			return nil, fault.Input("unknown flag: %s%s", quote(flag), suggestion(name, flagNames()))
		case joined:
		case isSwitch(name):
			value = "true"
		case i+1 == len(words):
			return nil, fault.Input("train ends with a flag that has no value")
		default:
			i++
			value, word = words[i], word+"="+words[i]
		}
		args = append(args, argument{name, value, word})
	}
	return args, nil
}

// plan checks train's arguments as train would, without opening a file. It also returns the
// flags that are set, each value in one spelling.
func plan(words []string) (job *run.Job, flags map[string]string, err error) {
	args, err := splitArgs(words)
	if err != nil {
		return nil, nil, err
	}
	c, source, flags := config.Config{Out: "run", FixedObjective: true}, run.Source{}, map[string]string{}
	for _, a := range args {
		if a.name == "" {
			source.Files = append(source.Files, a.value)
		} else if flags[a.name], err = a.storeIn(&c); err != nil {
			return nil, nil, fault.Input("invalid argument %q for \"--%s\" flag: %w", a.value, a.name, err)
		}
	}
	job, err = run.New(source, c)
	return job, flags, err
}

// storeIn returns the value that the flag then has.
func (a argument) storeIn(c *config.Config) (text string, err error) {
	s, ofRun := settings.Find(a.name)
	if a.name == "timeout" {
		s, _ = settings.Find("checkpoint-every") // for its syntax
	}
	switch text = a.value; {
	case s.Parse != nil:
		text, err = s.Parse(text)
	case isSwitch(a.name):
		var on bool
		on, err = strconv.ParseBool(text)
		text = strconv.FormatBool(on)
	}
	if err != nil || !ofRun {
		return text, err
	}
	if list, repeats := s.Field(c).(*[]string); repeats {
		*list = append(*list, text)
		return strings.Join(*list, ","), nil
	}
	s.Store(c, text)
	return text, nil
}

func mentions(words []string, flag string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word+"=", "--"+flag+"=") })
}
