package load

import (
	"localsgd/collective"
	"localsgd/internal/data/schema"
)

// A Sink takes the rows of one piece of the input, on one thread. A row is valid only during the call.
type Sink interface {
	Add(row *schema.Row, target float64)
}

// Scan reads the options' Paths as held-out rows are read for a model of the Known schema, and
// keeps none. It returns the sinks that have taken this rank's rows, in order. All ranks call
// it together, and get the same error.
func Scan[S Sink](comm collective.Comm, options Options, newSink func(thread int) S) (sinks []S, notes []string, err error) {
	l := newLoader(comm, options)
	l.Response = l.Known.Response
	in, err := l.open(l.Paths, schema.Request{Known: l.Known, Choice: l.Columns, Labelled: true})
	if err != nil {
		return nil, nil, err
	}
	defer in.Close()
	staged, err := l.stage(in, stageOptions{known: l.Known, fixedWidth: true, newSink: func(thread int) Sink { return newSink(thread) }})
	if err != nil {
		return nil, nil, err
	}
	l.noteCounts(in, &staged.rowCounts)
	for _, p := range staged.Pieces {
		sinks = append(sinks, staged.sinks[p].(S))
	}
	return sinks, l.notes, nil
}
