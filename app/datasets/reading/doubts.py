"""Says where a column is ambiguous or partly wrong: the column, an example row, and the option."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from app.datasets.options import spell_list, spell_types
from app.datasets.profiling import Amounts, Profiler
from app.datasets.reading.decisions import FEW_LEVELS, is_few, own_decimal
from app.datasets.reading.evidence import MOST_WORDS, Evidence, Example
from app.datasets.reading.source import Reading
from models.cells.column import Column, ColumnFacts, ColumnType
from models.cells.values import CellError, cell_reader, json_value, quoted
from models.notices import Refusal, Remedy

_LIKE_A_DATE = re.compile(
    r"(?:(?:19|20)\d\d[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:19|20)\d\d)(?:[ t]\d.{,25})?"
    r"|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)-\d\d"
)
_LIKE_AN_AMOUNT = re.compile(r"-?\d[\d.,]* ?([a-z°µμ][a-z²³/]{,7})")
_IS_LIKE_A_MARKER = re.compile(r"(?!-?inf$)[^\r\n\0]{1,49}").fullmatch
_MOST_UNITS = 3
_MOST_MARKERS = 10
_DOTTED_DATE = re.compile(r"([1-9]|[12]\d|3[01])\.(?:[1-9]|1[0-2])\.\d\d")
_ABBREVIATED = re.compile(r"[-$€£]{,2}\d+([.,]\d+)? ?(?:k|m|b|bn|mn)")
_NAME_OF_A_DATE = re.compile(
    r"(?i:(?<![a-z])(?:dates?|datum|fecha|day|dob|time(?:stamp)?|born|created|joined|updated)(?![a-z]))"
    r"|[a-z]Date|(?i:datum$|birth|[_ ](?:at|on)$)"
)


@dataclass
class Unread:
    """The cells of a column that its rules could not read."""

    count: int = 0
    first_row: int = 0
    problem: str = ""
    texts: set[str] = field(default_factory=set)


def _place(column: Column, row: int) -> str:
    return f"Row {row}, column {quoted(column.name)}"


def _shown(column: Column, example: Example) -> str:
    return f"{_place(column, example.row)}: {quoted(example.text)}"


def _retyping(column: Column, type: ColumnType) -> Remedy:
    return Remedy("reread", {"types": spell_types({column.name: type})})


def _marking(reading: Reading, markers: Collection[str]) -> Remedy:
    """The option replaces its earlier value, so that is repeated."""
    return Remedy("reread", {"missing": spell_list([*reading.options.markers, *sorted(markers)])})


def refuse_contradictions(reading: Reading, column: Column, evidence: Evidence) -> None:
    signs, options = evidence.signs, reading.options
    has_both_marks = column.holds == "number" and signs.keys() >= {"point", "comma"}
    if (
        has_both_marks
        and not options.decimal
        and not is_few(evidence.commas, evidence.numbers - evidence.commas)
    ):
        message = (
            f"{_shown(column, signs['comma'])} has a decimal comma, but {quoted(signs['point'].text)} in row "
            f"{signs['point'].row} has a decimal point. Write them alike, or pass decimal=, to read both."
        )
        remedy = Remedy("reread", {"decimal": ","})
        raise Refusal("mixed_decimal_marks", message, column.name, signs["comma"].row, remedy)
    has_both_orders = column.type == "date" and signs.keys() >= {"day_first", "month_first", "either_order"}
    if has_both_orders and options.day_first is None:
        day, month = signs["day_first"], signs["month_first"]
        message = (
            f"{_shown(column, day)} has the day first, but {quoted(month.text)} in row {month.row} has the "
            "month first. Write them alike, or pass day_first=true or day_first=false."
        )
        remedy = Remedy("reread", {"day_first": True})
        raise Refusal("mixed_date_orders", message, column.name, day.row, remedy)


def warn_of_unread(reading: Reading, column: Column, unread: Unread, present: int) -> None:
    if not unread.count:
        return
    fault = f"{_place(column, unread.first_row)}: {unread.problem}"
    if not present and reading.options.types:
        message = f"{fault} Nor is any other cell of this column. Change or leave out the option types."
        raise Refusal("wrong_type", message, column.name, unread.first_row, _retyping(column, "category"))
    cells = "It was" if unread.count == 1 else f"{unread.count:,} such cells were"
    message = (
        f"{fault} {cells} read as missing. Pass missing= to name markers of an empty cell, or "
        f"types={column.name}:category to keep the cells as they are."
    )
    are_markers = len(unread.texts) <= _MOST_MARKERS and all(map(_IS_LIKE_A_MARKER, unread.texts))
    remedy = _marking(reading, unread.texts) if are_markers else _retyping(column, "category")
    reading.warn("unreadable_cells", message, column.name, remedy)


def warn_of_total(reading: Reading, profilers: Sequence[Profiler], rows: int) -> None:
    """A row of totals may have no label, or one in any language."""
    sums = [profiler.values.ends_in_its_sum for profiler in profilers if isinstance(profiler.values, Amounts)]
    if sum(sums) >= max(min(len(sums) / 2, 2), 1):
        message = (
            f"Row {rows}, the last, holds the sums of the rows above it. It was kept as data: remove it from "
            "the file if it is a total."
        )
        reading.warn("footer_kept", message)


def warn_of_marker(reading: Reading, column: Column, profiler: Profiler) -> None:
    if column.type == "number" and (suspected := profiler.suspected_marker()):
        value, row = suspected
        message = (
            f"{_place(column, row)}: {value:.0f} lies far below the column's other values, and was kept as a "
            f"number. If it stands for a missing cell, pass missing={value:.0f}."
        )
        reading.warn("possible_marker", message, column.name, _marking(reading, [f"{value:.0f}"]))


def _warn_of_serials(reading: Reading, column: Column, evidence: Evidence) -> None:
    """A spreadsheet's dates are counts of days, which show once their format is lost."""
    numbers = evidence.some_numbers
    are_days = numbers and all(isinstance(number, float) and 10_000 < number < 60_000 for number in numbers)
    if are_days and not evidence.asked and _NAME_OF_A_DATE.search(column.name):
        message = (
            f"Column {quoted(column.name)} was read as numbers, but looks like a spreadsheet's dates without "
            "their format (45335 is 2024-02-13). If so, format the cells as dates and save the file again."
        )
        reading.warn("possible_dates", message, column.name)


def warn_of_guesses(reading: Reading, column: Column, evidence: Evidence) -> None:
    if column.type == "number":
        _warn_of_numbers(reading, column, evidence)
        _warn_of_serials(reading, column, evidence)
    elif column.type == "date":
        _warn_of_dates(reading, column, evidence)
    elif not evidence.asked:
        _warn_of_levels(reading, column, evidence)


def _read_as(column: Column, example: Example) -> str:
    try:
        return (
            f"{_shown(column, example)} was read as {json_value(column, cell_reader(column)(example.text))}"
        )
    except CellError:
        return f"{_shown(column, example)} has two readings"


def _warn_of_numbers(reading: Reading, column: Column, evidence: Evidence) -> None:
    signs, other = evidence.signs, "," if column.decimal == "." else "."
    # Between commas, or in a format with types, a lone point is a decimal point.
    is_usual = column.decimal == "." and reading.read_as.delimiter in (",", None) and not column.units
    example = signs.get("either_comma") or (None if is_usual else signs.get("either_point"))
    if example and not reading.options.decimal and not own_decimal(evidence):
        message = (
            f'{_read_as(column, example)}, with "{column.decimal}" as the decimal mark, though no cell of '
            f"the column settles that. Pass decimal={other} if it is wrong."
        )
        reading.warn("ambiguous_number", message, column.name, Remedy("reread", {"decimal": other}))
    if len(column.units) > 1:
        message = (
            f"Column {quoted(column.name)} mixes {' and '.join(column.units)}. The signs were dropped and "
            f"nothing was converted. Pass types={column.name}:category to keep the cells as they are."
        )
        reading.warn("mixed_units", message, column.name, _retyping(column, "category"))
    elif 0 < evidence.percents < evidence.numbers:
        message = (
            f"{_read_as(column, signs['percent'])}, and other cells of the column have no percent sign. "
            "If those are fractions, such as 0.12 for 12%, write all the cells alike."
        )
        reading.warn("mixed_units", message, column.name)


def warn_of_change(reading: Reading, old: ColumnFacts, appended: Evidence) -> None:
    """Of new numbers that are written in a way that may mean something else than the old ones."""
    column = old.column
    if column.holds != "number" or not appended.numbers:
        return
    if old.distinct and ("%" in column.units) != bool(appended.percents):
        message = (
            f"In column {quoted(column.name)}, only the {'new' if appended.percents else 'old'} cells have a "
            "percent sign. If the others are fractions, such as 0.12 for 12%, write all the cells alike."
        )
        reading.warn("mixed_units", message, column.name)
    if "code" in appended.signs:
        message = (
            f"{_shown(column, appended.signs['code'])} looks like a code, but was read as a number, as the "
            f"old cells are. Reread the dataset with types={column.name}:category to keep it as it is typed."
        )
        reading.warn("codes_read_as_numbers", message, column.name, _retyping(column, "category"))


def _warn_of_dates(reading: Reading, column: Column, evidence: Evidence) -> None:
    signs = evidence.signs
    is_settled = reading.options.day_first is not None or signs.keys() & {"day_first", "month_first"}
    if "either_order" in signs and not is_settled:
        message = (
            f"{_read_as(column, signs['either_order'])}, with the {'day' if column.day_first else 'month'} "
            f"first, though no cell of the column settles that. Pass day_first="
            f"{'false' if column.day_first else 'true'} if it is wrong."
        )
        remedy = Remedy("reread", {"day_first": not column.day_first})
        reading.warn("ambiguous_date", message, column.name, remedy)
    if "short_year" in signs:
        message = (
            f"{_read_as(column, signs['short_year'])}: a year of two digits is taken to lie from 1969 to "
            "2068. Write years with four digits if that is wrong."
        )
        reading.warn("two_digit_year", message, column.name)


def _warn_of_levels(reading: Reading, column: Column, evidence: Evidence) -> None:
    signs, name = evidence.signs, column.name
    shared = set(column.missing) - set(reading.options.markers)
    if used := [example for marker, example in evidence.markers.items() if marker in shared]:
        message = (
            f"{_shown(column, used[0])} was read as missing, as it is in the file's columns of numbers "
            f"or dates. If it is a value, pass types={name}:category."
        )
        reading.warn("marker_read_as_missing", message, name, _retyping(column, "category"))
    if column.level_kind == "boolean":
        return
    kind: ColumnType = "number" if evidence.numbers >= evidence.dates else "date"
    if "code" in signs and evidence.numbers > evidence.words + evidence.dates:
        message = (
            f"{_shown(column, signs['code'])} would not be the same as a number, so the column holds codes. "
            f"Pass types={name}:number to read them as numbers."
        )
        reading.warn("codes_kept", message, name, _retyping(column, "number"))
    elif "word" in signs and max(evidence.numbers, evidence.dates) >= evidence.words:
        message = (
            f"{_shown(column, signs['word'])} is not a {kind}, so the column was not read as {kind}s, though "
            f"it holds many. Pass types={name}:{kind} to read such cells as missing."
        )
        reading.warn("mixed_column", message, name, _retyping(column, kind))
    elif evidence.numbers and evidence.dates and not evidence.words:
        message = f"Column {quoted(name)} mixes numbers and dates. Pass types={name}:date or {name}:number."
        reading.warn("mixed_column", message, name, _retyping(column, kind))
    elif advice := _spelling_advice(list(evidence.vocabulary)):
        message = f"{_shown(column, signs['word'])} and the cells like it were kept as words. {advice}"
        reading.warn("unknown_spelling", message, name)
    words = evidence.vocabulary
    if len(words) <= MOST_WORDS and (level := next((word for word in words if f"{word}." in words), None)):
        message = (
            f"Column {quoted(name)} holds {quoted(level)} both with and without a final period, and those "
            "are two levels. Write them alike if they are one."
        )
        reading.warn("similar_levels", message, name)


def _spelling_advice(words: list[str]) -> str | None:
    """For words that are nearly all dates or amounts to a person, how to write them."""
    dates = sum(bool(_LIKE_A_DATE.fullmatch(word)) for word in words)
    # Versions are written so too, but seldom start past 12.
    if any((match := _DOTTED_DATE.fullmatch(word)) and int(match[1]) > 12 for word in words):
        dates += sum(bool(_DOTTED_DATE.fullmatch(word)) for word in words)
    if is_few(len(words) - dates, dates):
        return "If they are dates, write them like 2024-02-13 or 2024-02-13 10:30+01:00."
    units = [match[1] for word in words if (match := _LIKE_AN_AMOUNT.fullmatch(word))]
    short = [match[1] for word in words if (match := _ABBREVIATED.fullmatch(word))]
    if (any(short) and is_few(len(words) - len(short), len(short))) or (
        len(units) > FEW_LEVELS
        and is_few(len(words) - len(units), len(units))
        and len(set(units)) <= _MOST_UNITS
    ):
        return "If they are amounts, write them as bare numbers in one unit."
    return None
