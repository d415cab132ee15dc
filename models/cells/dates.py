"""The ways in which people write a date, with or without a time of day."""

import re
from datetime import date, datetime, timedelta

from models.cells.numbers import in_plain_forms

_EPOCH = datetime(1970, 1, 1)
_DAY = 86_400
_FIRST, _LAST = -62_135_596_800, 253_402_300_799  # the years 1 to 9999
_LONGEST = 80

_MONTH_NAMES = (
    "january jan januar janvier janv enero ene",
    "february feb februar février févr febrero",
    "march mar märz mär mrz mars marzo",
    "april apr avril avr abril abr",
    "may mai mayo",
    "june jun juni juin junio",
    "july jul juli juillet juil julio",
    "august aug août agosto ago",
    "september sep sept septembre septiembre",
    "october oct oktober okt octobre octubre",
    "november nov novembre noviembre",
    "december dec dezember dez décembre déc diciembre dic",
)
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}

_NAME = r"(?P<month>[a-zäéû]{3,10})\.?"
_NTH = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? )?"
_FRACTION = r"(?:[.,](?P<fraction>\d{1,9}))?"
_CLOCK = (
    r"(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d)" + _FRACTION + r")?|(?= ?[ap]))"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
)
_ZONE = r"(?: ?(?:z|utc|gmt))?(?: ?(?P<east>[-+])(?P<hours>[01]\d)(?::?(?P<minutes>[0-5]\d))?)?"
_TIME = f"(?:(?:t|:|,? (?:at )?){_CLOCK}{_ZONE})?"
_COMPACT_DAY = r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)"
_DAYS = (
    r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
    r"(?P<first>\d\d?)(?P<mark>[-/])(?P<next>\d\d?)(?P=mark)" + _YEAR,
    r"(?P<first>\d\d?)\. ?(?P<next>\d\d?)\. ?(?P<year>\d{4})",
    r"(?P<first>\d\d)\.(?P<next>\d\d)\.(?P<year>\d\d)",  # stricter, since 1.2.10 is a version
    _NTH + r"(?:[-/ ]| of | de )?" + _NAME + r"(?:[-/ ]|, | de )?" + _YEAR,
    _NAME + r"[-/ ]" + _NTH + r"(?:[-/ ]|, ?)" + _YEAR,
    r"(?P<year>\d{4})[-/ ]" + _NAME + r"[-/ ](?P<day>\d\d?)",
    r"(?P<year>\d{4})年(?P<month>\d\d?)月(?P<day>\d\d?)日",
    r"(?P<year>\d{4})\. ?(?P<month>\d\d?)\. ?(?P<day>\d\d?)\.?",
    _COMPACT_DAY,
)
_WHOLE_MONTHS = (
    r"(?P<year>(?:19|20)\d\d)[-/](?P<month>\d\d)",
    r"(?P<month>\d\d?)/(?P<year>(?:19|20)\d\d)",
    _NAME + r"[- ](?P<year>\d{4})",
)
_MOMENTS = (
    _WEEKDAY + _NAME + rf" (?P<day>\d\d?) {_CLOCK}{_ZONE} (?P<year>\d{{4}})",  # as `date` prints it
    _COMPACT_DAY + r"t(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)" + _FRACTION + _ZONE,
)
_SPELLINGS = [re.compile(_WEEKDAY + day + _TIME, re.ASCII) for day in _DAYS]
_SPELLINGS += [re.compile(spelling, re.ASCII) for spelling in _WHOLE_MONTHS + _MOMENTS]


def read_date(text: str, day_first: bool | None, local_clock: bool = False) -> float | None:
    """Seconds since 1970 in UTC, which a time without an offset is taken to be in.

    Where `day_first` is None, a date that has two readings has none. `local_clock` ignores the offset.

    >>> read_date("2 Jan 1970", None), read_date("02/01/1970 0:01", True), read_date("02/01/1970", None)
    (86400.0, 86460.0, None)
    """
    if len(text) > _LONGEST:
        return None
    text = " ".join(in_plain_forms(text).lower().split())
    for spelling in _SPELLINGS:
        if match := spelling.fullmatch(text):
            parts = {name: part for name, part in match.groupdict().items() if part}
            try:
                micros = _midnight(parts, day_first) * 10**6 + _time_of_day(parts, local_clock)
            except ValueError:
                continue
            return float(micros) / 1e6 if _FIRST * 10**6 <= micros <= _LAST * 10**6 else None
    return None


def _midnight(parts: dict[str, str], day_first: bool | None) -> int:
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 1900 if year >= 69 else 2000
    if "first" in parts:
        first, second = int(parts["first"]), int(parts["next"])
        if day_first is None and first != second and max(first, second) <= 12:
            raise ValueError
        day, month = (first, second) if day_first or (day_first is None and first > 12) else (second, first)
    else:
        day, month = int(parts.get("day", 1)), _MONTHS.get(parts["month"]) or int(parts["month"])
    return (date(year, month, day) - _EPOCH.date()).days * _DAY


def _time_of_day(parts: dict[str, str], local_clock: bool) -> int:
    hour, minute, second = (int(parts.get(name, 0)) for name in ("hour", "minute", "second"))
    if hour > (12 if "half" in parts else 23) or minute > 59 or second > 59:
        raise ValueError
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"] == "p")
    offset = 0 if local_clock else int(parts.get("hours", 0)) * 3600 + int(parts.get("minutes", 0)) * 60
    seconds = hour * 3600 + minute * 60 + second + (offset if parts.get("east") == "-" else -offset)
    return seconds * 10**6 + int(parts.get("fraction", "").ljust(6, "0")[:6])


def iso_date(seconds: float) -> str:
    """ISO 8601, with a time of day unless that is midnight."""
    moment = _EPOCH + timedelta(seconds=min(max(seconds, _FIRST), _LAST))
    return moment.date().isoformat() if seconds % _DAY == 0 else moment.isoformat()
