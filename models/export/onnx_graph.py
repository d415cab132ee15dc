"""A model as an ONNX graph, in double precision."""

import json
from collections.abc import Mapping, Sequence
from itertools import count, product
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from models.arrays import Floats
from models.cells.column import Column, Label
from models.cells.values import marked_numbers
from models.export.formula import Formula
from models.export.spellings import slots_by_spelling, slots_by_value, trained_spellings
from models.features.algebra import Operator
from models.model import Model

_OPSETS = (helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 4))
_OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div"}
_OUTPUTS = ("prediction", "probabilities")
_PADDINGS = [*product(("", " "), repeat=2), ("", "\t"), ("", "\r"), ("", "\xa0")]
_EXPECTS = (
    "Each input is [n, 1]. Numbers, and categories coded as numbers, are doubles with NaN for missing: give"
    " false and true as 0 and 1, and a code such as 0.1 in double precision. Other categories are strings"
    ' with "" for missing: give a whole number as "2", not "2.0". A level matches as it was spelled in'
    " training, in lower case, in upper case or capitalised, with up to one space on each side or one tab,"
    " CR or no-break space after it. Any other spelling, such as another width, counts as unseen. The"
    ' columns of "probabilities" follow "classes" in the metadata.'
)


def export_onnx(model: Model[Any], name: str) -> bytes:
    graph = _Graph(
        model.features, trained_spellings(model), _OUTPUTS + ("points",) * bool(model.target.points)
    )
    answer = Formula(model, graph).answer()
    if answer.labels:
        labels = _label_array(answer.labels)
        chosen = graph.node("Gather", graph.tensor(labels), graph.node("ArgMax", answer.scores, axis=1))
        outputs = [graph.output("prediction", chosen, helper.np_dtype_to_tensor_dtype(labels.dtype), 1)]
    else:
        outputs = [graph.output("prediction", answer.scores, TensorProto.DOUBLE, 1)]
    if answer.probabilities:
        outputs.append(
            graph.output("probabilities", answer.probabilities, TensorProto.DOUBLE, len(answer.labels))
        )
    if answer.points:
        outputs.append(graph.output("points", answer.points, TensorProto.DOUBLE, 1))
    inputs = [
        helper.make_tensor_value_info(
            graph.inputs[c.name], TensorProto.DOUBLE if c.holds == "number" else TensorProto.STRING, ["n", 1]
        )
        for c in model.features
    ]
    whole = helper.make_model_gen_version(
        helper.make_graph(graph.nodes, name, inputs, outputs, graph.tensors),
        opset_imports=_OPSETS,
        producer_name="plainfit",
        doc_string=_EXPECTS,
    )
    helper.set_model_props(whole, {"classes": json.dumps(model.target.labels)})
    serialized: bytes = whole.SerializeToString()
    return serialized


def _label_array(labels: Sequence[Label]) -> np.ndarray[Any, Any]:
    if any(isinstance(label, str) for label in labels):
        return np.array([str(label) for label in labels], object)
    return np.array(labels)


class _Graph:
    """A vector is the name of an [n, width] tensor; a constant has n = 1."""

    def __init__(
        self, columns: Sequence[Column], trained: Mapping[str, Sequence[str]], outputs: Sequence[str]
    ) -> None:
        self._trained = trained
        self.nodes: list[NodeProto] = []
        self.tensors: list[TensorProto] = []
        taken = {column.name for column in columns} | set(outputs)
        self._names = (name for number in count(1) if (name := f"v{number}") not in taken)
        # An input cannot share its name with an output.
        self.inputs = {c.name: _unused(c.name, taken) if c.name in outputs else c.name for c in columns}

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [name := next(self._names)], **attributes))
        return name

    def tensor(self, values: np.ndarray[Any, Any]) -> str:
        self.tensors.append(numpy_helper.from_array(values, name := next(self._names)))
        return name

    def output(self, name: str, source: str, element_type: int, width: int) -> ValueInfoProto:
        self.nodes.append(helper.make_node("Identity", [source], [name]))
        return helper.make_tensor_value_info(name, element_type, ["n", width])

    def _double(self, source: str) -> str:
        return self.node("Cast", source, to=TensorProto.DOUBLE)

    def _encode(self, source: str, slots: Mapping[Any, int], default: int, key_type: type) -> str:
        return self.node(
            "LabelEncoder",
            source,
            domain="ai.onnx.ml",
            keys_tensor=numpy_helper.from_array(np.array(list(slots), key_type)),
            values_tensor=numpy_helper.from_array(np.array(list(slots.values()), np.int64)),
            default_tensor=numpy_helper.from_array(np.array([default], np.int64)),
        )

    def _is_missing(self, column: Column) -> str:
        cell = self.inputs[column.name]
        missing = self.node("IsNaN", cell)
        for marker in sorted(marked_numbers(column)):
            missing = self.node("Or", missing, self.node("Equal", cell, self.constant([marker])))
        return missing

    def constant(self, values: Sequence[float] | Floats) -> str:
        return self.tensor(np.array([values], float))

    def number(self, column: Column, fill: float) -> str:
        return self.node("Where", self._is_missing(column), self.constant([fill]), self.inputs[column.name])

    def gap(self, column: Column) -> str:
        if column.holds == "number":
            return self._double(self._is_missing(column))
        return self.slot(column, (), missing=1, unseen=0)

    def slot(self, column: Column, levels: Sequence[str], *, missing: int, unseen: int) -> str:
        cell = self.inputs[column.name]
        if column.holds == "number":
            by_value = slots_by_value(column, levels) or {0.0: unseen}
            known = self._double(self._encode(cell, by_value, unseen, float))
            return self.node("Where", self._is_missing(column), self.constant([missing]), known)
        # ONNX cannot trim, and lowers case only with a locale installed: the spellings are listed instead.
        spellings = slots_by_spelling(column, levels, missing, self._trained[column.name]).items()
        padded = {a + text + b: slot for text, slot in spellings for a, b in _PADDINGS}
        return self._double(self._encode(cell, padded, unseen, object))

    def lookup(self, key: str, table: Mapping[int, Floats], default: Floats) -> str:
        flat = self.node("Squeeze", self.node("Cast", key, to=TensorProto.INT64), self.tensor(np.array([1])))
        row = self._encode(flat, {key: row for row, key in enumerate(table)} or {0: 0}, len(table), int)
        return self.node("Gather", self.tensor(np.array([*table.values(), default], float)), row)

    def join(self, vectors: Sequence[str]) -> str:
        return vectors[0] if len(vectors) == 1 else self.node("Concat", *vectors, axis=1)

    def combine(self, left: str, operator: Operator, right: str) -> str:
        return self.node(_OPERATORS[operator], left, right)

    def transform(self, vector: str, matrix: Floats) -> str:
        return self.node("MatMul", vector, self.tensor(matrix))

    def if_above(self, left: str, right: str, then: str, otherwise: str) -> str:
        return self.node("Where", self.node("Greater", left, right), then, otherwise)

    def largest(self, vector: str) -> str:
        return self.node("ReduceMax", vector, axes=[1])

    def exp(self, vector: str) -> str:
        return self.node("Exp", vector)

    def log(self, vector: str) -> str:
        return self.if_above(vector, self.constant([0]), self.node("Log", vector), self.constant([np.nan]))

    def keep(self, vector: str) -> str:
        return vector


def _unused(name: str, taken: set[str]) -> str:
    return next(longer for length in count(1) if (longer := name + "_" * length) not in taken)
