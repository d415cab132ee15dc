"""The few operations in which a prediction is written once, for SQL and ONNX alike."""

from collections.abc import Mapping, Sequence
from typing import Literal, Protocol, TypeVar

from models.arrays import Floats
from models.cells.column import Column

# Some numbers for each row. Where two meet, one of width 1 is repeated to the other's width.
Vector = TypeVar("Vector")
Operator = Literal["+", "-", "*", "/"]


class Algebra(Protocol[Vector]):
    def constant(self, values: Sequence[float] | Floats) -> Vector: ...

    def number(self, column: Column, fill: float) -> Vector: ...

    def gap(self, column: Column) -> Vector:
        """1 where the cell is missing, else 0."""

    def slot(self, column: Column, levels: Sequence[str], *, missing: int, unseen: int) -> Vector:
        """The place of the cell's level among `levels`."""

    def lookup(self, key: Vector, table: Mapping[int, Floats], default: Floats) -> Vector: ...

    def join(self, vectors: Sequence[Vector]) -> Vector:
        """Side by side. None of them may be a constant."""

    def combine(self, left: Vector, operator: Operator, right: Vector) -> Vector: ...

    def transform(self, vector: Vector, matrix: Floats) -> Vector:
        """vector @ matrix."""

    def if_above(self, left: Vector, right: Vector, then: Vector, otherwise: Vector) -> Vector: ...

    def largest(self, vector: Vector) -> Vector: ...

    def exp(self, vector: Vector) -> Vector: ...

    def log(self, vector: Vector) -> Vector:
        """No number where it is not above 0."""

    def keep(self, vector: Vector) -> Vector:
        """The same numbers, worked out once however often they are used."""
