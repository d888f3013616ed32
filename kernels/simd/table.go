package simd

import "localsgd/kernels/rows/spill"

// RowInfo is half a cache line, so a visit fetches it with one miss.
type RowInfo struct {
	// Offset is in bytes, and Items counts the row's values or entries.
	Offset        int
	Label, Weight float64
	Items         uint32
	SquaredNorm   float32
}

// Table is the memory of a kernels.Rows. It is valid for as long as they are alive.
type Table struct {
	Info []RowInfo
	Data []byte
	*Extras
}

// Extras hold what only some data sets have for each row. A slice is nil where there is
// none. Package kernels takes no notice of them.
type Extras struct {
	// Spilled is set if Data is a mapped file. Its readers, those of package kernels too, call [Table.Reach].
	Spilled *spill.Rows
	// Offsets are added to the rows' scores.
	Offsets []float64
	// Folds say which fit of a cross-validation holds each row out.
	Folds []uint16
}

// TableOf opens a *kernels.Rows. Package kernels sets it, so that package matrix
// can read rows in place without their layout becoming a public interface.
var TableOf func(rows any) Table

// Reach announces that a row of a spilled table is about to be read.
func (t Table) Reach(row int) {
	info := &t.Info[row]
	t.Spilled.Reach(t.Spilled.Start+info.Offset, int(info.Items)*t.Spilled.ItemBytes)
}

// These are set by package kernels, as TableOf is.
var (
	// RowsOf makes a *kernels.Rows of a kernels.Layout and a table, which it only reads.
	RowsOf func(layout any, table Table) (rows any)
	// Rewind lets a sparse *kernels.Rows use its room again.
	Rewind func(rows any)
)
