"""An encoder that takes in the levels, words and gaps of new rows. What it knew is encoded as before."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from models.arrays import Ints
from models.cells.column import Column
from models.features.category_terms import CategoryTerms
from models.features.encoder import Encoder, Part
from models.features.examples import Examples
from models.features.levels import CALENDAR, merge_spellings, sort_levels
from models.features.number_terms import GapTerms, NumberTerms
from models.features.rows import number_names
from models.features.survey import Survey, Tally
from models.features.word_terms import WordTerms


def grow_encoder(encoder: Encoder, columns: Sequence[Column], examples: Examples, weight: float) -> Encoder:
    """`weight` is that of the rows seen before, from which a new word gets its idf."""
    survey = Survey.of(columns, examples)
    gaps = {name for part in encoder.parts if isinstance(part, GapTerms) for name in part.columns}
    gaps |= {name for name, has in zip(number_names(columns), survey.numbers.has_gaps, strict=True) if has}
    parts: list[Part] = [part for part in encoder.parts if isinstance(part, NumberTerms)]
    parts.append(GapTerms(tuple(name for name in number_names(columns) if name in gaps)))
    for column in columns:
        for part in encoder.parts:
            if isinstance(part, WordTerms) and part.column == column.name:
                parts.append(_grow_words(part, survey.tallies[column.name], weight + survey.weight))
            elif isinstance(part, CategoryTerms) and part.column == column.name:
                parts.append(_grow_levels(part, column, survey))
    return Encoder.of(parts, standardize=encoder.standardize)


def places_in(encoder: Encoder, other: Encoder) -> Ints:
    """Where each term of `encoder` stands among those of `other`, which has them all."""
    place = {term: position for position, term in enumerate(other.terms())}
    return np.array([place[term] for term in encoder.terms()], np.intp)


def _grow_levels(part: CategoryTerms, column: Column, survey: Survey) -> CategoryTerms:
    tally = survey.calendars[column.name, part.calendar] if part.calendar else survey.tallies[column.name]
    new = [level for level in merge_spellings(column, tally.weights) if part.index.find(level) is None]
    # The level that has no term stays first.
    first, rest = part.levels[: part.drop_first], [*part.levels[part.drop_first :], *new]
    rest = sorted(rest, key=CALENDAR[part.calendar].index) if part.calendar else sort_levels(column, rest)
    missing_is_level = part.missing_is_level or (tally.missing > 0 and not part.calendar)
    shares = dict(zip((term.level for term in part.terms()), part.typical.tolist(), strict=True))
    slots = [*first, *rest, *[""] * missing_is_level][part.drop_first :]
    spelled = [f"{part.calendar}={level}" for level in slots] if part.calendar else slots
    typical = np.array([shares.get(level, 0.0) for level in spelled])
    others = tuple(sorted({*part.other_spellings, *tally.weights} - {*first, *rest}))
    return replace(
        part,
        levels=(*first, *rest),
        typical=typical,
        missing_is_level=missing_is_level,
        other_spellings=others,
    )


def _grow_words(part: WordTerms, tally: Tally, weight: float) -> WordTerms:
    new = [word for word in tally.weights if word not in part.index]
    if not new:
        return part
    words = [*part.words, *new]
    order = sorted(range(len(words)), key=words.__getitem__)
    new_idf = 1 + np.log((1 + weight) / (1 + np.array([tally.weights[word] for word in new])))
    idf = None if part.idf is None else np.append(part.idf, new_idf)[order]
    return replace(part, words=tuple(words[place] for place in order), idf=idf)
