"""Numbers and labels as the report prints them."""

import json
import math
from collections.abc import Callable, Sequence

NONE = "–"


def number(value: float | None, digits: int = 4) -> str:
    if value is None or not math.isfinite(value):
        return NONE
    if not value:
        return "0"
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits - 1}e}".replace("-", "−")
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}".replace("-", "−")


def plain(value: float | None, digits: int = 6) -> str:
    """Without zeros at its end."""
    text = number(value, digits)
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


def count(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 or value % 1 == 0 else plain(value, 3)


def percent(share: float | None) -> str:
    if share is None:
        return NONE
    return "<0.01%" if 0 < share < 1e-4 else f"{share:.{2 if 0 < share < 0.01 or 0.999 < share < 1 else 1}%}"


def factor(log: float | None) -> str:
    """exp(log), with the digits that tell it from 1."""
    if log is None or abs(log) > 700:
        return NONE
    return number(math.exp(log), min(10, 2 - math.floor(math.log10(abs(log)))) if 0 < abs(log) < 0.01 else 4)


def between(ends: Sequence[float] | None, show: Callable[[float], str] = number) -> str | None:
    return None if ends is None else f"{show(ends[0])} to {show(ends[1])}"


def p_value(value: float | None) -> str | None:
    return None if value is None else "<0.0001" if value < 1e-4 else f"{value:.4f}"


def literal(value: object) -> str:
    """A label as it was in the data, or a setting as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def quoted(value: object) -> str:
    return f"“{literal(value)}”"


def stretch(label: str) -> str:
    """A step, such as `[5, 10)`, in words."""
    low, _, high = label[1:-1].partition(", ")
    if low == "-inf":
        return "any value" if high == "inf" else f"under {high}"
    return f"{low} or more" if high == "inf" else f"{low} to under {high}"
