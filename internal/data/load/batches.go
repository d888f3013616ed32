package load

import (
	"math"
	"slices"

	"localsgd/internal/data/schema"
	"localsgd/internal/data/source"
	"localsgd/internal/data/source/raw"
	"localsgd/kernels/rows"
)

// batchStager is what a stager needs for a table that comes by columns.
type batchStager struct {
	schema.BatchDecoder
	record raw.Record
	// If the features are all numbers, these are their columns, and tile has a few rows of them.
	numbers   [][]float64
	tile, row raw.Stored
}

// takeBatches has a table's rows come by columns, where that is quicker.
func (s *stager) takeBatches() {
	if s.in.held.Table != nil || s.in.TakesNumbers() {
		s.batches.Decoder, s.batches.Lookups, s.scratch.Batches = s.in.Decoder, s.in.held.lookups, s.takeBatch
	}
}

func (s *stager) takeBatch(batch *raw.Batch) (err error) {
	const tileCells, fewestRows = 2 << 10, 8
	b, r := &s.batches, &s.batches.record
	b.Start(batch)
	b.numbers = b.Numbers(b.numbers[:0])
	// Rows of whole numbers are left to [packed.Header.Narrow]. A row of a tile is stored without an offset.
	dense := s.sink == nil && s.how.transform == nil && s.in.Stated().Table.Offset() == nil &&
		slices.ContainsFunc(b.numbers, func(x []float64) bool { return x[0] != math.Trunc(x[0]) })
	tileRows, tiled := max(fewestRows, tileCells/len(batch.Columns)), false
	for i, inTile := 0, tileRows; i < batch.Rows; i, inTile = i+1, inTile+1 {
		if inTile == tileRows {
			inTile, tiled = 0, dense && b.fillTile(i, min(tileRows, batch.Rows-i), s.Precision)
		}
		r.File, r.Line, r.Stored = batch.File, batch.Lines[i], nil
		if tiled && b.DecodeLabel(i, &s.row) {
			r.Stored = b.rowOfTile(inTile)
		}
		if r.Stored != nil || b.Decode(i, &s.row) {
			err = s.keep(r)
		} else if err = batch.Fill(r, i); err == nil {
			err = s.take(r)
		}
		if err != nil {
			return &source.LineError{Line: r.Line, Cause: err}
		}
	}
	return nil
}

func (b *batchStager) fillTile(first, n int, precision rows.Precision) bool {
	if precision == rows.Float32 {
		return transpose(&b.tile.Singles, b.numbers, first, n)
	}
	return transpose(&b.tile.Doubles, b.numbers, first, n)
}

func (b *batchStager) rowOfTile(i int) *raw.Stored {
	width := len(b.numbers)
	if b.row.Dense = true; b.tile.Singles != nil {
		b.row.Singles = b.tile.Singles[i*width:][:width]
	} else {
		b.row.Doubles = b.tile.Doubles[i*width:][:width]
	}
	return &b.row
}

// transpose makes n rows of columns. It fails if any value is NaN, too large to be stored, or so small that it may be rounded to 0.
func transpose[T float32 | float64](tile *[]T, columns [][]float64, first, n int) bool {
	const least = 1e-37
	width := len(columns)
	*tile = slices.Grow((*tile)[:0], n*width)[:n*width]
	// Without their signs, numbers are in the order of their bits. Taking 1 off puts zero last.
	lowest, highest := uint64(math.MaxUint64), uint64(0)
	for k, column := range columns {
		to := (*tile)[k:]
		for i, x := range column[first:][:n] {
			size := math.Float64bits(x) << 1
			to[i*width], lowest, highest = T(x), min(lowest, size-1), max(highest, size)
		}
	}
	return lowest >= math.Float64bits(least)<<1 && highest <= math.Float64bits(raw.LargestStored)<<1
}
