"""Number columns, with their powers and products, as terms."""

from __future__ import annotations

import struct
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache, reduce
from itertools import combinations_with_replacement
from math import comb
from operator import itemgetter, mul, sub
from typing import Any, ClassVar, Literal, Self

import numpy as np
from msgspec.structs import replace

from models.arrays import Bools, Floats, require_shape
from models.cells.column import Column
from models.features.algebra import Algebra, Vector
from models.features.part import LARGEST, Part, RowLayout, RowNotice, RowScore, RowSplit, Term, by_output
from models.features.rows import Rows
from models.notices import Notice

Domain = Literal["numbers", "counts", "flags"]
# Up to so many products, plain Python is done before NumPy has begun.
_FEW_NUMBERS = 64


def outside(domain: Domain, values: Floats) -> Bools:
    """A gap is in every domain."""
    if domain == "flags":
        return np.asarray((values != 0) & (values != 1) & ~np.isnan(values))
    return values < (0 if domain == "counts" else -np.inf)


def count_monomials(columns: int, degree: int) -> int:
    return comb(columns + degree, degree) - 1


def list_monomials(columns: int, degree: int) -> list[tuple[int, ...]]:
    """The factors of each term, by degree: x, z, x², xz, z²."""
    return [m for power in range(1, degree + 1) for m in combinations_with_replacement(range(columns), power)]


def expand(values: Floats, degree: int) -> Floats:
    if degree == 1:
        return values
    monomials = list_monomials(values.shape[1], degree)
    place = {monomial: position for position, monomial in enumerate(monomials)}
    terms = np.empty((len(monomials), len(values)))
    terms[: values.shape[1]] = values.T
    for position in range(values.shape[1], len(monomials)):
        *first, last = monomials[position]
        np.multiply(terms[place[tuple(first)]], terms[last], out=terms[position])
    return np.ascontiguousarray(terms.T)


def fill_gaps(values: Floats, fill: Floats) -> Floats:
    # The least of an array is NaN if any entry is, and needs no mask to find.
    return np.where(np.isnan(values), fill, values) if np.isnan(values.min(initial=0)) else values


class NumberTerms(Part, frozen=True, tag="numbers"):
    """Each column in its own units, then the products of up to `degree` of them.

    `fill` stands in for a column's missing cells. `typical` and `spread` are each term's training mean
    and standard deviation. Cells are divided by `unit` first, which turns a date's seconds into days.
    `takes` says what training allowed the cells to be.
    """

    measures: ClassVar[bool] = True

    columns: tuple[str, ...]
    fill: Floats
    typical: Floats
    spread: Floats
    degree: int = 1
    unit: float = 1.0
    takes: Domain = "numbers"

    def __post_init__(self) -> None:
        if not (1 <= self.degree <= 64 and self.unit > 0 and (self.spread > 0).all()):
            raise ValueError("degree, unit or spread is out of range")
        require_shape("fill", self.fill, len(self.columns))
        require_shape("typical", self.typical, self.width)
        require_shape("spread", self.spread, self.width)

    @property
    def width(self) -> int:
        return count_monomials(len(self.columns), self.degree)

    @cached_property
    def monomials(self) -> list[tuple[int, ...]]:
        return list_monomials(len(self.columns), self.degree)

    def terms(self) -> list[Term]:
        factors = [tuple(self.columns[position] for position in monomial) for monomial in self.monomials]
        return [Term(_spell(columns), columns) for columns in factors]

    def encode(self, rows: Rows) -> Floats:
        values = rows.matrix(self.columns)
        return expand(fill_gaps(values if self.unit == 1 else values / self.unit, self.fill), self.degree)

    @property
    def is_identity(self) -> bool:
        return self.degree == 1 and self.unit == 1

    def row_score(self, weights: Floats, layout: RowLayout) -> RowScore | None:
        if not (self.is_identity and self.takes == "numbers" and (np.abs(self.fill) <= LARGEST).all()):
            return None
        if _are_few(weights):
            split: Any = self.row_split(weights, layout)
            return lambda cells: sum(split(cells))
        terms, own = self.row_values(layout, self.fill), by_output(weights)
        return lambda cells: (terms(cells) - self.typical).dot(own)

    def row_split(self, weights: Floats, layout: RowLayout) -> RowSplit:
        pick, terms = self.row_picker(layout), self.row_values(layout, self.fill)
        if not _are_few(weights):
            return lambda cells: by_output((terms(cells) - self.typical)[:, None] * weights)
        means, flat = self.typical.tolist(), weights.ravel().tolist()

        def split(cells: Sequence[Any]) -> list[float]:
            try:
                return list(map(mul, map(sub, pick(cells), means), flat))
            except TypeError:  # A null.
                return list(map(mul, map(sub, terms(cells).tolist(), means), flat))

        return split

    def row_values(self, layout: RowLayout, fill: Floats | None = None) -> Callable[[Sequence[Any]], Floats]:
        """From one row's JSON cells to those of these columns. A null is `fill`, or else NaN."""
        pick, pack = self.row_picker(layout), doubles(len(self.columns)).pack

        def values(cells: Sequence[Any]) -> Floats:
            try:
                return np.frombuffer(pack(*pick(cells)))
            except struct.error:  # A null, found at no cost to the rows that have none.
                gapped = np.array(pick(cells), float)
                return gapped if fill is None else fill_gaps(gapped, fill)

        return values

    def row_picker(self, layout: RowLayout) -> Callable[[Sequence[Any]], Any]:
        places = [layout.places[name] for name in self.columns]
        span = slice(places[0], places[-1] + 1)
        return itemgetter(span) if places == list(range(span.start, span.stop)) else itemgetter(*places)

    def formula(self, algebra: Algebra[Vector], columns: Mapping[str, Column], weights: Floats) -> Vector:
        centred = algebra.combine(self.terms_in(algebra, columns), "-", algebra.constant(self.typical))
        return algebra.transform(centred, weights)

    def terms_in(self, algebra: Algebra[Vector], columns: Mapping[str, Column]) -> Vector:
        fills = zip(self.columns, self.fill.tolist(), strict=True)
        return self.products_in(algebra, [algebra.number(columns[name], fill) for name, fill in fills])

    def products_in(self, algebra: Algebra[Vector], factors: Sequence[Vector]) -> Vector:
        def times(left: Vector, right: Vector) -> Vector:
            return algebra.combine(left, "*", right)

        return algebra.join([reduce(times, (factors[at] for at in term)) for term in self.monomials])

    def doubts(self, rows: Rows) -> Iterator[RowNotice]:
        if self.takes != "numbers":
            notices = [_out_of_range(column, self.takes) for column in self.columns]
            for row, place in np.argwhere(outside(self.takes, rows.matrix(self.columns))).tolist():
                yield row, notices[place]

    def refitted(self, means: Floats, spreads: Floats, *, drop_first: bool) -> Self:
        return replace(self, typical=means, spread=np.where(spreads > 0, spreads, 1.0))


def _are_few(weights: Floats) -> bool:
    return weights.shape[1] == 1 and len(weights) <= _FEW_NUMBERS


def _spell(factors: tuple[str, ...]) -> str:
    return "*".join(name if power == 1 else f"{name}^{power}" for name, power in Counter(factors).items())


def _out_of_range(column: str, domain: str) -> Notice:
    allowed = "0 or 1" if domain == "flags" else "a count, 0 or more"
    message = f'Column "{column}" should be {allowed}. Its value is used as it is, so the answer may mislead.'
    return Notice("out_of_range", message, column)


@lru_cache(maxsize=256)
def doubles(count: int) -> struct.Struct:
    return struct.Struct(f"{count}d")
