package columnar

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	flatbuffers "github.com/google/flatbuffers/go"
)

// Arrow's metadata is in FlatBuffers, and its library allocates whatever a list there claims
// to hold. So the lists are held to the bytes first. A place outside those panics; see [Recover].

// Node is a table of FlatBuffers, whose fields go by their numbers in Arrow's specification.
type Node struct{ flatbuffers.Table }

// Root is the node that data starts with.
func Root(data []byte) Node {
	return Node{flatbuffers.Table{Bytes: data, Pos: flatbuffers.GetUOffsetT(data)}}
}

func (n Node) place(field int) flatbuffers.UOffsetT {
	return flatbuffers.UOffsetT(n.Offset(flatbuffers.VOffsetT(4 + 2*field)))
}

// Byte reads a field of one byte.
func (n Node) Byte(field int) byte { return n.GetByteSlot(flatbuffers.VOffsetT(4+2*field), 0) }

// Long reads a field of 64 bits.
func (n Node) Long(field int) int64 { return n.GetInt64Slot(flatbuffers.VOffsetT(4+2*field), 0) }

// Child reads a field that is a table.
func (n Node) Child(field int) Node { return n.at(n.Pos + n.place(field)) }

func (n Node) at(place flatbuffers.UOffsetT) Node {
	return Node{flatbuffers.Table{Bytes: n.Bytes, Pos: n.Indirect(place)}}
}

// List returns the bytes of a list whose items have a size.
func (n Node) List(field, size int) []byte {
	if n.place(field) == 0 {
		return nil
	}
	rest := n.Bytes[n.Vector(n.place(field)):]
	return rest[:len(rest):len(rest)][:size*n.VectorLen(n.place(field))]
}

// CheckSchema panics unless a schema is as small as its bytes.
func (n Node) CheckSchema() {
	budget := len(n.Bytes)
	n.checkFields(1, 2, 0, &budget)
}

func (n Node) checkFields(children, metadata, depth int, budget *int) {
	const deepest, offsetBytes = 32, 4
	list := n.List(children, offsetBytes)
	if *budget -= len(list) + len(n.List(metadata, offsetBytes)); *budget < 0 || depth > deepest {
		panic("its schema is too long or too deep")
	}
	for i := 0; i < len(list); i += offsetBytes {
		const childrenOfField, metadataOfField, typeTag, typeOfField, unionTag = 5, 6, 2, 3, 14
		field := n.at(n.Vector(n.place(children)) + flatbuffers.UOffsetT(i))
		if field.Byte(typeTag) == unionTag {
			field.Child(typeOfField).List(1, offsetBytes)
		}
		field.checkFields(childrenOfField, metadataOfField, depth+1, budget)
	}
}

// The fields of a message, and the kinds of its header.
const (
	MessageKind      = 1
	MessageHeader    = 2
	MessageBodyBytes = 3
	SchemaKind       = 1
	DictionaryKind   = 2
	BatchKind        = 3
)

// Continuation comes before the length of a message, except in the earliest files.
const Continuation = "\xff\xff\xff\xff"

// ReadSchema reads a message that holds a schema, as Parquet's footer keeps it.
func ReadSchema(message []byte) (_ *arrow.Schema, err error) {
	defer Recover(&err, errors.New)
	framed := bytes.TrimPrefix(message, []byte(Continuation))
	if int(binary.LittleEndian.Uint32(framed)) > len(framed) || Root(framed[4:]).Long(MessageBodyBytes) != 0 {
		return nil, errors.New("it is cut short")
	}
	Root(framed[4:]).Child(MessageHeader).CheckSchema()
	r, err := ipc.NewReader(bytes.NewReader(message))
	if err != nil {
		return nil, err
	}
	return r.Schema(), nil
}

// Recover turns a panic into an error, if it is deferred. The libraries panic on damaged bytes.
func Recover(err *error, word func(cause string) error) {
	if cause := recover(); cause != nil {
		*err = word(fmt.Sprint(cause))
	}
}
