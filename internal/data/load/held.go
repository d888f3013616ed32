package load

import (
	"localsgd/collective"
	"localsgd/internal/data/schema"
	"localsgd/internal/data/source"
	"localsgd/internal/data/source/coded"
	"localsgd/internal/data/source/raw"
)

// heldTable is a table whose files have been decoded into memory, for the passes that settle and stage it.
type heldTable struct {
	*coded.Table
	// limit is the memory that it may take.
	limit float64
	// last says that the next pass is the last, and may free the table as it goes.
	last bool
	// lookups are those of the current pass.
	lookups schema.Lookups
}

// heldShare of the memory for staged rows may hold the table that they are made from. Only tests change it.
var heldShare = 1.0 / 3

// hold reads a table into memory, if all ranks have the room. Otherwise each pass reads the files. All ranks call it together.
func (l *reader) hold(in *input, outlook *schema.Outlook, limit float64) {
	if !in.ByColumns() {
		return
	}
	pieces := in.Read(l.comm.Rank(), l.comm.Size())
	defer pieces.Close()
	uses := func(file int) []raw.Use { return in.Uses(outlook, file) }
	*in.held = heldTable{Table: coded.Read(pieces, uses, l.threads, limit), limit: limit}
	lacking := []float64{0}
	if in.held.Table == nil {
		lacking[0] = 1
	}
	if l.comm.Allreduce(lacking, collective.Max); lacking[0] > 0 {
		in.held.release()
	}
}

func (h *heldTable) release() {
	h.Release()
	*h = heldTable{}
}

// readRows starts a pass that makes rows of this rank's share of the input.
func (l *reader) readRows(in *input) source.Reader {
	if in.held.Table == nil {
		return in.Read(l.comm.Rank(), l.comm.Size())
	}
	in.held.lookups = in.LookUp(in.held.Batches(), l.forEach)
	return in.held.Reader(in.held.last)
}
