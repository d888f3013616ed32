package settings

import (
	"cmp"
	"maps"
	"strconv"

	"localsgd/internal/solver"
)

// This file is all that knows the defaults of earlier releases. A run or sweep that one of them began
// is finished under the defaults that it began with, since its checkpoints hold neither schema nor scaling.

// dataRules names the release whose defaults and whose rules for reading and scaling apply: 1 for 0.1.0,
// and 2 for 0.2.0. A resumed run takes it from what it stored, and an old sweep passes it to its runs.
var dataRules = Setting{Name: "data-rules", Syntax: WholeFrom(1, 2).Or("current"), Default: "current", Traits: Theory | Hidden}

// formerDefaults has each default that has changed since those releases, and for a younger
// flag the value that does what they did, if that is not its default.
var formerDefaults = map[string]string{
	"l2":          "1e-4",
	"huber-delta": "1",
	"covariance":  "model",
}

// firstIdentity is what release 0.1.0 did, and had no flags for.
var firstIdentity = solver.Identity{"--method": SGD, "--data-rules": "1"}

// SweepFlags are what the runs of a sweep of a stored format are given before their own flags.
func SweepFlags(format int) []string {
	return map[int][]string{1: {"--data-rules=1", "--method=sgd"}, 2: {"--data-rules=2"}}[format]
}

func (s Setting) formerDefault() string { return s.spelt(formerDefaults[s.Name]) }

// Complete adds to a stored identity the settings that are younger than it, each with
// the value that runs had before it existed.
func Complete(stored solver.Identity) solver.Identity {
	identity := solver.Identity{}
	for _, s := range All {
		if !s.Is(Incidental) {
			identity["--"+s.Name] = cmp.Or(s.formerDefault(), s.Default)
		}
	}
	maps.Copy(identity, firstIdentity)
	maps.Copy(identity, stored)
	return identity
}

// Resumed resolves the same Config for the run that has a stored, complete identity.
func (v *Values) Resumed(stored solver.Identity) (*Values, error) {
	c := v.asked
	if !v.Given("data-rules") {
		c.DataRules, _ = strconv.Atoi(stored["--data-rules"]) // current is 0
	}
	resumed, err := Resolve(c, v.data)
	// Local SGD need not be named again, as when it was the default.
	if method := stored["--method"]; err == nil && method != Newton && (c.Method == "" || c.Method == "auto") {
		c.Method = method
		if same, err := Resolve(c, v.data); err == nil { // otherwise the identities differ, which says so
			return same, nil
		}
	}
	return resumed, err
}
