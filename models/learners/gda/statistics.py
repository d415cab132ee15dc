"""The sufficient statistics of discriminant analysis.

They are kept for every level, the first included, so that levels can come and go with feedback.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from models.arrays import Floats, Ints
from models.cells.column import Column, Folding
from models.cells.values import level_key
from models.features.category_terms import CategoryTerms
from models.features.encoder import Encoder
from models.features.examples import Examples
from models.features.gap_terms import GapTerms
from models.features.levels import SECONDS_A_DAY
from models.features.number_terms import NumberTerms, count_monomials
from models.features.part import Part, Term
from models.features.rows import Rows, number_names
from models.learners.learner import Training
from models.summaries.class_levels import ALL_ROWS, LevelCounts, class_weights, count_gaps, without_gaps
from models.summaries.class_moments import Crossed, Moments
from models.summaries.counts import Counts


class ClassCounts(Struct, frozen=True):
    """The rows, gaps and levels of each class. They decide which terms there are."""

    gaps: Counts[str]
    levels: tuple[LevelCounts, ...]

    @classmethod
    def of(cls, features: tuple[Column, ...], classes: int, examples: Examples) -> ClassCounts:
        gaps = count_gaps(examples, number_names(features), classes)
        return cls(gaps, LevelCounts.of_columns(examples, features, classes))

    def merge(self, other: ClassCounts) -> ClassCounts:
        return ClassCounts(
            self.gaps.merge(other.gaps), tuple(map(LevelCounts.merge, self.levels, other.levels))
        )

    def without(self, other: ClassCounts) -> ClassCounts:
        gaps = without_gaps(self.gaps, other.gaps)
        return ClassCounts(gaps, tuple(map(LevelCounts.without, self.levels, other.levels)))

    def of_classes(self, sources: Ints) -> ClassCounts:
        return ClassCounts(
            self.gaps.of_classes(sources), tuple(each.of_classes(sources) for each in self.levels)
        )

    @property
    def weights(self) -> Floats:
        return class_weights(self.gaps)

    def encoder(self, numbers: tuple[NumberTerms, ...]) -> Encoder:
        """Every level has a term, and a missing date is in none of them."""
        gaps = tuple(name for part in numbers for name in part.columns if name in self.gaps.keys)
        parts: list[Part] = [*numbers, *[GapTerms(gaps)] * bool(gaps)]
        for each in self.levels:
            levels, gap_is_level = each.table()[0], each.has_gaps and not each.calendar
            zeros = np.zeros(len(levels) + gap_is_level)
            parts.append(
                CategoryTerms(
                    each.column.name,
                    levels,
                    zeros,
                    gap_is_level,
                    calendar=each.calendar,
                    folding=each.column.folding,
                )
            )
        return Encoder(tuple(parts))


class Statistics(Struct, frozen=True, dict=True):
    """`moments` are of the terms of `encoder`. `numbers` hold the fill values, which feedback keeps."""

    census: ClassCounts
    numbers: tuple[NumberTerms, ...]
    moments: Moments

    def __post_init__(self) -> None:
        classes, terms = self.moments.origin.shape
        tables = (self.census.gaps, *(each.counts for each in self.census.levels))
        if {table.weights.shape[1] for table in tables} != {classes} or terms != self.encoder.width:
            raise ValueError("the counts and the moments must be of the same classes and terms")
        if self.moments.crossed == "none":
            raise ValueError("the moments need their products")

    @cached_property
    def encoder(self) -> Encoder:
        return self.census.encoder(self.numbers)

    def with_rows(self, examples: Examples, census: ClassCounts, *, forget: bool) -> Statistics:
        """`census` is of the rows that there will then be."""
        wide = self if forget else self._for_terms_of(census)
        load = partial(_load, wide.encoder, examples.rows)
        moments = wide.moments.with_rows(load, examples.targets, wide.encoder.terms(), forget=forget)
        return replace(wide, moments=moments)._for_terms_of(census)

    def of_classes(self, sources: Ints) -> Statistics:
        return Statistics(self.census.of_classes(sources), self.numbers, self.moments.of_classes(sources))

    def _for_terms_of(self, census: ClassCounts) -> Statistics:
        key = partial(_key, next((each.column.folding for each in census.levels), 1))
        place = {key(term): at for at, term in enumerate(self.encoder.terms())}
        sources = np.array(
            [place.get(key(term), -1) for term in census.encoder(self.numbers).terms()], np.intp
        )
        return Statistics(census, self.numbers, self.moments.of_terms(sources, self.census.weights))


def _key(folding: Folding, term: Term) -> tuple[tuple[str, ...], str | None]:
    return term.columns, term.level and level_key(term.level, folding)


def _load(encoder: Encoder, rows: Rows, positions: Ints) -> Floats:
    part = encoder.parts[0] if len(encoder.parts) == 1 else None
    if part is not None and part.is_identity and part.columns == rows.number_names:
        # Without gap terms there are no gaps, so the numbers are their own terms.
        return rows.numbers.take(positions, axis=0)
    return encoder.encode(rows.take(positions)).dense


@dataclass(frozen=True)
class Summariser:
    """How rows become moments."""

    census: ClassCounts
    numbers: tuple[NumberTerms, ...]
    crossed: Crossed

    @classmethod
    def of(cls, training: Training, crossed: Crossed) -> Summariser:
        count = partial(ClassCounts.of, training.features, len(training.target.classes))
        census = training.examples.map_reduce(count, ClassCounts.merge)
        names = number_names(training.features)
        # Only gaps need the means before the moments give them.
        means = np.zeros(len(names)) if census.gaps.keys == (ALL_ROWS,) else training.survey.numbers.mean
        fill = dict(zip(names, means.tolist(), strict=True))
        numbers = []
        for kind, degree, unit in (("number", training.encoding.polynomial, 1), ("date", 1, SECONDS_A_DAY)):
            if columns := tuple(column.name for column in training.features if column.type == kind):
                width, own = (
                    count_monomials(len(columns), degree),
                    np.array([fill[c] for c in columns]) / unit,
                )
                numbers.append(
                    NumberTerms(columns, own, np.zeros(width), np.ones(width), degree, float(unit))
                )
        return cls(census, tuple(numbers), crossed)

    @cached_property
    def encoder(self) -> Encoder:
        return self.census.encoder(self.numbers)

    def summarise(self, examples: Examples) -> Moments:
        load, classes = partial(_load, self.encoder, examples.rows), self.census.gaps.weights.shape[1]
        return Moments.of(load, examples.targets, classes, self.encoder.width, self.crossed)

    def statistics(self, moments: Moments) -> Statistics:
        moments.require_finite(self.encoder.terms())
        numbers = tuple(
            replace(part, fill=moments.mean[span][: len(part.columns)])
            for part, span in self.encoder.spans
            if isinstance(part, NumberTerms)
        )
        return Statistics(self.census, self.numbers if len(self.census.gaps.keys) > 1 else numbers, moments)
