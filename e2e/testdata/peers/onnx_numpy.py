"""Runs an ONNX graph with NumPy, by the operators' specification, where onnxruntime is not to be had."""

import re

import numpy as np
import onnx
from onnx import numpy_helper

TYPES = {onnx.TensorProto.FLOAT: np.float32, onnx.TensorProto.DOUBLE: np.float64, onnx.TensorProto.INT64: np.int64, onnx.TensorProto.STRING: object}


def softmax(x):
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def label_encoder(x, values_int64s, default_int64, keys_strings=(), keys_int64s=()):
    table = dict(zip([key.decode() for key in keys_strings] or keys_int64s, values_int64s, strict=True))
    return np.vectorize(lambda key: table.get(key, default_int64), otypes=[np.int64])(x)


def gather(data, indices):
    if indices.max() >= len(data):
        raise IndexError("out of bounds")
    return data[indices]


OPERATORS = {
    "Abs": np.abs,
    "Add": np.add,
    "And": np.logical_and,
    "ArgMax": lambda x, axis, keepdims: np.argmax(x, axis=axis, keepdims=bool(keepdims)),
    "Cast": lambda x, to: x.astype(TYPES[to]),
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "Div": np.divide,
    "Equal": np.equal,
    "Exp": np.exp,
    "Floor": np.floor,
    "Gather": gather,
    "GreaterOrEqual": np.greater_equal,
    "Identity": lambda x: x,
    "IsNaN": np.isnan,
    "LabelEncoder": label_encoder,
    "LessOrEqual": np.less_equal,
    "Log": np.log,
    "MatMul": np.matmul,
    "Max": np.maximum,
    "Min": np.minimum,
    "Mul": np.multiply,
    "Neg": np.negative,
    "Or": np.logical_or,
    "Reciprocal": np.reciprocal,
    "RegexFullMatch": lambda x, pattern: np.vectorize(lambda text: re.fullmatch(pattern.decode(), text) is not None)(x),
    "Reshape": np.reshape,
    "Sign": np.sign,
    "Softmax": softmax,
    "Sub": np.subtract,
    "Where": np.where,
}


def run(graph, inputs):
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer} | inputs
    for node in graph.node:
        attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        assert node.output[0] not in values, node.output
        try:
            with np.errstate(all="ignore"):
                values[node.output[0]] = OPERATORS[node.op_type](*(values[name] for name in node.input), **attributes)
        except IndexError as error:
            raise RuntimeError(node.name) from error
    return [values[output.name] for output in graph.output]
