"""The log densities that a Gaussian score adds up, one for each class."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from math import hypot
from operator import mul, sub
from typing import Any

import numpy as np
from msgspec import Struct

from models.arrays import Floats, Ints, require_shape
from models.features.encoder import Encoder
from models.features.number_terms import NumberTerms, expand
from models.features.part import RowLayout, RowScore
from models.features.rows import Rows
from models.scores.explanation import Explanation
from models.scores.odds import outputs_of

# Rows are encoded so many cells at a time, as a category of many levels makes them wide.
_MOST_CELLS = 1_000_000
# Up to so many of one row, plain Python is done before NumPy has begun.
_FEW_TERMS = 128


def terms_with_gaps(numbers: NumberTerms, rows: Rows) -> Floats:
    """The terms with nothing filled in: NaN where any factor is missing."""
    values = rows.matrix(numbers.columns)
    return expand(values if numbers.unit == 1 else values / numbers.unit, numbers.degree)


class DiagonalGaussians(Struct, frozen=True, dict=True):
    """Independent Gaussians. Term j adds, to class c,

        heights[c, j] - ½ (x[j] - means[c, j])² precisions[c, j]

    or nothing if any of its factors is missing. Of `numbers`, only `columns`, `degree` and `unit` count.
    """

    numbers: NumberTerms
    means: Floats
    precisions: Floats

    def __post_init__(self) -> None:
        require_shape("means", self.means, *self.means.shape[:1], self.numbers.width)
        require_shape("precisions", self.precisions, *self.means.shape)
        if (self.precisions < 0).any():
            raise ValueError("a precision is negative")

    @cached_property
    def heights(self) -> Floats:
        """½ ln(precision / 2π), or 0 for a term that has no precision and so is no evidence."""
        scaled = self.precisions / (2 * np.pi)
        heights: Floats = 0.5 * np.log(np.where(scaled > 0, scaled, 1))
        return heights

    def log_densities(self, rows: Rows) -> Floats:
        values = terms_with_gaps(self.numbers, rows)
        return np.column_stack([self._by_term(values, c).sum(axis=1) for c in range(len(self.means))])

    def explain(self, rows: Rows, classes: Ints, into: Explanation) -> None:
        into.add_terms(self.numbers, self._by_term(terms_with_gaps(self.numbers, rows), classes))

    def row_score(self, layout: RowLayout, positive: int | None) -> RowScore:
        """The log densities of one row of plain numbers, as `outputs_of` combines them."""
        split, pick = self.row_split(layout, positive), self.numbers.row_picker(layout)
        if positive is None or self.means.size > _FEW_TERMS:
            return lambda cells: split(cells).sum(axis=0)
        order = [positive, 1 - positive]
        means, scales = self.means[order].tolist(), np.sqrt(self.precisions[order] / 2).tolist()
        lead = float(outputs_of(self.heights.sum(axis=1), positive)[0])

        def score(cells: Sequence[Any]) -> Any:
            values = pick(cells)
            try:
                own = hypot(*map(mul, map(sub, values, means[0]), scales[0]))
                other = hypot(*map(mul, map(sub, values, means[1]), scales[1]))
            except TypeError:  # A null.
                return split(cells).sum()
            return lead + (other - own) * (other + own)

        return score

    def row_split(self, layout: RowLayout, positive: int | None) -> Callable[[Sequence[Any]], Floats]:
        read, curvatures = self.numbers.row_values(layout), -0.5 * self.precisions

        def split(cells: Sequence[Any]) -> Floats:
            terms: Floats = (read(cells) - self.means) ** 2 * curvatures + self.heights
            terms[np.isnan(terms)] = 0  # Only a gap makes NaN.
            return terms.T if positive is None else terms[positive] - terms[1 - positive]

        return split

    def _by_term(self, values: Floats, classes: Ints | int) -> Floats:
        terms: Floats = values - self.means[classes]
        terms *= terms
        terms *= -0.5 * self.precisions[classes]
        terms += self.heights[classes]
        terms[np.isnan(values)] = 0
        return terms


class FullGaussians(Struct, frozen=True):
    """Gaussians with full covariances. With x the row as `encoder` encodes it, gaps filled, class c gets

        -½ ‖(x - means[c]) @ whitening[c]‖²

    `whitening` is classes × terms × directions. The normalising constants are in the score's bias.
    """

    encoder: Encoder
    means: Floats
    whitening: Floats

    def __post_init__(self) -> None:
        require_shape("means", self.means, *self.means.shape[:1], self.encoder.width)
        require_shape("whitening", self.whitening, *self.means.shape, *self.whitening.shape[-1:])

    def log_densities(self, rows: Rows) -> Floats:
        blocks = -(-len(rows) * self.encoder.width // _MOST_CELLS)
        if blocks < 2:
            return log_kernels(self.encoder.encode(rows).to_dense(), self.means, self.whitening)
        positions = np.array_split(np.arange(len(rows)), blocks)
        terms = (self.encoder.encode(rows.take(block)).to_dense() for block in positions)
        return np.concatenate([log_kernels(block, self.means, self.whitening) for block in terms])

    def explain(self, rows: Rows, classes: Ints, into: Explanation) -> None:
        """Shapley values from the typical row t: term j gets -½ (x - t)[j] (Σ⁻¹(x + t - 2μ))[j]."""
        typical = self.encoder.typical
        steps = self.encoder.encode(rows).to_dense() - typical
        for c in np.unique(classes).tolist():
            chosen, whitening = classes == c, self.whitening[c]
            steps[chosen] *= (self.means[c] - typical - steps[chosen] / 2) @ whitening @ whitening.T
        into.base[:] += log_kernels(typical[None], self.means, self.whitening)[0, classes]
        for part, span in self.encoder.spans:
            into.add_terms(part, steps[:, span])


def log_kernels(terms: Floats, means: Floats, whitening: Floats) -> Floats:
    whitened = ((terms - mean) @ matrix for mean, matrix in zip(means, whitening, strict=True))
    distances: Floats = np.column_stack([np.einsum("ij,ij->i", each, each) for each in whitened])
    return -0.5 * distances
