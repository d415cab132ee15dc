"""Which of a dataset's columns a job reads as they were sent, and by whose rules."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from app.batch.matching import Matching, match_columns
from app.datasets.dataset import ColumnSummary, Dataset
from app.settings import Settings
from app.training.originals import Originals, has_times, not_reread, warned_of, was_blanked
from models.cells.column import LATEST_FOLDING, AsSent, Column, ColumnFacts
from models.cells.numbers import read_number
from models.cells.values import marked_numbers
from models.export.spellings import trained_spellings
from models.model import Model
from models.notices import Notice
from models.training.columns import is_named_like_id


def feature_sources(model: Model[Any], columns: Sequence[Column], dataset: Dataset) -> Matching:
    """The sources of these columns of a model, and what there is to say about reading them."""
    matching, levels = match_columns(model, dataset), trained_spellings(model)
    summaries = {summary.facts.column.name: summary for summary in dataset.columns}
    sources, warnings = {}, list(matching.warnings)
    for column in columns:
        if (stored := matching.sources.get(column.name)) is None or column.name in sources:
            continue
        summary = summaries[stored.name]
        sources[column.name] = (
            _source(dataset, summary, column, levels[column.name]) if dataset.has_originals else stored
        )
        if dataset.has_originals and summary.told.type in ("number", "date"):
            warnings += warned_of(dataset, stored.name, "unreadable_cells")
        if not dataset.has_originals and _may_read_otherwise(dataset, summary.facts, column):
            warnings.append(not_reread(stored.name, "a row may get another answer than /predict gives"))
    return Matching(sources, warnings)


def _source(dataset: Dataset, summary: ColumnSummary, column: Column, levels: Sequence[str]) -> Column:
    """By what the upload was told, then by what the file proves, then by the model's rules."""
    stored, told, proved = summary.facts.column, summary.told, summary.proved
    type_chosen = told.type in ("number", "date")
    decimal = told.decimal or proved.decimal or column.decimal
    day_first = next(
        (said for said in (told.day_first, proved.day_first) if said is not None), column.day_first
    )
    missing = (*column.missing, *told.missing)
    if decimal != column.decimal:
        # Exponents have one reading under either mark.
        missing += tuple(f"{number:.17e}" for number in marked_numbers(column))
    overrules = (column.holds == "number" and not told.decimal and decimal != column.decimal) or (
        column.holds == "date" and told.day_first is None and day_first != column.day_first
    )
    rules = replace(stored, decimal=decimal, day_first=day_first, missing=missing)
    if type_chosen and column.holds == "text":
        return stored
    is_truth = column.holds == "boolean" or column.no_yes
    # An older version takes 1.0 for true, or for the level 1, only as a number.
    needs_number = (is_truth and not column.whole_levels) or (
        column.folding < LATEST_FOLDING
        and column.holds == "text"
        and summary.facts.whole
        and _are_bare(levels)
    )
    if needs_number and stored.type == "number" and not was_blanked(dataset, stored.name):
        return stored
    if not overrules and _is_stored_alike(summary.facts, rules, column):
        return stored
    return AsSent.of(rules, type_chosen=type_chosen, overrules=overrules)


def _are_bare(levels: Sequence[str]) -> bool:
    """Whether the whole numbers among them are written as 7, and not as 7.00 or 007."""
    numbers = ((level, read_number(level, ".")) for level in levels)
    return all(number is None or number % 1 or level == str(int(number)) for level, number in numbers)


def _is_stored_alike(facts: ColumnFacts, rules: Column, column: Column) -> bool:
    """Where reading again cannot give another value, the stored cells are quicker."""
    stored = facts.column
    if stored.holds == column.holds == "text":
        return set(stored.missing) <= set(rules.missing)
    is_plain = not (facts.missing or stored.units or column.units)
    return stored.type == column.type == "number" and is_plain and stored.decimal == rules.decimal


def _may_read_otherwise(dataset: Dataset, facts: ColumnFacts, column: Column) -> bool:
    stored = facts.column
    if facts.distinct == 0:
        return was_blanked(dataset, stored.name)
    if was_blanked(dataset, stored.name) and not set(stored.missing) <= set(column.missing):
        return True
    if stored.holds == "text":
        return False
    if stored.holds != column.holds:
        return not (stored.holds == "boolean" and column.no_yes)
    is_guessed = bool(warned_of(dataset, stored.name, "ambiguous_number", "ambiguous_date"))
    if column.holds == "date":
        is_moved = column.local_clock and has_times(facts)
        return is_moved or (is_guessed and stored.day_first != column.day_first)
    has_other_mark = stored.decimal != column.decimal and (is_guessed or not facts.whole)
    return has_other_mark or not set(stored.units) <= set(column.units)


def kept_sources(
    settings: Settings, dataset: Dataset, kept: Sequence[Column], features: Matching, *, as_typed: bool
) -> tuple[list[Column], list[Notice]]:
    """A column is kept as it is stored, unless storing it merged two cells, blanked one, or gave
    them another meaning than the model does."""
    read = {source.name: source for source in features.sources.values()}
    summaries = {summary.facts.column.name: summary for summary in dataset.columns}
    sources: list[Column] = []
    notices = []
    for column in kept:
        summary = summaries[column.name]
        typed = as_typed or _is_read_otherwise(column, read.get(column.name, column))
        if dataset.has_originals and (typed or _is_spoiled(Originals(settings, dataset, summary))):
            sources.append(AsSent.of(column))
            continue
        sources.append(column)
        if column.holds == "number" and not summary.facts.whole and is_named_like_id(column.name):
            message = (
                f'"{column.name}" is kept as numbers, so an id such as 1001.10 comes back as 1001.1. '
                'Pass "as_typed": true to keep the cells as they were typed.'
            )
            notices.append(Notice("kept_as_numbers", message, column.name))
        if not dataset.has_originals and _may_be_spoiled(dataset, summary.facts, as_typed=as_typed):
            notices.append(
                not_reread(column.name, "they are kept as the values that the upload made of them")
            )
    return sources, notices


def _is_read_otherwise(stored: Column, read: Column) -> bool:
    if stored.holds == "date":
        return None not in (stored.day_first, read.day_first) and stored.day_first != read.day_first
    return stored.holds == "number" and stored.decimal != read.decimal


def _is_spoiled(originals: Originals) -> bool:
    _, has_words = originals.blanked()
    return has_words or originals.merges()


def _may_be_spoiled(dataset: Dataset, facts: ColumnFacts, *, as_typed: bool) -> bool:
    """Numbers that nearly all differ may be ids, of which two were merged."""
    present = facts.rows - facts.missing
    may_merge = facts.column.holds == "number" and 0.5 * present < facts.distinct < present
    return may_merge or (as_typed and facts.column.holds != "text") or was_blanked(dataset, facts.column.name)
