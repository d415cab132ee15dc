"""An additive model's terms as its solver sees them: a few entries a row, and a penalty for each effect."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np
import scipy

from models.arrays import Floats, Ints, Sparse
from models.features.axes import Axis, NumberAxis
from models.features.category_terms import CategoryTerms
from models.features.effect_terms import EffectTerms
from models.features.encoder import Encoder
from models.features.examples import Examples
from models.features.part import Part
from models.features.rows import Rows
from models.solvers.smoothing import Block, Smoothers

Direction = Literal["increasing", "decreasing"]
# The terms of a dense Hessian, which each of several outputs has one of; and its limits on one effect's
# terms and on the columns, whose square is the cost of a row.
_MOST_DENSE_TERMS, _WIDEST_DENSE_EFFECT, _MOST_DENSE_COLUMNS = 2500, 1000, 300
_BLOCK_ENTRIES = 2_500_000
# Only the constant could take up what this ridge holds back. It keeps the Hessian invertible.
_RIDGE = 0.01
_CURVE, _LEVELS, _PAIR, _WORDS = range(4)


def most_dense_terms(outputs: int) -> int:
    return int(_MOST_DENSE_TERMS / outputs**0.5)


def is_pair(part: Part) -> bool:
    return len(part.columns) == 2


def entries_a_row(part: Part) -> int:
    return 2 ** sum(axis.slopes for axis in part.axes) if isinstance(part, EffectTerms) else 1


@dataclass(frozen=True)
class Basis:
    """Texts come last in `parts`. `gapped` are the numbers and dates that training saw missing."""

    parts: tuple[Part, ...]
    outputs: int
    gapped: tuple[str, ...]
    monotone: Mapping[str, Direction]

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder((), self.parts)

    def split(self, by_term: Floats) -> list[Floats]:
        """Each part's own rows of an array that starts with the constant's."""
        return [by_term[1:][span] for _, span in self.encoder.spans]

    @cached_property
    def dense(self) -> list[bool]:
        """Pairs and monotone curves are dense, and then the narrowest effects, as far as there is room."""
        dense = [is_pair(part) or part.columns[0] in self.monotone for part in self.parts]
        singles = [at for at, part in enumerate(self.parts) if not is_pair(part) and part.vocabulary is None]
        room = most_dense_terms(self.outputs)
        for at in sorted(singles, key=lambda at: self.parts[at].width)[:_MOST_DENSE_COLUMNS]:
            room -= self.parts[at].width
            dense[at] |= room >= 0 and self.parts[at].width <= _WIDEST_DENSE_EFFECT
        return dense

    @property
    def room(self) -> int:
        """For further dense terms."""
        taken = sum(part.width for part, dense in zip(self.parts, self.dense, strict=True) if dense)
        return most_dense_terms(self.outputs) - taken

    @cached_property
    def smoothers(self) -> Smoothers:
        widths, size = [part.width for part in self.parts], 1 + self.encoder.width
        triples = [(np.zeros((2, 1), np.intp), np.zeros(1))]
        for part, span in self.encoder.spans:
            places, values = self._roughness(part)
            triples.append((places + 1 + span.start, values))
        places, values = (np.concatenate(each, axis=-1) for each in zip(*triples, strict=True))
        return Smoothers(
            scipy.sparse.csr_array((values, tuple(places)), shape=(size, size)),
            np.repeat(np.arange(len(widths)), widths),
            np.array([_kind(part) for part in self.parts], np.intp),
            np.append(True, np.repeat(np.array(self.dense, bool), widths)),
            1 + sum(entries_a_row(part) for part, dense in zip(self.parts, self.dense, strict=True) if dense),
            self._rising(size),
        )

    def _roughness(self, part: Part) -> tuple[Ints, Floats]:
        if not isinstance(part, EffectTerms):
            return np.tile(np.arange(part.width), (2, 1)), np.ones(part.width)

        def form(axis: Axis) -> tuple[int, bool, bool]:
            ordered = isinstance(axis, NumberAxis)
            return axis.size, ordered, ordered and (not is_pair(part) or axis.column in self.gapped)

        return _grid_roughness(tuple(map(form, part.axes)))

    def _rising(self, size: int) -> Sparse:
        steps = [scipy.sparse.csr_array((0, size))]
        for part, span in self.encoder.spans:
            if direction := self.monotone.get(part.columns[0]):
                sign, first = 1.0 if direction == "increasing" else -1.0, 1 + span.start
                shape = (part.width - 2, size)
                steps.append(scipy.sparse.diags_array([-sign, sign], offsets=[first, first + 1], shape=shape))
        return scipy.sparse.vstack(steps, format="csr")

    def blocks(self, examples: Examples) -> Iterator[Block]:
        count, step = len(examples.rows), max(1, _BLOCK_ENTRIES // (1 + sum(map(entries_a_row, self.parts))))
        for start in range(0, count, step):
            yield self.block(examples if count <= step else examples.take(np.arange(count)[start:][:step]))

    def block(self, examples: Examples) -> Block:
        rows = examples.rows
        texts = [part.encode_sparse(rows) for part in self.parts if part.vocabulary is not None]
        ordered = sorted(zip(self.encoder.spans, self.dense, strict=True), key=lambda each: not each[1])
        spans = [(part, span) for (part, span), _ in ordered if part.vocabulary is None]
        shape = 1 + sum(entries_a_row(part) for part, _ in spans), len(rows)
        places, values, entry = np.zeros(shape, np.int32), np.ones(shape), 1
        for part, span in spans:
            for terms, shares in _entries(part, rows):
                places[entry], values[entry] = terms + (1 + span.start), shares
                entry += 1
        words = scipy.sparse.hstack(texts, format="csr") if texts else None
        return Block(places, values, words if words is None or words.shape[1] else None, examples.targets)


def _entries(part: Part, rows: Rows) -> list[tuple[Ints, Floats]]:
    if isinstance(part, EffectTerms):
        return part.entries(rows)
    assert isinstance(part, CategoryTerms)
    slots = part.slots(rows)
    return [(np.maximum(slots, 0), (slots >= 0).astype(float))]


def _kind(part: Part) -> int:
    if isinstance(part, EffectTerms):
        return _PAIR if is_pair(part) else _CURVE
    return _LEVELS if part.vocabulary is None else _WORDS


@lru_cache(maxsize=256)
def _grid_roughness(axes: tuple[tuple[int, bool, bool], ...]) -> tuple[Ints, Floats]:
    """The entries of S: each axis's roughness, averaged along the other, and a trace of ridge."""
    (rough, mean), *others = (_axis_roughness(*form) for form in axes)
    for other_rough, other_mean in others:
        rough = scipy.sparse.kron(rough, other_mean) + scipy.sparse.kron(mean, other_rough)
        mean = scipy.sparse.kron(mean, other_mean)
    matrix = scipy.sparse.coo_array(rough + _RIDGE * mean)
    return np.array([matrix.row, matrix.col], np.intp), matrix.data


def _axis_roughness(size: int, ordered: bool, has_gaps: bool) -> tuple[Floats, Floats]:
    """Levels have a ridge. m knots have (m - 1)/4 Σ step², and a gap is drawn to the middle one."""
    points, unit = size - 1, np.eye(size)
    used = np.diag(np.append(np.ones(points), has_gaps))
    if not ordered:
        return used, used
    steps, gap = np.diff(unit[:points], axis=0), unit[-1] - unit[points // 2]
    return (points - 1) / 4 * steps.T @ steps + has_gaps * np.outer(gap, gap), used / points
