// Package partition says where each row goes: to the held-out rows or to a worker, and to which
// fold. All of that follows from the files and the seed, and not from the ranks or the threads.
package partition

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

// Kind says which rows go to which worker.
type Kind string

// The partitions whose shards differ by at most a row.
const (
	// Random deals each P consecutive rows to the P workers, from a random one
	// onwards. Shards are even, and alike however the file is sorted.
	Random     Kind = "random"
	RoundRobin Kind = "round-robin"
	Contiguous Kind = "contiguous"
)

// Shared lets every worker sample all rows. It deals nothing, so a run loads such rows under another kind.
const Shared Kind = "shared"

// Two partitions make shards that differ in size and content, and take an argument.
const (
	dirichletPrefix = "dirichlet:"
	columnPrefix    = "column:"
)

// Parse checks a partition, and gives it in one spelling.
func Parse(text string) (string, error) {
	kind, argument, hasArgument := strings.Cut(strings.TrimSpace(text), ":")
	kind, argument = strings.ReplaceAll(strings.ToLower(kind), "_", "-"), strings.TrimSpace(argument)
	switch {
	case !hasArgument && slices.Contains([]Kind{Random, RoundRobin, Contiguous, Shared}, Kind(kind)):
		return kind, nil
	case kind+":" == columnPrefix && argument != "":
		return columnPrefix + argument, nil
	case kind+":" == dirichletPrefix:
		alpha, err := strconv.ParseFloat(argument, 64)
		if err != nil || !(alpha >= 1e-9 && alpha <= 1e9) {
			return "", errors.New("use dirichlet:ALPHA with ALPHA from 1e-9 to 1e9, as in dirichlet:0.1")
		}
		return dirichletPrefix + strconv.FormatFloat(alpha, 'g', -1, 64), nil
	}
	return "", errors.New("use one of random, round-robin, contiguous, shared, dirichlet:ALPHA, column:NAME")
}

// Uneven reports whether the shards may differ in size by more than a row.
func (p Kind) Uneven() bool { return p.alpha() > 0 || p.Column() != "" }

func (p Kind) argument(prefix string) string {
	if argument, ok := strings.CutPrefix(string(p), prefix); ok {
		return argument
	}
	return ""
}

// Column names the column of clients, if there is one.
func (p Kind) Column() string { return p.argument(columnPrefix) }

func (p Kind) alpha() float64 {
	alpha, _ := strconv.ParseFloat(p.argument(dirichletPrefix), 64)
	return alpha
}
