"""The ways in which people write a number."""

import math
import re
from functools import cache

from models.cells.column import DecimalMark

GAPS = " \u00a0\u202f\u2009"
_GROUPERS = GAPS + "'’"
_CODES = "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|INR|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|kr\\.?|zł|Kč|Ft|Rs\\.?"
UNIT = f"(?:US|CA|AU|NZ|HK|[ACRS])?\\$|[%¢£¥€₩₪₫₱₴₹₺₽฿]|{_CODES}"

_WRITTEN = re.compile(
    f"(?P<open>\\()?(?P<sign>[-+−–])?[{GAPS}]*(?:(?P<before>{UNIT})[{GAPS}]*(?P<inner>[-−(])?)?"
    f"(?P<digits>[0-9.,](?:[0-9.,{_GROUPERS}]*[0-9.])?(?:[eE][-+]?[0-9]+)?)(?P<trailing>-)?"
    f"(?:[{GAPS}]*(?P<after>{UNIT}))?(?P<close>\\))?"
)
_PLAIN = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_LONGEST = 400
# From here on a float skips whole numbers, and from there on it is spelled with an exponent.
LARGEST_EXACT, LARGEST_WHOLE = 2**53, 1e16
# What an East Asian keyboard types for each character of a number, and the invisible marks that come
# along with one that is copied from a page.
PLAIN_FORMS = dict(zip("０１２３４５６７８９．，－＋％＄￥", "0123456789.,-+%$¥", strict=True))
PLAIN_FORMS |= dict.fromkeys("\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\ufeff", "")
_TO_PLAIN_FORMS = str.maketrans(PLAIN_FORMS)
# The dash of "12.-" stands for no cents, and is no minus sign. Python and polars both run it.
NO_CENTS = f"([0-9])([.,])[-–—]+([{GAPS}€]|$)"
_NO_CENTS = re.compile(NO_CENTS)


def in_plain_forms(text: str) -> str:
    return text if text.isascii() else text.translate(_TO_PLAIN_FORMS)


def digits_pattern(decimal: DecimalMark) -> str:
    """Unsigned digits, grouped in threes (or the Indian way) or not at all. Python and polars both run it."""
    other = "," if decimal == "." else "."
    grouped = f"[1-9][0-9]{{0,2}}(?:[{other}{_GROUPERS}][0-9]{{3}})+"
    indian = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if decimal == "." else ""
    fraction = f"[{decimal}][0-9]+"
    return f"(?:(?:[0-9]+|{grouped}{indian})(?:{fraction})?|{fraction})(?:[eE][-+]?[0-9]+)?"


@cache
def _digits(decimal: DecimalMark) -> re.Pattern[str]:
    return re.compile(digits_pattern(decimal))


def read_number(text: str, decimal: DecimalMark, units: tuple[str, ...] = ()) -> float | None:
    """The finite number that trimmed text spells, if any. A percent sign does not scale it.

    >>> read_number("1.234,5 €", ",", ("€",)), read_number("($1,200)", ".", ("$",)), read_number("1,5", ".")
    (1234.5, -1200.0, None)
    """
    if len(text) > _LONGEST:
        return None
    text = in_plain_forms(text)
    if decimal == "." and _PLAIN.fullmatch(text):
        value: float | None = float(text)
    else:
        value = _read_written(text, decimal, units)
    return value if value is not None and math.isfinite(value) else None


def _parts(text: str) -> re.Match[str] | None:
    return _WRITTEN.fullmatch(_NO_CENTS.sub(r"\g<1>\g<2>00\g<3>", text))


def _read_written(text: str, decimal: DecimalMark, units: tuple[str, ...]) -> float | None:
    parts = _parts(text)
    if not parts or (parts["before"] and parts["after"]):
        return None
    unit = parts["before"] or parts["after"]
    signs = [sign for sign in parts.group("open", "sign", "inner", "trailing") if sign]
    if (unit and unit not in units) or len(signs) > 1 or (signs == ["("]) != bool(parts["close"]):
        return None
    digits = parts["digits"]
    if _digits(decimal).fullmatch(digits):
        digits = re.sub(f"[^0-9eE+{decimal}-]", "", digits).replace(",", ".")
    elif not _PLAIN.fullmatch(digits):  # "3.5" has one meaning, also among decimal commas
        return None
    return -float(digits) if signs and signs != ["+"] else float(digits)


def unit_of(text: str) -> str:
    """The currency or percent sign in what may be a number, or "" if it has none."""
    parts = _parts(in_plain_forms(text[:_LONGEST]))
    return (parts["before"] or parts["after"] or "") if parts else ""


def plain_number(value: float) -> int | float:
    """A whole number without its ".0"."""
    return int(value) if value.is_integer() and abs(value) < LARGEST_WHOLE else value
