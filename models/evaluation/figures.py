"""Numbers as a report holds them: plain, and null where undefined."""

import math

from models.arrays import Floats
from models.cells.numbers import LARGEST_EXACT


def figure(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def ratio(part: float, whole: float) -> float | None:
    return figure(float(part) / float(whole)) if whole else None


def amount(weight: float) -> float:
    """A count of rows, unless weights make it a fraction."""
    return int(weight) if float(weight).is_integer() and weight < LARGEST_EXACT else float(weight)


def points(values: Floats) -> list[float | None]:
    return [figure(value) for value in values.tolist()]


def mean_of(figures: list[float | None]) -> float | None:
    """Of those that are defined."""
    defined = [value for value in figures if value is not None]
    return ratio(sum(defined), len(defined))
