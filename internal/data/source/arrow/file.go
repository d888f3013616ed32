// Package arrow reads Arrow IPC files (Feather 2) and streams as batches of columns.
// The library is arrow-go. It trusts the sizes in a file, so those are checked first.
package arrow

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"localsgd/internal/data/source/columnar"
	"localsgd/internal/data/source/raw"
)

// Magic starts and ends a file that is no stream.
const Magic = "ARROW1"

// The limits on a file.
const (
	maxMetadataBytes = 64 << 20
	maxBatchBytes    = 2 << 30
	maxBatchRows     = 1 << 31
)

// File is an open Arrow file.
type File struct {
	columnar.Table

	data    *io.SectionReader
	columns []column
	// messages are a stream's, or the dictionaries and batches that a footer lists.
	messages []message
	footer   bool
	budget   allocator
}

type message struct {
	kind              byte
	start, size, rows int64
}

func damaged(cause string) error {
	return fmt.Errorf("the Arrow file is truncated or damaged (%s); fetch or write it again", cause)
}

// Open reads the schema, and the header of every message.
func Open(data io.ReaderAt, size int64, hints raw.Hints) (_ *File, err error) {
	defer columnar.Recover(&err, damaged)
	f := &File{data: io.NewSectionReader(data, 0, size)}
	const bestLZ4, anyFile = 256, 256 << 20
	f.budget.limit = min(maxBatchBytes, max(anyFile, bestLZ4*size))
	if f.footer = string(f.read(0, int64(len(Magic)))) == Magic; f.footer {
		f.listBlocks()
	} else {
		f.listStream()
	}
	for _, m := range f.messages {
		f.Rows += m.rows
		if m.size > maxBatchBytes {
			return nil, fmt.Errorf("a batch of it takes %d MiB, and the limit is %d; write it in smaller batches",
				m.size>>20, maxBatchBytes>>20)
		}
	}
	schema, _, err := f.batches(len(f.messages))
	if err != nil {
		return nil, damaged(err.Error())
	}
	return f, f.findColumns(schema, hints)
}

// read panics unless the file has the bytes.
func (f *File) read(start, n int64) []byte {
	if start < 0 || n < 0 || n > min(maxMetadataBytes, f.data.Size()-start) {
		panic(fmt.Sprintf("it claims %d bytes of metadata from %d on, and has %d in all", n, start, f.data.Size()))
	}
	data := make([]byte, n)
	if _, err := f.data.ReadAt(data, start); err != nil && n > 0 {
		panic(err)
	}
	return data
}

func (f *File) listBlocks() {
	const tailBytes, blockBytes, schemaOfFooter, dictionaries, batches = 10, 24, 1, 2, 3
	order, tail := binary.LittleEndian, f.read(f.data.Size()-tailBytes, tailBytes)
	if string(tail[4:]) != Magic {
		panic("it has no footer")
	}
	length := int64(order.Uint32(tail))
	footer := columnar.Root(f.read(f.data.Size()-tailBytes-length, length))
	footer.Child(schemaOfFooter).CheckSchema()
	for block := range slices.Chunk(slices.Concat(footer.List(dictionaries, blockBytes), footer.List(batches, blockBytes)), blockBytes) {
		m := f.readMessage(int64(order.Uint64(block)))
		if head, body := int64(int32(order.Uint32(block[8:]))), int64(order.Uint64(block[16:])); head < 0 || body < 0 ||
			head+body != m.size {
			panic("its footer and a batch differ on the batch's size")
		}
		f.messages = append(f.messages, m)
	}
}

// listStream insists on the marker that ends a stream, since one that is cut between two batches would pass for whole.
func (f *File) listStream() {
	for start := int64(0); ; {
		if start == f.data.Size() {
			panic("it lacks the marker that ends a stream")
		}
		m := f.readMessage(start)
		if m.kind == 0 && start+m.size < f.data.Size() {
			panic("there is more after the marker that ends a stream")
		} else if m.kind == 0 {
			return
		}
		f.messages, start = append(f.messages, m), start+m.size
	}
}

// readMessage gives the kind 0 to the end of a stream.
func (f *File) readMessage(start int64) message {
	m := message{start: start, size: 4}
	if string(f.read(start, 4)) == columnar.Continuation {
		m.size += 4
	}
	length := int64(binary.LittleEndian.Uint32(f.read(start+m.size-4, 4)))
	if length == 0 {
		return m
	}
	root := columnar.Root(f.read(start+m.size, length))
	body, header := root.Long(columnar.MessageBodyBytes), root.Child(columnar.MessageHeader)
	if m.size += length; body < 0 || body > f.data.Size()-start-m.size {
		panic(fmt.Sprintf("a batch claims %d of its %d bytes", body, f.data.Size()))
	}
	m.kind, m.size = root.Byte(columnar.MessageKind), m.size+body
	switch m.kind {
	case columnar.SchemaKind:
		header.CheckSchema()
	case columnar.DictionaryKind:
		checkBatch(header.Child(1))
	case columnar.BatchKind:
		m.rows = checkBatch(header)
	default:
		panic("a message is of an unknown kind")
	}
	return m
}

func checkBatch(batch columnar.Node) (rows int64) {
	const length, buffers, bufferBytes, variadicCounts = 0, 2, 16, 4
	for count := range slices.Chunk(batch.List(variadicCounts, 8), 8) {
		if binary.LittleEndian.Uint64(count) > uint64(len(batch.List(buffers, bufferBytes))/bufferBytes) {
			panic("a column claims more buffers than its batch has")
		}
	}
	if rows = batch.Long(length); rows < 0 || rows > maxBatchRows {
		panic(fmt.Sprintf("a batch claims %d rows", rows))
	}
	return rows
}

// batches returns the schema, and what reads the batches in turn from a message on.
func (f *File) batches(first int) (*arrow.Schema, func() (arrow.RecordBatch, error), error) {
	options := []ipc.Option{ipc.WithAllocator(&f.budget), ipc.WithBodySizeLimit(maxBatchBytes), ipc.WithMetadataSizeLimit(maxMetadataBytes)}
	var parts []io.Reader
	passed := 0
	for i, m := range f.messages {
		if i < first && m.kind == columnar.BatchKind {
			passed++
		} else {
			parts = append(parts, io.NewSectionReader(f.data, m.start, m.size))
		}
	}
	if f.footer {
		r, err := ipc.NewFileReader(f.data, options...)
		if err != nil {
			return nil, nil, err
		}
		return r.Schema(), func() (arrow.RecordBatch, error) {
			passed++
			return r.RecordBatchAt(passed - 1)
		}, nil
	}
	r, err := ipc.NewReader(io.MultiReader(append(parts, bytes.NewReader(make([]byte, 4)))...), options...)
	if err != nil {
		return nil, nil, err
	}
	return r.Schema(), func() (arrow.RecordBatch, error) {
		batch, err := r.Read()
		if err == nil {
			batch.Retain() // it is never released, and so is left to the collector
		}
		return batch, err
	}, nil
}

// allocator panics once a batch has claimed too much memory to unpack into.
type allocator struct {
	memory.GoAllocator
	used, limit int64
}

func (a *allocator) Allocate(size int) []byte { return a.Reallocate(size, nil) }

func (a *allocator) Reallocate(size int, old []byte) []byte {
	if a.used += int64(size); size < 0 || a.used < 0 || a.used > a.limit {
		panic(fmt.Sprintf("a batch claims to unpack to more than %d MiB, the limit for this file", a.limit>>20))
	}
	return a.GoAllocator.Reallocate(size, old)
}
