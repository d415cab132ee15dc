"""What a linear regression keeps: its sufficient statistics, which stay valid as rows come and go."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from msgspec import Struct

from models.arrays import Bools, Floats, Ints, require_shape
from models.cells.column import Column
from models.features.category_terms import CategoryTerms
from models.features.encoder import Encoder
from models.features.growth import places_in
from models.features.levels import CALENDAR
from models.features.part import Part
from models.learners.learner import Training
from models.learners.penalised import centre_of, encoded
from models.summaries.gram import FIRST_TERM, Gram


class SufficientStatistics(Struct, frozen=True):
    """Every level has a term here, and a row that is in no level has none, whatever the model makes of it."""

    encoder: Encoder
    origin: Floats
    gram: Gram

    def __post_init__(self) -> None:
        require_shape("origin", self.origin, FIRST_TERM + self.encoder.width)
        require_shape("gram", self.gram.rounding, len(self.origin))
        if not self.gram.weight > 0:
            raise ValueError("the statistics hold no rows")

    @classmethod
    def of(
        cls, training: Training, encoder: Encoder, origin: Floats, *, precise: bool
    ) -> SufficientStatistics:
        summarise = partial(Gram.precise if precise else Gram.of, origin)
        return cls(encoder, origin, encoded(training, encoder).map_reduce(summarise, Gram.merge))

    def places(self, encoder: Encoder) -> Ints:
        """The Gram matrix's columns for the target, the constant and the terms of `encoder`."""
        return np.append(range(FIRST_TERM), FIRST_TERM + places_in(encoder, self.encoder)).astype(np.intp)

    def keeping(self, kept: Bools) -> SufficientStatistics:
        """Without the levels, words and gaps that no row holds any more."""
        parts = [part.subset(kept[span]) for part, span in self.encoder.spans]
        encoder = Encoder.of(parts, standardize=self.encoder.standardize)
        places = self.places(encoder)
        return SufficientStatistics(encoder, self.origin[places], self.gram.take(places))

    def view(self, *, drop_first: bool) -> View:
        """As the encoder that a fit on these rows would learn, but for the fill values and idf."""
        means = (self.origin + self.gram.means)[FIRST_TERM:]
        spreads = np.sqrt(self.gram.variances[FIRST_TERM:])
        parts = [
            part.refitted(means[span], spreads[span], drop_first=drop_first)
            for part, span in self.encoder.spans
            if not (isinstance(part, CategoryTerms) and part.calendar and len(part.levels) < 2)
        ]
        encoder = Encoder.of(parts, standardize=self.encoder.standardize)
        return View(encoder, self.places(encoder), *_date_gaps(encoder))


@dataclass(frozen=True, slots=True)
class View:
    """A model's terms, from the statistics': chosen by `places`, then given `shares` of their `sources`."""

    encoder: Encoder
    places: Ints
    sources: Ints
    shares: Floats

    def of(self, gram: Gram) -> Gram:
        chosen = gram.take(self.places)
        return chosen.mixed(self.sources, self.shares) if self.shares.any() else chosen


def statistics_encoder(training: Training, encoder: Encoder) -> Encoder:
    """From the encoder with every level. A date has each calendar unit, even one with a single level."""
    parts: list[Part] = [part for part in encoder.parts if part.measures or part.marks_gaps]
    for column in training.features:
        parts += _parts_of(column, training, encoder.parts)
    return Encoder.of(parts, standardize=encoder.standardize)


def _parts_of(column: Column, training: Training, parts: Sequence[Part]) -> list[Part]:
    if column.type != "date":
        return [p for p in parts if not (p.measures or p.marks_gaps) and p.columns[0] == column.name]
    seen = {unit: training.survey.calendars[column.name, unit].weights for unit in CALENDAR}
    levels = {unit: tuple(level for level in CALENDAR[unit] if level in seen[unit]) for unit in CALENDAR}
    return [
        CategoryTerms(column.name, own, np.zeros(len(own)), calendar=unit) for unit, own in levels.items()
    ]


def origin_for(training: Training, encoder: Encoder, *, intercept: bool) -> Floats:
    """Near the target and the numbers, so that little cancels. Counts stay counts."""
    if not intercept:
        return np.zeros(FIRST_TERM + encoder.width)
    return np.append([training.survey.target_sum / training.survey.weight, 0], centre_of(encoder))


def _date_gaps(encoder: Encoder) -> tuple[Ints, Floats]:
    """A missing date counts as the average month: each month's term gains its share of the gap's term."""
    sources, shares = np.zeros(FIRST_TERM + encoder.width, np.intp), np.zeros(FIRST_TERM + encoder.width)
    gaps: dict[str, int] = {}
    for part, span in encoder.spans:
        if part.marks_gaps:
            gaps = {column: place for place, column in enumerate(part.columns, FIRST_TERM + span.start)}
        elif isinstance(part, CategoryTerms) and part.calendar and part.column in gaps:
            sources[FIRST_TERM:][span], shares[FIRST_TERM:][span] = gaps[part.column], part.typical
    return sources, shares


class Leverage(Struct, frozen=True):
    """(XᵀX + λD)⁻¹ = root rootᵀ, over the constant and the terms measured from `origin`."""

    origin: Floats
    root: Floats

    def __post_init__(self) -> None:
        require_shape("origin", self.origin, self.origin.size)
        require_shape("root", self.root, self.origin.size + 1, self.origin.size + 1)


class Noise(Struct, frozen=True):
    """The unbiased estimate of the target's variance about the line."""

    variance: float
    degrees_of_freedom: float

    def __post_init__(self) -> None:
        if not (self.variance >= 0 and self.degrees_of_freedom > 0):
            raise ValueError("the noise is out of range")


class LinearRegressionState(Struct, frozen=True):
    """`intercept` has the digits that the score's own, being a difference, may lack."""

    intercept: float
    dropped: tuple[int, ...] = ()
    leverage: Leverage | None = None
    noise: Noise | None = None
    # Under its stored name.
    ledger: SufficientStatistics | None = None
    # Robust or clustered standard errors, the intercept's first. They are all 0 once rows have been learned.
    sandwich: Floats | None = None
