"""The sufficient statistics of least squares, in terms that stay valid as rows come and go."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from models.arrays import Bools, Floats, Ints, require_shape
from models.cells.column import Column
from models.features.category_terms import CategoryTerms
from models.features.encoder import Encoder, Part
from models.features.examples import Examples
from models.features.growth import places_in
from models.features.levels import CALENDAR
from models.features.number_terms import GapTerms, NumberTerms
from models.features.word_terms import WordTerms
from models.learners.learner import Training
from models.learners.penalised import centre_of, encoded
from models.summaries.gram import FIRST_TERM, Gram


class Ledger(Struct, frozen=True):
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
    def of(cls, training: Training, encoder: Encoder, origin: Floats, *, precise: bool) -> Ledger:
        summarise = partial(Gram.precise if precise else Gram.of, origin)
        return cls(encoder, origin, encoded(training, encoder).fold(summarise, Gram.merge))

    def places(self, encoder: Encoder) -> Ints:
        """The Gram matrix's columns for the target, the constant and the terms of `encoder`."""
        return np.append(range(FIRST_TERM), FIRST_TERM + places_in(encoder, self.encoder)).astype(np.intp)

    def keeping(self, kept: Bools) -> Ledger:
        """Without the levels, words and gaps that no row holds any more."""
        parts = [_keeping(part, kept[span]) for part, span in self.encoder.spans]
        encoder = Encoder.of(parts, standardize=self.encoder.standardize)
        places = self.places(encoder)
        return Ledger(encoder, self.origin[places], self.gram.take(places))

    def view(self, *, drop_first: bool) -> View:
        """As the encoder that a fit on these rows would learn, but for the fill values and idf."""
        means = (self.origin + self.gram.means)[FIRST_TERM:]
        spreads = np.sqrt(self.gram.variances[FIRST_TERM:])
        parts = [
            _refitted(part, means[span], spreads[span], drop_first)
            for part, span in self.encoder.spans
            if not (isinstance(part, CategoryTerms) and part.calendar and len(part.levels) < 2)
        ]
        encoder = Encoder.of(parts, standardize=self.encoder.standardize)
        return View(encoder, self.places(encoder), *_date_gaps(encoder))


@dataclass(frozen=True, slots=True)
class View:
    """A model's terms, from a ledger's: chosen by `places`, then given `shares` of their `sources`."""

    encoder: Encoder
    places: Ints
    sources: Ints
    shares: Floats

    def of(self, gram: Gram) -> Gram:
        chosen = gram.take(self.places)
        return chosen.mixed(self.sources, self.shares) if self.shares.any() else chosen


def ledger_encoder(training: Training, encoder: Encoder) -> Encoder:
    """From the encoder with every level. A date has each calendar unit, even one with a single level."""
    parts: list[Part] = [part for part in encoder.parts if isinstance(part, NumberTerms | GapTerms)]
    for column in training.features:
        parts += _parts_of(column, training, encoder.parts)
    return Encoder.of(parts, standardize=encoder.standardize)


def _parts_of(column: Column, training: Training, parts: Sequence[Part]) -> list[Part]:
    if column.type != "date":
        return [p for p in parts if isinstance(p, CategoryTerms | WordTerms) and p.column == column.name]
    seen = {unit: training.survey.calendars[column.name, unit].weights for unit in CALENDAR}
    levels = {unit: tuple(level for level in CALENDAR[unit] if level in seen[unit]) for unit in CALENDAR}
    return [
        CategoryTerms(column.name, own, np.zeros(len(own)), calendar=unit) for unit, own in levels.items()
    ]


def origin_for(training: Training, encoder: Encoder, *, intercept: bool) -> Floats:
    """Near the target and the numbers, so that little cancels. Counts stay counts."""
    if not intercept:
        return np.zeros(FIRST_TERM + encoder.width)
    level = training.examples.fold(_target_sum, operator.add) / training.survey.weight
    return np.append([level, 0], centre_of(encoder))


def _target_sum(chunk: Examples) -> float:
    return float(chunk.answers.weight @ chunk.answers.target)


def _refitted(part: Part, means: Floats, spreads: Floats, drop_first: bool) -> Part:
    if isinstance(part, NumberTerms):
        return replace(part, typical=means, spread=np.where(spreads > 0, spreads, 1.0))
    if isinstance(part, CategoryTerms):
        return replace(part, typical=(means / means.sum())[drop_first:], drop_first=drop_first)
    return part


def _keeping(part: Part, kept: Bools) -> Part:
    def among(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name, stays in zip(names, kept.tolist(), strict=False) if stays)

    if isinstance(part, GapTerms):
        return GapTerms(among(part.columns))
    if isinstance(part, WordTerms):
        return replace(part, words=among(part.words), idf=None if part.idf is None else part.idf[kept])
    if isinstance(part, CategoryTerms):
        missing = part.missing_is_level and bool(kept[-1])
        left = replace(part, levels=among(part.levels), typical=part.typical[kept], missing_is_level=missing)
        others = (spelling for spelling in part.other_spellings if left.index.find(spelling) is not None)
        return replace(left, other_spellings=tuple(others))
    return part


def _date_gaps(encoder: Encoder) -> tuple[Ints, Floats]:
    """A missing date counts as the average month: each month's term gains its share of the gap's term."""
    sources, shares = np.zeros(FIRST_TERM + encoder.width, np.intp), np.zeros(FIRST_TERM + encoder.width)
    gaps: dict[str, int] = {}
    for part, span in encoder.spans:
        if isinstance(part, GapTerms):
            gaps = {column: place for place, column in enumerate(part.columns, FIRST_TERM + span.start)}
        elif isinstance(part, CategoryTerms) and part.calendar and part.column in gaps:
            sources[FIRST_TERM:][span], shares[FIRST_TERM:][span] = gaps[part.column], part.typical
    return sources, shares
