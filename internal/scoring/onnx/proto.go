package onnx

import (
	"encoding/binary"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// message is an encoded protocol buffer. The field numbers in this file are those of onnx.proto.
type message []byte

func (m message) integer(field protowire.Number, value int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(value))
}

func (m message) nested(field protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}

func (m message) texts(field protowire.Number, values ...string) message {
	for _, value := range values {
		m = protowire.AppendString(protowire.AppendTag(m, field, protowire.BytesType), value)
	}
	return m
}

func (m message) integers(field protowire.Number, values []int) message {
	for _, value := range values {
		m = m.integer(field, value)
	}
	return m
}

// elementType is a TensorProto.DataType.
type elementType int

const (
	float32Type elementType = 1
	int64Type   elementType = 7
	stringType  elementType = 8
	float64Type elementType = 11
)

// tensor is a TensorProto without its name.
type tensor message

func newTensor(of elementType, shape []int) message {
	return message{}.integers(1, shape).integer(2, int(of))
}

func doubles(values []float64, shape ...int) tensor {
	data := make([]byte, 0, 8*len(values))
	for _, value := range values {
		data = binary.LittleEndian.AppendUint64(data, math.Float64bits(value))
	}
	return tensor(newTensor(float64Type, shape).nested(9, data))
}

func int64s(values []int, shape ...int) tensor {
	return tensor(newTensor(int64Type, shape).integers(7, values))
}

func texts(values []string, shape ...int) tensor {
	return tensor(newTensor(stringType, shape).texts(6, values...))
}

// attribute is an AttributeProto. Its field 20 says which of the others holds the value.
type attribute message

func intAttribute(name string, value int) attribute {
	return attribute(message{}.texts(1, name).integer(3, value).integer(20, 2))
}

func textAttribute(name, value string) attribute {
	return attribute(message{}.texts(1, name).texts(4, value).integer(20, 3))
}

func intsAttribute(name string, values []int) attribute {
	return attribute(message{}.texts(1, name).integers(8, values).integer(20, 7))
}

func textsAttribute(name string, values []string) attribute {
	return attribute(message{}.texts(1, name).texts(9, values...).integer(20, 8))
}

// valueInfo is the ValueInfoProto of a tensor with any number of rows, and these further dimensions.
func valueInfo(name string, of elementType, doc string, widths ...int) message {
	shape := message{}.nested(1, message{}.texts(2, "N"))
	for _, width := range widths {
		shape = shape.nested(1, message{}.integer(1, width))
	}
	tensorType := message{}.integer(1, int(of)).nested(2, shape)
	return message{}.texts(1, name).nested(2, message{}.nested(1, tensorType)).texts(3, doc)
}

// node is a NodeProto, which is named after its one output.
func node(domain, operator string, inputs []string, output string, attributes []attribute) message {
	m := message{}.texts(1, inputs...).texts(2, output).texts(3, output).texts(4, operator).texts(7, domain)
	for _, a := range attributes {
		m = m.nested(5, a)
	}
	return m
}

// The fields of GraphProto that repeat.
const (
	nodeField        = 1
	initializerField = 5
	inputField       = 11
	outputField      = 12
)

func initializer(name string, t tensor) message { return message(t).texts(8, name) }

// mlDomain holds LabelEncoder.
const mlDomain = "ai.onnx.ml"

// modelProto wraps the repeated fields of a graph. It asks for the oldest operator sets
// that will do: ONNX 1.8's for numbers, and 1.15's for text.
func modelProto(graph message, hasText bool, doc string, properties [][2]string) message {
	operatorSet := func(domain string, version int) message { return message{}.texts(1, domain).integer(2, version) }
	m := message{}.integer(1, 7).nested(8, operatorSet("", 13))
	if hasText {
		m = message{}.integer(1, 9).nested(8, operatorSet("", 20)).nested(8, operatorSet(mlDomain, 2))
	}
	m = m.texts(2, "localsgd").texts(6, doc)
	for _, p := range properties {
		m = m.nested(14, message{}.texts(1, p[0]).texts(2, p[1]))
	}
	return m.nested(7, graph.texts(2, "localsgd").texts(10, doc))
}
