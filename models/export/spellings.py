"""The ways a level may be written, for systems that cannot fold case as the service does."""

import unicodedata
from collections.abc import Sequence

from models.cells.column import Column
from models.cells.values import TRUTHS, cell_reader, label_of
from models.features.levels import index_levels


def slots_by_spelling(column: Column, levels: Sequence[str], missing: int) -> dict[str, int]:
    """The slot of each usual spelling of the levels and of a gap, as the service would read it."""
    read, index = cell_reader(column), index_levels(levels, column.folding)
    slots = {}
    for written in (*levels, *TRUTHS, *column.missing, ""):
        cases = (written, written.lower(), written.upper(), written.title(), written.capitalize())
        for spelling in (*cases, unicodedata.normalize("NFD", written)):
            level = read(spelling)
            slot = missing if level is None else index.find(str(level))
            if slot is not None:
                slots[spelling] = slot
    return slots


def slots_by_value(column: Column, levels: Sequence[str]) -> dict[float, int]:
    """For a category coded as numbers. A word that feedback brought to it can be in no numeric column."""
    labels = (label_of(column, level) for level in levels)
    return {float(label): slot for slot, label in enumerate(labels) if not isinstance(label, str)}
