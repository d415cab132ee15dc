"""A part of an encoder: the terms that one or more columns become, and all that is done with them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import scipy
from msgspec import Struct

from models.arrays import Bools, Floats, Ints, Sparse
from models.cells.column import Cell, Column
from models.features.algebra import Algebra, Vector
from models.features.rows import Rows
from models.features.survey import Survey
from models.notices import Notice, Refusal, Unsupported

RowNotice = tuple[int, Notice]
# With cells and weights under this size nothing can overflow, so nothing needs checking.
LARGEST = 1e50
# One for each class, or the only one.
Scores = Floats | float

# From one row's JSON cells to a part's share of its scores, or None where a cell needs the full path.
RowScore = Callable[[Sequence[Any]], Scores | None]
# For a row that has a `RowScore`: each column's part of it; or a text's words, and each one's part.
# As with `by_output`, a single output has no axis, and only then may it be a list.
RowSplit = Callable[[Sequence[Any]], Floats | list[float]]
RowWords = Callable[[Sequence[Any]], tuple[Sequence[str], Floats]]


class Term(Struct, frozen=True):
    """`name` is for people; `columns` with `level` cannot collide. A power repeats its column."""

    name: str
    columns: tuple[str, ...]
    level: str | None = None


@dataclass(frozen=True, slots=True)
class RowLayout:
    """Where each column's cell stands in a row that is scored alone, and how it is read."""

    columns: Mapping[str, Column]
    places: Mapping[str, int]
    readers: Mapping[str, Callable[[object], Cell]]
    ngrams: int


class Part(Struct, frozen=True, dict=True, tag_field="kind"):
    """A kind of term needs a `tag`, `columns`, `width`, `terms` and `encode`, and a line in `encoder.py`.

    The rest has defaults: without `learned` only a learner that asks for it gets it, without `formula` it
    has no SQL or ONNX, and without `row_score` no quick path.
    `weights` are always the part's own, terms × outputs.
    """

    # Its terms are measurements, which are centred and scaled. Others are counts or indicators.
    measures: ClassVar[bool] = False
    # Its terms say only whether a cell is missing.
    marks_gaps: ClassVar[bool] = False

    @classmethod
    def learned(cls, columns: Sequence[Column], survey: Survey) -> Iterable[Self]:
        """The parts of this kind that training adds to an encoder, after each column's usual terms."""
        return ()

    @property
    def columns(self) -> tuple[str, ...]:
        raise NotImplementedError

    @property
    def width(self) -> int:
        raise NotImplementedError

    def terms(self) -> list[Term]:
        raise NotImplementedError

    def encode(self, rows: Rows) -> Floats:
        """rows × terms."""
        raise NotImplementedError

    @property
    def typical(self) -> Floats:
        """The terms of a row that is no evidence."""
        return np.zeros(self.width)

    @property
    def spread(self) -> Floats:
        """The standard deviation of each measurement."""
        return np.ones(self.width)

    @property
    def is_sparse(self) -> bool:
        return False

    @property
    def is_identity(self) -> bool:
        """Whether the terms of cells that are present are those cells themselves."""
        return False

    @property
    def vocabulary(self) -> tuple[str, ...] | None:
        """For a text: the word of each term."""
        return None

    def by_word(self, rows: Rows, shares: Sparse) -> tuple[Sequence[str], Sparse]:
        """For a text: from its terms' contributions to words, and theirs."""
        return self.vocabulary or (), shares

    def encode_sparse(self, rows: Rows) -> Sparse:
        return scipy.sparse.csr_array(self.encode(rows))

    def encode_into(self, rows: Rows, zeros: Floats, start: int) -> None:
        """Write the terms into a row-major matrix of zeros, from its column `start`."""
        zeros[:, start : start + self.width] = self.encode(rows)

    def project(self, rows: Rows, weights: Floats) -> Floats:
        """(terms - typical) @ weights."""
        return (self.encode(rows) - self.typical) @ weights

    def contributions(self, rows: Rows, weights: Floats, output: Ints) -> Floats | Sparse:
        """Each row's share of its `output`, by term. One sum may stand for terms of the same columns."""
        return (self.encode(rows) - self.typical) * weights.T[output]

    def row_score(self, weights: Floats, layout: RowLayout) -> RowScore | None:
        """`project` for one row, whose numbers are null or floats up to `LARGEST`."""
        return None

    @property
    def splits_evenly(self) -> bool:
        """Whether every term is of all its columns, so that explaining one row needs no `row_split`."""
        return len(self.columns) == 1

    def row_split(self, weights: Floats, layout: RowLayout) -> RowSplit | None:
        """`contributions` for one row."""
        return None

    def row_words(self, weights: Floats, layout: RowLayout) -> RowWords | None:
        """For a text: `by_word` for one row."""
        return None

    def formula(self, algebra: Algebra[Vector], columns: Mapping[str, Column], weights: Floats) -> Vector:
        """`project` for SQL and ONNX."""
        message = f'SQL and ONNX cannot hold the terms of "{self.columns[0]}". Use format=json.'
        raise Unsupported("cannot_export", message, self.columns[0])

    def doubts(self, rows: Rows) -> Iterator[RowNotice]:
        """A notice for each cell that training never saw the like of, or would have refused."""
        yield from ()

    def unknown_texts(self, rows: Rows) -> Bools | None:
        """The rows whose text is there, and holds no word of the `vocabulary`."""
        return None

    def gap_effects(self, weights: Floats) -> Iterator[tuple[str, Floats]]:
        """What a missing cell adds to the scores, for each column where training measured that."""
        yield from ()

    def flat_ends(self, weights: Floats) -> Iterator[tuple[str, float, float, Floats]]:
        """Where a column's effect turns flat: the end, a value past it by a tenth of the range, and how far
        the scores moved over the last quarter."""
        yield from ()

    def grown(self, columns: Mapping[str, Column], survey: Survey, weight: float) -> Self:
        """With terms for what `survey` found in new rows. `weight` is that of all rows, these included."""
        return self

    def subset(self, kept: Bools) -> Self:
        """Without the terms that no row holds any more, if it can do without them."""
        return self

    def refitted(self, means: Floats, spreads: Floats, *, drop_first: bool) -> Self:
        """As training would learn it from rows whose terms have these moments."""
        return self


def term_too_large(term: Term) -> Refusal:
    message = f'"{term.name}" holds numbers too large to square. Rescale the column, or leave it out.'
    return Refusal("overflow", message, term.columns[0])


def target_too_large() -> Refusal:
    return Refusal("overflow", "The target holds numbers too large to square. Rescale it.")


def by_output(weights: Floats) -> Floats:
    """A single output loses its axis, so that its scores are plain numbers."""
    return weights[:, 0] if weights.shape[1] == 1 else weights
