package parquet

import (
	"errors"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

// decodeThrift fills in a struct from the start of data, and returns how many bytes that took.
func decodeThrift(data []byte, into any) (int, error) {
	r := &guardedReader{BytesReader: new(thrift.CompactProtocol).NewReaderFromBytes(data), size: len(data), open: []int32{1}}
	err := thrift.NewDecoder(r).Decode(into)
	return r.BytesRead(), err
}

// guardedReader refuses lists that are longer than the data could hold, and nesting that is deeper
// than Parquet's. The decoder would allocate for the one and recurse into the other.
type guardedReader struct {
	thrift.BytesReader
	size int
	// open has, for each level, the number of structs that have yet to end.
	open []int32
}

var errShape = errors.New("a list is too long or too deep")

func (r *guardedReader) enter(structs int32) error {
	const deepest = 32
	if r.open = append(r.open, structs); len(r.open) > deepest {
		return errShape
	}
	return nil
}

func (r *guardedReader) ReadField() (thrift.Field, error) {
	field, err := r.BytesReader.ReadField()
	switch last := len(r.open) - 1; {
	case err != nil:
	case field.Type == thrift.STRUCT:
		err = r.enter(1)
	case field.Type == thrift.STOP && last >= 0:
		if r.open[last]--; r.open[last] == 0 {
			r.open = r.open[:last]
		}
	}
	return field, err
}

func (r *guardedReader) ReadList() (thrift.List, error) {
	list, err := r.BytesReader.ReadList()
	switch {
	case err != nil || list.Size == 0:
	case int(list.Size) > min(r.size-r.BytesRead(), 2*maxColumns) || list.Type == thrift.LIST:
		err = errShape
	case list.Type == thrift.STRUCT:
		err = r.enter(list.Size)
	}
	return list, err
}

// Parquet has no sets or maps.
func (r *guardedReader) ReadSet() (thrift.Set, error) { return thrift.Set{}, errShape }
func (r *guardedReader) ReadMap() (thrift.Map, error) { return thrift.Map{}, errShape }

// Discard lets the decoder skip bytes without copying them.
func (r *guardedReader) Discard(n int) (int, error) {
	return r.BytesReader.(interface{ Discard(int) (int, error) }).Discard(n)
}
