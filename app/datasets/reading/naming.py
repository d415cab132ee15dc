"""The names of a table's columns, and the columns that only name its rows."""

import re
from itertools import chain, count, islice

from app.datasets.limits import cell_too_long
from app.datasets.reading.source import Reading, Source
from models.cells.column import ColumnFacts
from models.cells.values import quoted
from models.notices import Refusal

# What pandas, Arrow, Dask, R and Spark call an index that had no name of its own.
_STAND_IN = re.compile(r"Unnamed: 0(\.\d+)*|__index_level_\d+__|__null_dask_index__|\.\.\.1|_c0|row\.?names")
# R's read.csv calls it X, which says so only beside the row names of the next write.csv.
_R_STAND_IN = re.compile(r"X(\.\d+)?")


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


def is_index(reading: Reading, source: Source, at: int, facts: ColumnFacts) -> bool:
    """Whether a column is a dataframe's index that does no more than tell its rows apart."""
    header, kind = source.header, facts.column.type
    if facts.missing or kind == "date":
        return False
    is_unique = facts.distinct >= facts.rows
    is_blank = any(header) and not any(islice(header, at + 1))
    is_read_back = not header[0] and all(map(_R_STAND_IN.fullmatch, header[1 : at + 1]))
    is_leading = is_blank or (at > 0 and is_read_back and is_unique and facts.whole)
    # Spark names every column of a file without a header so.
    is_stand_in = bool(_STAND_IN.fullmatch(header[at])) and "_c1" not in header
    if (is_leading or is_stand_in) and not reading.options.columns:
        # Frames that were joined end to end, or resampled, repeat their row numbers.
        return facts.whole or (is_unique and kind != "number")
    are_years = 1800 <= (facts.minimum or 0) <= (facts.maximum or 0) <= 2100
    return at in source.index and is_unique and (kind != "number" or (facts.whole and not are_years))
