package source

import (
	"errors"
	"fmt"
	"slices"

	"localsgd/internal/data/npz"
)

// transposed holds a rank's rows of a matrix in compressed sparse columns, which cannot be read by rows.
type transposed struct {
	first   int64 // row
	starts  []int64
	columns []int32
	values  []float64
}

// transpose reads the whole matrix twice, to count the rows' entries and to place them.
func transpose(file File, first, end int64) (*transposed, error) {
	t := &transposed{first: first, starts: make([]int64, end-first+2)}
	err := eachEntry(file, first, end, func(row int64, _ int32, _ float64) { t.starts[row-first+2]++ })
	if err != nil {
		return nil, err
	}
	for i := 1; i < len(t.starts); i++ {
		t.starts[i] += t.starts[i-1]
	}
	n := t.starts[len(t.starts)-1]
	t.columns, t.values = make([]int32, n), make([]float64, n)
	return t, eachEntry(file, first, end, func(row int64, column int32, value float64) {
		if next := &t.starts[row-first+1]; *next < n { // it is, unless the file has changed
			t.columns[*next], t.values[*next] = column, value
			*next++
		}
	})
}

// eachEntry visits the entries in the rows from first to before end, column by column.
func eachEntry(file File, first, end int64, visit func(row int64, column int32, value float64)) error {
	m, err := openMatrix(file)
	if err != nil {
		return err
	}
	defer m.close()
	starts, err := m.starts.ReadAll()
	if err != nil {
		return err
	}
	total := m.values.Len()
	if !slices.IsSorted(starts) || starts[0] != 0 || starts[len(starts)-1] != float64(total) {
		return errors.New("the array indptr does not rise from 0 to the number of values; the file is damaged")
	}
	var data []byte
	var rows, values []float64
	read := func(x *npz.Array, to []float64, from, n int64) []float64 {
		if err == nil {
			data, err = x.Read(data[:0], from, n)
		}
		if err != nil {
			return nil
		}
		return x.Numbers(to, data)
	}
	const entries = 1 << 16
	for from, column := int64(0), int32(0); from < total && err == nil; from += entries {
		rows = read(m.indices, rows, from, min(entries, total-from))
		values = read(m.values, values, from, min(entries, total-from))
		for k, value := range values {
			for float64(from+int64(k)) >= starts[column+1] {
				column++
			}
			if row := int64(rows[k]); row < 0 || row >= m.rows {
				return fmt.Errorf("the index %d is outside the matrix's %d rows", row, m.rows)
			} else if row >= first && row < end {
				visit(row, column, value)
			}
		}
	}
	return err
}

// fetch puts up to most rows into a block, already decoded, and returns their number.
func (t *transposed) fetch(b *block, first, most int64) (rows int64) {
	starts := t.starts[first-t.first:]
	b.starts = append(b.starts[:0], float64(starts[0]))
	for rows < most && (rows == 0 || starts[rows+1]-starts[0] < PieceBytes/entryBytes) {
		rows++
		b.starts = append(b.starts, float64(starts[rows]))
	}
	b.values, b.indices = append(b.values[:0], t.values[starts[0]:starts[rows]]...), b.indices[:0]
	for _, column := range t.columns[starts[0]:starts[rows]] {
		b.indices = append(b.indices, float64(column))
	}
	return rows
}
