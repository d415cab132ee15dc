"""The ways a level may be written, for systems that cannot fold case as the service does."""

import string
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import msgspec

from models.cells.column import Column, Folding
from models.cells.values import MARKERS, TRUTHS, cell_reader, label_of, level_key
from models.features.category_terms import CategoryTerms
from models.features.levels import index_levels
from models.learners.rate import Statistics as RateStatistics
from models.model import Model
from models.summaries.class_levels import LevelCounts

_ASCII_LETTERS = dict(zip(string.ascii_uppercase, string.ascii_lowercase, strict=True))


def structs_in(part: object) -> Iterator[msgspec.Struct]:
    """The part and all parts within it."""
    if isinstance(part, msgspec.Struct):
        yield part
        part = msgspec.structs.astuple(part)
    if isinstance(part, dict):
        part = tuple(part.values())
    if isinstance(part, tuple):
        for member in part:
            if not isinstance(member, str | float):
                yield from structs_in(member)


def trained_spellings(model: Model[Any]) -> Mapping[str, list[str]]:
    """By column, each spelling of a level that the version holds, in its score or in its statistics."""
    seen: dict[str, list[str]] = defaultdict(list)
    for part in structs_in(model.fit):
        if isinstance(part, CategoryTerms):
            seen[part.column] += (*part.levels, *part.other_spellings)
        elif isinstance(part, LevelCounts):
            seen[part.column.name] += part.spellings.weights
        elif isinstance(part, RateStatistics):
            for column, spellings in zip(model.features, part.spellings, strict=True):
                seen[column.name] += spellings.weights
    return seen


def slots_by_spelling(
    column: Column, levels: Sequence[str], missing: int, trained: Iterable[str] = ()
) -> dict[str, int]:
    """The slot of each trained or usual spelling of the levels and of a gap, as the service would read it."""
    read, index = cell_reader(column), index_levels(levels, column.folding)
    markers = (*column.missing, *sorted(MARKERS)) if column.holds == "number" else column.missing
    slots = {}
    for written in dict.fromkeys((*levels, *trained, *TRUTHS, *markers, "")):
        cases = (written, written.lower(), written.upper(), written.title(), written.capitalize())
        forms = (unicodedata.normalize(form, written) for form in ("NFC", "NFD"))
        as_float = [f"{written}.0", f"{written}.00"] if written.removeprefix("-").isdigit() else []
        for spelling in dict.fromkeys((*cases, *forms, *as_float, level_key(written, column.folding))):
            level = read(spelling)
            slot = missing if level is None else index.find(str(level))
            if slot is not None:
                slots[spelling] = slot
    return slots


def slots_by_value(column: Column, levels: Sequence[str]) -> dict[float, int]:
    """For a category coded as numbers. A word that feedback brought to it can be in no numeric column."""
    labels = (label_of(column, level) for level in levels)
    return {float(label): slot for slot, label in enumerate(labels) if not isinstance(label, str)}


def fold_spellings(slots: Mapping[str, int], folding: Folding) -> tuple[dict[str, str], dict[str, int]]:
    """The letters to replace in a cell, one for one, and the slot of each spelling after that.

    >>> letters, slots = fold_spellings({"ÎLE": 0, "Île": 0}, 1)
    >>> letters["Î"], slots
    ('î', {'île': 0})
    """
    folds = _letter_folds(folding)
    used = {folds.get(letter, letter) for letter in set("".join(slots))}
    letters = _ASCII_LETTERS | {letter: fold for letter, fold in folds.items() if fold in used}
    folded = _translated(slots, letters)
    # The service looks for markers before it folds, so "ＮＡ" can be a level where "NA" is a gap.
    if len({key for key, _ in folded}) < len(set(folded)):
        return _ASCII_LETTERS, dict(_translated(slots, _ASCII_LETTERS))
    return letters, dict(folded)


def _translated(slots: Mapping[str, int], letters: dict[str, str]) -> list[tuple[str, int]]:
    table = str.maketrans(letters)
    return [(spelling.translate(table), slot) for spelling, slot in slots.items()]


@cache
def _letter_folds(folding: Folding) -> dict[str, str]:
    """Each character that `level_key` takes for one other character."""
    folds = {}
    for letter in map(chr, range(0x10000)):
        # Between digits, so that a space is not trimmed away.
        fold = level_key(f"0{letter}0", folding)[1:-1]
        fold = fold if len(fold) == 1 else letter.lower()
        if len(fold) == 1 and fold != letter:
            folds[letter] = fold
    return folds
