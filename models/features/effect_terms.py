"""A curve of one column, or a surface over two, as a term for each point of its grid."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations, product
from math import prod
from typing import Any

import numpy as np
import scipy

from models.arrays import Floats, Ints, Sparse
from models.cells.column import Column
from models.features.algebra import Algebra, Vector
from models.features.axes import Axis, NumberAxis
from models.features.part import LARGEST, Part, RowLayout, RowScore, Term
from models.features.rows import Rows


class EffectTerms(Part, frozen=True, tag="effect"):
    """A row's terms are its shares of the grid points around it, so a weight is the effect at its point."""

    axes: tuple[Axis, ...]

    def __post_init__(self) -> None:
        if len(self.axes) not in (1, 2):
            raise ValueError("an effect has one axis or two")

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(axis.column for axis in self.axes)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self.axes)

    @property
    def width(self) -> int:
        return prod(self.shape)

    @property
    def is_sparse(self) -> bool:
        return True

    @property
    def splits_evenly(self) -> bool:
        return True

    def terms(self) -> list[Term]:
        named = [
            [(f"{axis.name}={label}" if label else f"{axis.name} is missing", label) for label in axis.labels]
            for axis in self.axes
        ]
        return [
            Term("*".join(name for name, _ in point), self.columns, "*".join(label for _, label in point))
            for point in product(*named)
        ]

    def entries(self, rows: Rows) -> list[tuple[Ints, Floats]]:
        """For each corner of a row's cell: its term, and the row's share of it."""
        entries: list[tuple[Any, Any]] = [(0, np.ones(len(rows)))]
        for axis in self.axes:
            slots, fraction = axis.locate(rows)
            corners: list[tuple[Ints, Any]] = [(slots, 1.0)]
            if fraction is not None:
                corners = [(slots, 1 - fraction), (np.minimum(slots + 1, axis.size - 1), fraction)]
            entries = [(at * axis.size + own, s * share) for at, s in entries for own, share in corners]
        return entries

    def encode(self, rows: Rows) -> Floats:
        return np.asarray(self.encode_sparse(rows).toarray())

    def encode_sparse(self, rows: Rows) -> Sparse:
        terms, shares = (np.column_stack(each) for each in zip(*self.entries(rows), strict=True))
        starts = np.arange(len(rows) + 1) * terms.shape[1]
        return scipy.sparse.csr_array((shares.ravel(), terms.ravel(), starts), shape=(len(rows), self.width))

    def project(self, rows: Rows, weights: Floats) -> Floats:
        return np.asarray(sum(weights[terms] * shares[:, None] for terms, shares in self.entries(rows)))

    def contributions(self, rows: Rows, weights: Floats, output: Ints) -> Floats:
        return self.project(rows, weights)[np.arange(len(rows)), output][:, None]

    def _polynomials(self, weights: Floats) -> Floats:
        """terms × powers × outputs: from each point, the effect as c₀ + c₁u, or c₀ + c₁u + c₂v + c₃uv."""
        powers = [weights.reshape(*self.shape, -1)]
        for at in range(len(self.axes)):
            powers += [np.diff(grid, axis=at, append=grid.take([-1], at)) for grid in powers]
        return np.stack(powers, axis=-2).reshape(self.width, len(powers), -1)

    def row_score(self, weights: Floats, layout: RowLayout) -> RowScore | None:
        numbers = [axis for axis in self.axes if isinstance(axis, NumberAxis)]
        if any(axis.is_date or np.abs(axis.knots).max(initial=0) > LARGEST for axis in numbers):
            return None
        polynomials = self._polynomials(weights)
        table: Any = polynomials[:, :, 0].tolist() if weights.shape[1] == 1 else polynomials
        first, second = self.axes[0].row_locator(layout), self.axes[-1].row_locator(layout)
        stride = self.axes[-1].size

        def curve(cells: Sequence[Any]) -> Any:
            slot, u = first(cells)
            c0, c1 = table[slot]
            return c0 + c1 * u

        def surface(cells: Sequence[Any]) -> Any:
            (row, u), (column, v) = first(cells), second(cells)
            c0, c1, c2, c3 = table[row * stride + column]
            return c0 + c1 * u + (c2 + c3 * u) * v

        return curve if len(self.axes) == 1 else surface

    def formula(self, algebra: Algebra[Vector], columns: Mapping[str, Column], weights: Floats) -> Vector:
        key: Vector | None = None
        # The products of fractions, by their place among the powers. The first power, 1, is left out.
        powers: dict[int, Vector] = {}
        for at, axis in enumerate(self.axes):
            slot, fraction = axis.formula(algebra, columns)
            if key is not None:
                slot = algebra.combine(algebra.combine(key, "*", algebra.constant([axis.size])), "+", slot)
            key = algebra.keep(slot)
            if fraction is not None:
                powers |= {2**at + p: algebra.combine(own, "*", fraction) for p, own in powers.items()}
                powers[2**at] = fraction
        assert key is not None
        table, outputs = self._polynomials(weights)[:, [0, *powers]], weights.shape[1]
        # One lookup serves every power: in SQL a large one is a join.
        found = algebra.lookup(key, dict(enumerate(table.reshape(self.width, -1))), np.zeros(table[0].size))
        if not powers:
            return found
        pick = np.eye(table[0].size).reshape(-1, len(powers) + 1, outputs)
        total = algebra.transform(found, pick[:, 0])
        for at, power in enumerate(powers.values(), start=1):
            total = algebra.combine(
                total, "+", algebra.combine(algebra.transform(found, pick[:, at]), "*", power)
            )
        return total

    def gap_effects(self, weights: Floats) -> Iterator[tuple[str, Floats]]:
        if len(self.axes) == 1 and self.axes[0].name == self.columns[0]:
            yield self.columns[0], weights[-1]

    def flat_ends(self, weights: Floats) -> Iterator[tuple[str, float, float, Floats]]:
        for at, axis in enumerate(self.axes):
            if isinstance(axis, NumberAxis) and axis.slopes and not axis.calendar:
                grid = np.moveaxis(weights.reshape(*self.shape, -1), at, 0).reshape(
                    axis.size, -1, weights.shape[1]
                )
                for end, other in permutations(axis.knots[[0, -1]].tolist()):
                    slots, fraction = axis.locate_values(np.array([end, end + (other - end) / 4]))
                    assert fraction is not None
                    moves = (
                        grid[slots[0]] - grid[slots[1]] - fraction[1] * (grid[slots[1] + 1] - grid[slots[1]])
                    )
                    yield (
                        axis.column,
                        end,
                        end - (other - end) / 10,
                        moves[np.abs(moves).max(axis=1).argmax()],
                    )
