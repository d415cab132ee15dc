"""From the evidence of a table's columns to the rules by which each is read."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from app.datasets.dataset import Rules
from app.datasets.reading.evidence import Evidence
from app.datasets.reading.source import Reading
from models.cells.column import Column, ColumnType, DecimalMark, LevelKind
from models.cells.names import Names
from models.cells.values import TRUTHS, quoted
from models.notices import Refusal

Choice = TypeVar("Choice")

# A column stays one of numbers or dates with this share of words, or with this many in a short one.
_WORD_SHARE = 0.1
_FEW = 3
FEW_LEVELS = 12


def asked_types(reading: Reading, names: Sequence[str]) -> dict[str, ColumnType]:
    known, types = Names(names), {}
    for asked, type in reading.options.column_types.items():
        if (name := known.find(asked)) is None:
            message = f"The option types names {quoted(asked)}, which is no column. {known.hint(asked)}"
            raise Refusal("no_such_column", message, asked)
        types[name] = type
    return types


def decide(reading: Reading, columns: Sequence[Evidence]) -> list[Column]:
    """Where a column's own cells leave a question open, the other columns answer it, or else a default."""
    options = reading.options
    holds = [_holds(evidence) for evidence in columns]
    numbers = [evidence for evidence, kind in zip(columns, holds, strict=True) if kind == "number"]
    dates = [evidence for evidence, kind in zip(columns, holds, strict=True) if kind == "date"]
    decimal = options.decimal or agreed(map(own_decimal, numbers))
    day_first = options.day_first if options.day_first is not None else agreed(map(own_order, dates))
    markers = sorted({marker for evidence in numbers + dates for marker in evidence.markers})
    decided = []
    for evidence, kind in zip(columns, holds, strict=True):
        column = Column(
            name=evidence.name,
            type=evidence.asked or (kind if kind == "number" or kind == "date" else "category"),
            missing=options.markers,
        )
        if column.type in ("category", "text"):
            shared = () if evidence.asked else markers
            column = replace(
                column, level_kind=kind, missing=tuple(dict.fromkeys([*column.missing, *shared]))
            )
        # Levels keep these too, for a training request that gives the column another type.
        if evidence.numbers and kind != "boolean":
            mark = options.decimal or own_decimal(evidence) or decimal or _usual_decimal(reading, evidence)
            column = replace(column, decimal=mark, units=tuple(sorted(evidence.units)))
        if evidence.dates:
            column = replace(column, day_first=_order(reading, evidence, day_first, decimal))
        decided.append(column)
    note_rules(reading, decided)
    return decided


def note_rules(reading: Reading, columns: Sequence[Column]) -> None:
    marks = (column.decimal for column in columns if column.type == "number")
    reading.read_as.decimal = reading.options.decimal or agreed(marks) or "."
    reading.read_as.day_first = agreed(column.day_first for column in columns if column.type == "date")


def grounds(
    reading: Reading, columns: Sequence[Column], evidence: Sequence[Evidence]
) -> list[dict[str, Rules]]:
    """Of each column's rules: what the upload was told, what the file proved, and what was guessed."""
    options, pairs = reading.options, list(zip(columns, evidence, strict=True))
    others_decimal = agreed(own_decimal(seen) for column, seen in pairs if column.holds == "number")
    others_order = agreed(own_order(seen) for column, seen in pairs if column.holds == "date")
    found = []
    for column, seen in pairs:
        told = Rules(
            type=seen.asked, decimal=options.decimal, day_first=options.day_first, missing=options.markers
        )
        needs_mark = bool(seen.signs.keys() & {"either_point", "either_comma"})
        needs_order = "either_order" in seen.signs
        has_order = seen.signs.keys() & {"day_first", "month_first"}
        mark = own_decimal(seen) or (others_decimal if needs_mark else None)
        proved = Rules(
            decimal=None if seen.signs.keys() >= {"point", "comma"} else mark,
            day_first=own_order(seen) if has_order or not needs_order else others_order,
        )
        is_order_open = needs_order and told.day_first is None and proved.day_first is None
        guessed = Rules(
            decimal=column.decimal if needs_mark and not (told.decimal or proved.decimal) else None,
            day_first=column.day_first if is_order_open else None,
        )
        found.append({"told": told, "proved": proved, "guessed": guessed})
    return found


def agreed(choices: Iterable[Choice | None]) -> Choice | None:
    made = set(choices) - {None}
    return made.pop() if len(made) == 1 else None


def is_few(wrong: int, right: int) -> bool:
    return right > 0 and (wrong <= _WORD_SHARE * (right + wrong) or wrong <= min(_FEW, right / 3))


def _holds(evidence: Evidence) -> LevelKind:
    signs, asked = evidence.signs, evidence.asked
    if asked == "number" or asked == "date":
        return asked
    if asked == "text" or ("code" in signs and not evidence.dates):
        return "text"
    if _are_booleans(evidence):
        return "boolean"
    if asked:
        is_plain = not (evidence.words or evidence.dates or evidence.markers or evidence.units)
        return "number" if evidence.numbers and is_plain and "padded" not in signs else "text"
    if is_few(evidence.words + evidence.dates, evidence.numbers) and not _is_scale(evidence):
        return "number"
    return "date" if is_few(evidence.words + evidence.numbers, evidence.dates) else "text"


def _is_scale(evidence: Evidence) -> bool:
    """In 0, 1, 2, "3+", the word is a level like the others."""
    return len(evidence.some_numbers) <= FEW_LEVELS and max(evidence.vocabulary.values(), default=0) > _FEW


def _are_booleans(evidence: Evidence) -> bool:
    """True and false, or several spellings of them. A plain "Yes" and "No" stay as they are."""
    words = set(evidence.vocabulary)
    if not words <= TRUTHS.keys() or not evidence.some_numbers <= {0, 1} or evidence.dates:
        return False
    return bool(words & {"true", "false"}) or {"yes", "y"} <= words or {"no", "n"} <= words


def own_decimal(evidence: Evidence) -> DecimalMark | None:
    if "point" in evidence.signs:
        return "."
    return "," if "comma" in evidence.signs else None


def _usual_decimal(reading: Reading, evidence: Evidence) -> DecimalMark:
    """Where the comma is the decimal mark, files are separated by semicolons."""
    return "," if reading.read_as.delimiter == ";" and "either_comma" in evidence.signs else "."


def own_order(evidence: Evidence) -> bool | None:
    day_first, month_first = "day_first" in evidence.signs, "month_first" in evidence.signs
    return day_first if day_first != month_first else None


def _order(reading: Reading, evidence: Evidence, shared: bool | None, decimal: str | None) -> bool | None:
    if reading.options.day_first is not None:
        return reading.options.day_first
    if evidence.signs.keys() & {"day_first", "month_first"}:
        return own_order(evidence)
    if shared is not None or "either_order" not in evidence.signs:
        return shared
    return (
        "." in evidence.signs["either_order"].text[:3] or decimal == "," or reading.read_as.delimiter == ";"
    )


def reads_alike(earlier: Column, later: Column, evidence: Evidence) -> bool:
    """Whether the rows that were stored under the earlier rules are right under the later ones too."""
    markers = set(earlier.missing) ^ set(later.missing)
    return (
        (earlier.type, earlier.holds) == (later.type, later.holds)
        and (earlier.holds != "number" or earlier.decimal == later.decimal)
        and (earlier.holds != "date" or earlier.day_first == later.day_first)
        and not markers & evidence.markers.keys()
    )
