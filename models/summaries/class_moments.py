"""Each class's weight, means, squares and cross products. They can be added to and taken from."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np
from msgspec import Struct

from models.arrays import Floats, Ints, require_shape
from models.features.examples import Targets
from models.features.part import Term, term_too_large
from models.notices import Notice
from models.summaries.class_sums import (
    Load,
    add_exactly,
    blocks_by_class,
    place_origin,
    power_entries,
    power_sums,
)
from models.summaries.counts import ROUNDING, never_learned, select

Crossed = Literal["none", "shared", "per_class"]

_SINGLE_PRECISION, _DOUBLED_PRECISION = 1e-13, 1e-26
_DIGITS_WORTH_A_WARNING = 1e6


class Moments(Struct, frozen=True, dict=True):
    """Weighted sums of powers of (term - origin), where each class has an origin among its own values.

    `sums` is 2 × 3 × classes × terms, for the powers 0, 1 and 2. `products` is 2 × (none, one for all
    classes, or one a class) × terms × terms. The first axis holds the sum, then what rounding took from
    it in feedback: so a row that is learned and forgotten leaves no trace, however far out it lies.
    `fitted` is the squares that a fit summed in plain precision, and `peaks` the most each sum has been.
    """

    crossed: Crossed
    origin: Floats
    sums: Floats
    products: Floats
    fitted: Floats
    peaks: Floats

    def __post_init__(self) -> None:
        classes, terms = self.origin.shape
        require_shape("sums", self.sums, 2, 3, classes, terms)
        require_shape("products", self.products, 2, _matrices(self.crossed, classes), terms, terms)
        require_shape("fitted", self.fitted, classes, terms)
        require_shape("peaks", self.peaks, 3, classes, terms)

    @classmethod
    def of(cls, load: Load, targets: Targets, classes: int, terms: int, crossed: Crossed) -> Moments:
        """Terms that are crossed must have no gaps."""
        origin, sums = np.zeros((classes, terms)), np.zeros((3, classes, terms))
        products = np.zeros((_matrices(crossed, classes), terms, terms))
        unweighted = bool((targets.weight == 1).all())
        with np.errstate(all="ignore"):
            # A wide product needs many rows to be worth its own size.
            for c, positions in blocks_by_class(
                targets, classes, min(terms, 200) if products.size else terms
            ):
                block = load(positions)
                weight = targets.weight[slice(len(positions)) if unweighted else positions]
                place_origin(origin[c], sums[0, c] == 0, block)
                block -= origin[c]
                if crossed == "none":
                    sums[:, c] += power_sums(block, weight, unweighted)
                    continue
                sums[0, c] += len(weight) if unweighted else weight.sum()
                sums[1, c] += np.dot(weight, block)
                if not unweighted:
                    block *= np.sqrt(weight)[:, None]
                product = np.dot(block.T, block)
                sums[2, c] += product.diagonal()
                products[c % len(products)] += product
        return cls._fitted(crossed, origin, sums, products)

    @classmethod
    def _fitted(cls, crossed: Crossed, origin: Floats, sums: Floats, products: Floats) -> Moments:
        pairs = np.zeros((2, *sums.shape)), np.zeros((2, *products.shape))
        pairs[0][0], pairs[1][0] = sums, products
        return cls(crossed, origin, *pairs, sums[2], np.abs(sums))

    def merge(self, other: Moments) -> Moments:
        """Of two chunks of one fit."""
        origin = np.where(self.weight > 0, self.origin, other.origin)
        weight, first, second = other.sums[0]
        with np.errstate(all="ignore"):
            step = np.where(weight > 0, other.origin - origin, 0)
            halfway = first + weight * step / 2
            sums = self.sums[0] + [weight, first + weight * step, second + 2 * step * halfway]
            shift = self._outer(step, halfway)
            products = self.products[0] + other.products[0] + (shift + shift.transpose(0, 2, 1))
        return self._fitted(self.crossed, origin, sums, products)

    def with_rows(self, load: Load, targets: Targets, terms: Sequence[Term], *, forget: bool) -> Moments:
        origin, sums, products = self.origin.copy(), self.sums.copy(), self.products.copy()
        cells = 3 * len(terms) + products[0, :1].size
        with np.errstate(all="ignore"):
            for c, positions in blocks_by_class(targets, len(origin), cells):
                block, weight = load(positions), targets.weight[positions] * (-1 if forget else 1)
                if not forget:
                    place_origin(origin[c], sums[0, 0, c] == 0, block)
                block -= origin[c]
                add_exactly(sums[:, :, c], power_entries(block, weight))
                if products.size:
                    entries = block[:, :, None] * block[:, None, :] * weight[:, None, None]
                    add_exactly(products[:, c % products.shape[1]], entries)
        peaks = np.maximum(self.peaks, np.abs(sums[0]))
        moments = Moments(self.crossed, origin, sums, products, self.fitted, peaks)
        moments.require_finite(terms)
        return moments._settled(terms) if forget else moments

    def _settled(self, terms: Sequence[Term]) -> Moments:
        """Refuse what no rows could give, and clear the sums of a class that has no cells left."""
        weight, first, second = self.sums[0]
        slack = ROUNDING * self.peaks
        empty = weight <= slack[0]
        squares = second - first * first / np.where(empty, 1, weight)
        remainder = (np.abs(first) > np.sqrt(slack[0] * slack[2]) * 100) | (np.abs(second) > slack[2])
        impossible = (weight < -slack[0]) | np.where(empty, remainder, squares < -slack[2])
        for at in np.flatnonzero(impossible.any(axis=0)).tolist():
            cause = f'the count or the variance of "{terms[at].name}" in their class would go negative'
            raise never_learned(cause, terms[at].columns[0])
        origin, sums, products, fitted, peaks = self.origin, self.sums, self.products, self.fitted, self.peaks
        kept = ~empty
        settled = Moments(self.crossed, origin * kept, sums * kept, products, fitted * kept, peaks * kept)
        scale = np.sqrt(self._pooled(peaks[2]))
        scale[scale == 0] = 1
        scatter = (products[0] - settled._outer(settled.offset, settled.sums[0, 1])) / scale[:, None]
        if np.linalg.eigvalsh(scatter / scale[:, :, None]).min(initial=0) < -ROUNDING * len(terms):
            raise never_learned("the variance of a combination of the columns would go negative")
        return settled

    def require_finite(self, terms: Sequence[Term]) -> None:
        with np.errstate(all="ignore"):
            finite = np.isfinite(self.sums).all(axis=(0, 1, 2)) & np.isfinite(self.total_squares)
        if not finite.all():
            raise term_too_large(terms[int(finite.argmin())])

    def of_classes(self, sources: Ints) -> Moments:
        products = select(self.products, sources, 1) if self.crossed == "per_class" else self.products
        origin, sums, fitted, peaks = (select(each, sources, -2) for each in self._by_class_and_term)
        return Moments(self.crossed, origin, sums, products, fitted, peaks)

    def of_terms(self, sources: Ints, weights: Floats) -> Moments:
        """A new term, at -1, was 0 in all rows so far. `weights` are those of the classes."""
        products = select(select(self.products, sources, 2), sources, 3)
        origin, sums, fitted, peaks = (select(each, sources, -1) for each in self._by_class_and_term)
        sums[0, 0][:, sources < 0] = peaks[0][:, sources < 0] = weights[:, None]
        return Moments(self.crossed, origin, sums, products, fitted, peaks)

    @property
    def _by_class_and_term(self) -> tuple[Floats, ...]:
        return self.origin, self.sums, self.fitted, self.peaks

    def _outer(self, left: Floats, right: Floats) -> Floats:
        """Each class's outer product, in the shape of `products`."""
        if self.crossed == "per_class":
            return left[:, :, None] * right[:, None, :]
        return (left.T @ right)[None] if self.crossed == "shared" else self.products[0]

    def _pooled(self, by_class: Floats) -> Floats:
        """One row for each matrix of `products`."""
        pooled: Floats = by_class.sum(axis=0)[None] if self.crossed == "shared" else by_class
        return pooled[: self.products.shape[1]]

    @property
    def weight(self) -> Floats:
        """classes × terms, as are `offset` and `squares`."""
        weight: Floats = self.sums[0, 0]
        return weight

    @cached_property
    def offset(self) -> Floats:
        """The mean, less the origin."""
        offset: Floats = self.sums[0, 1] / np.where(self.weight > 0, self.weight, 1)
        return offset

    @cached_property
    def squares(self) -> Floats:
        """About the class's mean. Exactly 0 where rounding alone is left."""
        squares = self.sums[0, 2] - self.sums[0, 1] * self.offset
        return np.where(squares <= self._noise, 0, squares)

    @cached_property
    def _noise(self) -> Floats:
        noise: Floats = _SINGLE_PRECISION * (self.fitted + np.abs(self.sums[0, 2]))
        noise += _DOUBLED_PRECISION * self.peaks[2]
        return noise

    @cached_property
    def mean(self) -> Floats:
        """Of each term, over all classes."""
        anchor = self.origin[self.weight.argmax(axis=0), np.arange(self.origin.shape[1])]
        total = self.weight.sum(axis=0)
        mean: Floats = anchor + (self.weight * self.means_from(anchor)).sum(axis=0) / np.where(
            total, total, 1
        )
        return mean

    def means_from(self, point: Floats) -> Floats:
        """Each class's means less a point, with all their digits where both are far from zero."""
        return np.where(self.weight > 0, (self.origin - point) + self.offset, 0)

    @cached_property
    def total_squares(self) -> Floats:
        """Of each term, about the mean of all classes. Exactly 0 for a constant."""
        between = (self.weight * self.means_from(self.mean) ** 2).sum(axis=0)
        total = self.squares.sum(axis=0) + between
        return np.where(total <= self._noise.sum(axis=0), 0, total)

    @cached_property
    def scatter(self) -> Floats:
        """The products about each class's means."""
        squares, diagonal = self._pooled(self.squares), np.arange(self.origin.shape[1])
        raw = self.products[0] - self._outer(self.offset, self.sums[0, 1])
        scatter: Floats = (
            (raw + raw.transpose(0, 2, 1)) / 2 * (squares[:, None] > 0) * (squares[..., None] > 0)
        )
        scatter[:, diagonal, diagonal] = squares
        return scatter

    def lost_digits(self, terms: Sequence[Term]) -> list[Notice]:
        """A warning for each number whose spread lay nearly all in rows that were fitted and forgotten."""
        lost = self.total_squares < _DIGITS_WORTH_A_WARNING * self._noise.sum(axis=0)
        message = (
            'Forgotten rows held nearly all the spread of "{}", so what is left of it is known to few digits.'
            " Unless it is now constant, train again on the rows that remain."
        )
        numbers = [term for term, gone in zip(terms, lost, strict=True) if gone and term.level is None]
        return [Notice("precision_lost", message.format(term.name), term.columns[0]) for term in numbers]


def _matrices(crossed: Crossed, classes: int) -> int:
    return {"none": 0, "shared": 1, "per_class": classes}[crossed]
