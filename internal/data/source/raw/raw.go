// Package raw holds what every format hands to package schema: a [Header] for each
// file, and a [Record] for each row. It is pure Go.
package raw

// Record is one row as a file gives it. A reader reuses it and its slices.
type Record struct {
	// File is the place of the record's [Header] among the input's.
	File int
	// Piece is the offset of its piece of the file.
	Piece int64
	// Line is where the record starts in its piece of the input, from 1.
	Line int64
	// A file with [Columns] fills in Cells, and any other fills in Row.
	Row   Row
	Cells Cells
	// Empty says that all the cells are; see [Hints.EmptyRows].
	Empty bool
	// HasNaN says that NaN stands for missing values or a missing label in Row.
	HasNaN bool
	// Stored, if set, has the values that Row then lacks.
	Stored *Stored
}

// Stored is a row of a matrix as its file holds it, in Singles, Doubles or, if dense, Bytes. No value is
// larger than [LargestStored]. Unless it is dense, its indices rise from 0 and no value is zero.
type Stored struct {
	Dense bool
	// Ones, if set, saves finding out that every value is 1.
	Ones    bool
	Index   []uint32
	Singles []float32
	Doubles []float64
	Bytes   []uint8
}

// LargestStored is below any limit on a value.
const LargestStored = 1e29

// Header says what a file's records hold. With neither Columns nor a Matrix they are
// sparse rows of any width, whose indices may count from 0 or 1.
type Header struct {
	// Name is what messages call the file.
	Name    string
	Columns *Columns
	Matrix  *Matrix
	// Notes tell the user what was guessed about the file.
	Notes []string
	// Numbered says that a LIBSVM file states its FirstIndex in a comment.
	Numbered   bool
	FirstIndex int
}

// Matrix describes rows of numbers whose width is known beforehand.
type Matrix struct {
	Features        int
	Dense, Labelled bool
	// The rest is what conversion kept of the original file. FromLIBSVM says that the
	// indices count as they did there, and LabelWeights that its lines began with label:weight.
	FromLIBSVM, LabelWeights bool
	// Table is the JSON of the columns that the features were made from, or nil.
	Table []byte
	// Means have stood in for NaN.
	Means []float64
	// IDs is the JSON of the LIBSVM ids that the features stand for, or nil.
	IDs []byte
}

// Hints help to read a file that does not say how it is written.
type Hints struct {
	// Table says that a table is expected.
	Table bool
	// Names are what a header may hold, and Categories what the rows below it may hold.
	Names      []string
	Categories [][]string
	// Complete says that Names has every column. If not, the first file gives them for the rest.
	Complete bool
	// OneFeature says that a table may have a single column, so that spaces do not show more.
	OneFeature bool
	// EmptyRows asks for the rows whose cells are all empty, which are otherwise skipped.
	EmptyRows bool
	// FirstRules reads tables as the first release did, for the runs that it began: rows that
	// start with "# " are comments, directories are no columns, and fewer headers are found.
	FirstRules bool
	// NoMetadata reads Parquet as releases up to 0.2.0 did, for their runs and models: durations and
	// periods as the whole numbers that are stored, and a frame's index as any other column.
	NoMetadata bool
	Dialect
}
