"""Learn an encoder from the training rows."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from models.arrays import Floats
from models.cells.column import Column
from models.chunks import Chunks
from models.features.category_terms import CategoryTerms
from models.features.encoder import KINDS, Encoder, Encoding
from models.features.examples import Examples
from models.features.gap_terms import GapTerms
from models.features.levels import CALENDAR, SECONDS_A_DAY, CalendarUnit, index_levels, merge_spellings
from models.features.number_terms import NumberTerms, expand, fill_gaps
from models.features.part import Part
from models.features.rows import number_names
from models.features.survey import ColumnMoments, Survey, Tally
from models.features.word_terms import WordTerms
from models.features.words import is_pair
from models.notices import Refusal, setting


def learn_encoder(
    examples: Chunks[Examples],
    columns: Sequence[Column],
    survey: Survey,
    encoding: Encoding,
    *,
    drop_first: bool,
) -> Encoder:
    """The order of the terms is: numbers, dates' trends, gaps, levels, then whatever is sparse."""
    numbers = _number_terms(columns, survey, "number")
    parts: list[Part] = [
        _with_products(numbers, examples, encoding.polynomial) if numbers.columns else numbers,
        _number_terms(columns, survey, "date"),
        GapTerms(
            tuple(n for n, gaps in zip(number_names(columns), survey.numbers.has_gaps, strict=True) if gaps)
        ),
    ]
    for column in columns:
        if column.type == "category":
            tally, reference = survey.tallies[column.name], encoding.reference.get(column.name)
            parts.append(category_terms(column, tally, drop_first=drop_first, reference=reference))
        elif column.type == "text":
            parts.append(_word_terms(column, examples, survey, encoding))
        elif column.type == "date":
            seen = {unit: survey.calendars[column.name, unit] for unit in CALENDAR}
            parts += [
                _calendar_terms(column, u, t, drop_first) for u, t in seen.items() if len(t.weights) > 1
            ]
    parts += [part for kind in KINDS for part in kind.learned(columns, survey)]
    return Encoder.of(parts, standardize=encoding.standardize)


def _number_terms(columns: Sequence[Column], survey: Survey, column_type: str) -> NumberTerms:
    place = {name: position for position, name in enumerate(number_names(columns))}
    names = tuple(column.name for column in columns if column.type == column_type)
    positions = [place[name] for name in names]
    unit = SECONDS_A_DAY if column_type == "date" else 1.0
    mean = survey.numbers.mean[positions] / unit
    spread = _spread(survey.numbers.squares[positions] / unit**2, survey.weight)
    for name in np.array(names)[~np.isfinite(spread + mean)].tolist():
        message = (
            f'Column "{name}" holds numbers too large to square. Rescale it, or leave it out with "exclude".'
        )
        raise Refusal("overflow", message, name, remedy=setting(exclude=[name]))
    return NumberTerms(names, mean, mean, spread, unit=unit)


def _spread(squares: Floats, weight: float | Floats) -> Floats:
    """A constant term is left unscaled."""
    deviation = np.sqrt(squares / weight)
    return np.where(deviation == 0, 1.0, np.nan_to_num(deviation, nan=np.inf, posinf=np.inf))


def _with_products(numbers: NumberTerms, examples: Chunks[Examples], degree: int) -> NumberTerms:
    if degree == 1:
        return numbers
    terms = examples.map_reduce(partial(_survey_products, numbers, degree), ColumnMoments.merge)
    spread = _spread(terms.squares, terms.weight)
    if not np.isfinite(spread).all():
        message = (
            f'Powers up to {degree} of these numbers overflow. Lower "polynomial", or rescale the columns.'
        )
        raise Refusal("overflow", message)
    return NumberTerms(numbers.columns, numbers.fill, terms.mean, spread, degree)


def _survey_products(numbers: NumberTerms, degree: int, examples: Examples) -> ColumnMoments:
    with np.errstate(all="ignore"):
        terms = expand(fill_gaps(examples.rows.matrix(numbers.columns), numbers.fill), degree)
    return ColumnMoments.of(terms, examples.targets.weight)


def category_terms(
    column: Column, tally: Tally, *, drop_first: bool, reference: str | None = None
) -> CategoryTerms:
    levels = merge_spellings(column, tally.weights)
    first = None if reference is None else index_levels(levels, column.folding).find(reference)
    if first is not None:
        levels = dict([[*levels.items()][first]]) | levels
    weights = np.array([*levels.values(), *([tally.missing] if tally.missing else [])])
    shares = (weights / weights.sum())[drop_first:]
    others = tuple(sorted(tally.weights.keys() - levels.keys()))
    return CategoryTerms(
        column.name,
        tuple(levels),
        shares,
        tally.missing > 0,
        drop_first,
        None,
        column.folding,
        others,
        first is not None,
    )


def _calendar_terms(column: Column, unit: CalendarUnit, tally: Tally, drop_first: bool) -> CategoryTerms:
    """A missing date counts as the average here: the trend's gap term already marks it."""
    levels = tuple(level for level in CALENDAR[unit] if level in tally.weights)
    weights = np.array([tally.weights[level] for level in levels])
    return CategoryTerms(column.name, levels, (weights / weights.sum())[drop_first:], False, drop_first, unit)


def _word_terms(column: Column, examples: Chunks[Examples], survey: Survey, encoding: Encoding) -> WordTerms:
    """idf = 1 + ln((1 + rows) / (1 + rows with the word))."""
    rows_with = survey.tallies[column.name].weights
    if encoding.characters:
        rows_with = examples.map_reduce(partial(_tally_with_runs, column.name), Tally.merge).weights
    words = tuple(sorted(word for word in rows_with if encoding.ngrams > 1 or not is_pair(word)))
    idf = 1 + np.log((1 + survey.weight) / (1 + np.array([rows_with[word] for word in words], float)))
    return WordTerms(column.name, words, "tfidf", idf, encoding.characters)


def _tally_with_runs(column: str, examples: Examples) -> Tally:
    return Tally.of_words(examples.rows.words[column].with_runs(), examples.targets.weight)
