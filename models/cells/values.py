"""One cell at a time: from what a request holds to what a model takes, and back."""

import json
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from models.cells.column import Cell, Column, ColumnType, DecimalMark, Folding, Label
from models.cells.dates import iso_date, read_date
from models.cells.numbers import plain_number, read_number, unit_of

# Unicode's white space, which is what polars trims.
SPACES = " \t\n\r\v\f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
# What stands for an empty cell among numbers and dates.
MARKERS = frozenset(
    {"na", "n/a", "n.a.", "n.a", "nan", "-nan", "nat", "null", "(null)", "none", "nil", "missing", "<na>"}
    | {"?", "-", "--", "---", "–", "—", ".", "..", "\\n", "(blank)", "undefined"}
    | {"#n/a", "#na", "#nv", "#null!", "#div/0!", "#value!", "#num!", "#ref!", "#name?"}
)
NO_YES = (("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t"), ("0", "1"))
TRUTHS = {spelling: bool(truth) for pair in NO_YES for truth, spelling in enumerate(pair)}
# How a whole number is saved from a column of floats or of cents. 1.000 may be a thousand.
WHOLE_WITH_POINT = re.compile(r"^(-?(?:0|[1-9][0-9]*))\.00?$")
# Full-width, half-width and presentation forms. All of NFKC would also make "10²" the level "102".
_DISPLAY_FORMS = re.compile("[\u3000\ufb00-\ufdff\ufe70-\ufefc\uff00-\uffef]+")
# Turkish dotless i, Arabic kaf, yeh and alef maksura, both sets of Arabic digits, and the stretching tatweel.
_ALIKE = str.maketrans(
    "\u0131\u0643\u064a\u0649" + "".join(chr(zero + n) for zero in (0x660, 0x6F0) for n in range(10)),
    "i\u06a9\u06cc\u06cc" + "0123456789" * 2,
    "\u0640",
)


class CellError(ValueError):
    """A value that its column cannot hold. The message is a sentence that shows the value."""


def level_key(level: str, folding: Folding = 1) -> str:
    """Levels and labels that differ only in case, outer spaces or Unicode form share a key.

    >>> level_key("İzmir ２", 2), level_key("10²", 2)
    ('izmir 2', '10²')
    """
    key = level.strip().casefold()
    if key.isascii():
        return key
    if folding > 1:
        plain = _DISPLAY_FORMS.sub(lambda run: unicodedata.normalize("NFKC", run[0]), key)
        # The empty key stands for a missing cell.
        key = fold_letters(unicodedata.normalize("NFC", plain)).strip() or key
    return unicodedata.normalize("NFC", key).replace("\xa0", " ")


def fold_letters(casefolded: str) -> str:
    """One spelling for letters that differ by keyboard. Case folding leaves İ as i with a second dot."""
    return casefolded.replace("i\u0307", "i").translate(_ALIKE)


def label_of(column: Column, level: str) -> Label:
    """A category's level as it was in the data: "01" stays text, 1 stays a number."""
    if column.level_kind == "boolean" and level in ("true", "false"):
        return level == "true"
    if column.level_kind == "number" and (number := read_number(level, ".")) is not None:
        return plain_number(number)
    return level


def json_value(column: Column, cell: Cell) -> Label | None:
    """A cell as the API shows it: whole numbers without ".0", dates in ISO 8601."""
    if isinstance(cell, str):
        return label_of(column, cell)
    if cell is None or not math.isfinite(cell):
        return None
    return iso_date(cell) if column.type == "date" else plain_number(float(cell))


def retyped(column: Column, type: ColumnType) -> Column:
    """The column under another type. As levels, numbers stay numbers and dates stay dates."""
    if type == column.type:
        return column
    return replace(column, type=type, level_kind=column.holds if type in ("category", "text") else "text")


def marked_numbers(column: Column) -> frozenset[float]:
    """The column's markers that are numbers, which match by value."""
    values = (read_number(marker, column.decimal, column.units) for marker in column.missing)
    return frozenset(value for value in values if value is not None)


def quoted(value: object) -> str:
    """A value as a message shows it."""
    shown = value[:60] + "…" if isinstance(value, str) and len(value) > 60 else value
    return json.dumps(shown, ensure_ascii=False).encode(errors="replace").decode()


def listed(values: Sequence[object], most: int = 8) -> str:
    """The first few as a message shows them, and how many more there are."""
    shown = ", ".join(map(quoted, values[:most]))
    return f"{shown} and {len(values) - most:,} more" if len(values) > most else shown


def cell_reader(column: Column) -> Callable[[object], Cell]:
    """Reads a JSON value as the same cell in the column's file is read, or raises `CellError`.

    Numbers and dates (as seconds since 1970) give a float, levels and text a str, and a missing cell None.

    >>> read = cell_reader(Column(name="price", type="number", decimal=",", missing=("-200",)))
    >>> read(" 2,5"), read(2.5), read("-200,0"), read("NA")
    (2.5, 2.5, None, None)
    """
    markers = frozenset(("", *column.missing))
    if column.holds == "number":
        read = _number_reader(column, markers | MARKERS)
        spell: Callable[[float], str] = _spell_number
    elif column.holds == "date":
        read, spell = partial(_date, column.day_first, column.local_clock, markers | MARKERS), iso_date
    else:
        return partial(_level, markers, _truth_levels(column), column.whole_levels)
    return read if column.type in ("number", "date") else partial(_coded_level, read, spell)


def _number_reader(column: Column, markers: frozenset[str]) -> Callable[[object], float | None]:
    marked, decimal, units = marked_numbers(column), column.decimal, column.units

    def read(value: object) -> float | None:
        if type(value) is float and value - value == 0:
            number: float | None = value
        elif type(value) is int and -1e308 < value < 1e308:
            number = float(value)
        elif (text := _text(value, "a number")).lower() in markers:
            return None
        elif column.zero_one and text.lower() in TRUTHS:
            number = float(TRUTHS[text.lower()])
        elif (number := read_number(text, decimal if isinstance(value, str) else ".", units)) is None:
            raise CellError(f"{quoted(value)} is not a number{_percent_advice(text, decimal)}.")
        return None if number in marked else number

    return read


def _percent_advice(text: str, decimal: DecimalMark) -> str:
    if unit_of(text) != "%" or (percent := read_number(text, decimal, ("%",))) is None:
        return ""
    return (
        " like this column's, which have no percent sign. "
        f"Write {percent / 100:.15g} if they are fractions, or else {percent:.15g}"
    )


def _date(day_first: bool | None, local_clock: bool, markers: frozenset[str], value: object) -> float | None:
    text = _text(value, "a date")
    if text.lower() in markers:
        return None
    if (seconds := read_date(text, day_first, local_clock)) is not None:
        return seconds
    if day_first is None and read_date(text, True) is not None:
        raise CellError(f"{quoted(value)} may have the day or the month first. Write it as YYYY-MM-DD.")
    if day_first is not None and read_date(text, not day_first) is not None:
        raise CellError(f"{quoted(value)} is not a date with the {'day' if day_first else 'month'} first.")
    raise CellError(f"{quoted(value)} is not a date.")


def _coded_level(
    read: Callable[[object], float | None], spell: Callable[[float], str], value: object
) -> str | None:
    try:
        number = read(value)
    except CellError:
        return _text(value, "a level")  # one that training never saw
    return None if number is None else spell(number)


def _truth_levels(column: Column) -> dict[str, str]:
    levels = ("false", "true") if column.level_kind == "boolean" else column.no_yes
    return {spelling: levels[truth] for spelling, truth in TRUTHS.items()} if levels else {}


def _level(markers: frozenset[str], truths: dict[str, str], whole: bool, value: object) -> str | None:
    text = _text(value, "text")
    if whole:
        text = WHOLE_WITH_POINT.sub(r"\1", text)
    if len(markers) == 1 and not truths:
        return text or None
    key = text.lower()
    return None if key in markers else truths.get(key, text)


def _spell_number(number: float) -> str:
    return repr(plain_number(number))


def _text(value: object, wanted: str) -> str:
    """The value as a file would hold it."""
    if isinstance(value, str):
        return value.strip(SPACES)
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int) and -1e308 < value < 1e308:
        return str(value)
    if isinstance(value, float) and not math.isinf(value):
        return "" if math.isnan(value) else _spell_number(float(value))
    if isinstance(value, int | float):
        raise CellError("The number is too large.")
    raise CellError(f"{'An object' if isinstance(value, dict) else 'A list'} is not {wanted}.")
