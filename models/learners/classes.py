"""What the generative learners share: classes that come and go, figures by class, and drawn rows."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from models.arrays import Bools, Floats, Ints
from models.features.levels import CALENDAR, SECONDS_A_DAY, CalendarUnit, Levels
from models.learners.learner import Feedback
from models.model import Target
from models.notices import Refusal

# 0001-01-01 and 9999-12-31, in days since 1970.
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896
_DAYS_SEARCHED = np.array(sorted(range(-366, 367), key=abs))


def class_sources(feedback: Feedback) -> Ints:
    """For each class of the feedback's target, its place in the model, or -1 if it is new."""
    sources = np.full(len(feedback.target.classes), -1)
    sources[feedback.moved] = np.arange(len(feedback.moved))
    return sources


def remaining_classes(target: Target, remains: Bools) -> tuple[Target, Ints]:
    """The target without the classes that have gone, and the place that each one left had in it."""
    kept = np.flatnonzero(remains)
    if len(kept) < 2:
        message = (
            "Forgetting these rows would leave fewer than two classes, so nothing was forgotten."
            " Learn rows of another class first, or delete the model."
        )
        raise Refusal("too_few_classes", message, target.column.name)
    if remains.all():
        return target, kept
    return target.with_classes(tuple(target.classes[at] for at in kept.tolist())), kept


def by_class(target: Target, values: Floats) -> dict[str, float]:
    """Keyed as a prediction's probabilities are."""
    return dict(zip(target.classes, values.tolist(), strict=True))


def list_priors(target: Target, weights: Floats) -> list[dict[str, Any]]:
    shares = (weights / weights.sum()).tolist()
    return [
        {"class": label, "count": count, "share": share}
        for label, count, share in zip(target.labels, weights.tolist(), shares, strict=True)
    ]


def draw_classes(weights: Floats, count: int, label: int | None, rng: np.random.Generator) -> Ints:
    return (
        rng.choice(len(weights), count, p=weights / weights.sum()) if label is None else np.full(count, label)
    )


def draw_levels(probabilities: Floats, classes: Ints, rng: np.random.Generator) -> Ints:
    """One level a row, from its class's column of levels × classes probabilities."""
    drawn = np.zeros(len(classes), np.intp)
    for c in np.unique(classes).tolist():
        own = probabilities[:, c]
        drawn[classes == c] = rng.choice(len(own), np.count_nonzero(classes == c), p=own / own.sum())
    return drawn


def rows_of(columns: Mapping[str, Iterable[Any]]) -> Iterator[dict[str, Any]]:
    """One at a time: as Python objects, numbers take many times the memory of their arrays."""
    cells = [map(float, cells) if isinstance(cells, np.ndarray) else cells for cells in columns.values()]
    return (dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True))


def nearest_dates(days: Floats, wanted: dict[CalendarUnit, list[str]]) -> Floats:
    """In seconds: the nearest time to each day that has the wanted month, weekday and hour."""
    margin = len(_DAYS_SEARCHED)
    day = np.floor(np.clip(days, _FIRST_DAY + margin, _LAST_DAY - margin))
    codes = {unit: np.array([CALENDAR[unit].index(name) for name in names]) for unit, names in wanted.items()}
    hours = codes.pop("hour", 0)
    open_rows = np.arange(len(day))
    for step in _DAYS_SEARCHED.tolist():
        seconds = (day[open_rows] + step) * SECONDS_A_DAY
        fits = np.ones(len(open_rows), bool)
        for unit, own in codes.items():
            fits &= Levels.of_calendar(seconds, unit).codes == own[open_rows]
        day[open_rows[fits]] += step
        open_rows = open_rows[~fits]
        if not len(open_rows):
            break
    dates: Floats = day * SECONDS_A_DAY + hours * 3600
    return dates
