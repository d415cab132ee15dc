"""The names of a table's columns."""

import re
from itertools import chain, count

from app.datasets.limits import cell_too_long
from app.datasets.reading.source import Reading, Source
from models.cells.values import quoted
from models.notices import Refusal


def column_names(reading: Reading, source: Source) -> list[str]:
    """A name of its own for each column: the option's or the header's, or else one that is made up."""
    given = [re.sub(r"\s*[\r\n]\s*", " ", name).strip().strip("\ufeff") for name in source.header]
    if chosen := reading.options.column_names:
        if len(chosen) > len(given) or any(given[len(chosen) :]):
            raise wrong_name_count(len(chosen), len(given))
        given[: len(chosen)] = chosen
    if max(map(len, given), default=0) > reading.settings.max_cell_length:
        raise cell_too_long(reading.settings, "The header", None, None)
    taken, names = set(given), dict[str, None]()
    for position, name in enumerate(given, 1):
        unique = name
        if not name or name in names:
            stem = name or f"column_{position}"
            unique = next(n for n in chain([stem], (f"{stem}_{k}" for k in count(2))) if n not in taken)
            taken.add(unique)
        if name and unique != name:
            message = f"The name {quoted(name)} comes twice, so column {position} is called {quoted(unique)}."
            reading.warn("column_renamed", message, unique)
        names[unique] = None
    return list(names)


def wrong_name_count(names: int, columns: int) -> Refusal:
    message = f"The option columns gives {names} name(s), but the table has {columns} columns. Name each one."
    return Refusal("invalid_option", message)
