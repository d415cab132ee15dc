"""A card of points, line by line. A row's points are the base and one line of each column or pair."""

import json
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

from models.features.axes import Axis, LevelAxis
from models.features.category_terms import CategoryTerms
from models.features.effect_terms import EffectTerms
from models.features.part import Part
from models.model import Model
from models.notices import Unsupported
from models.prediction.points import card_of
from models.scores.linear import LinearScore
from models.scores.table import TableScore

BASE, MISSING, OTHER, AND = "(base)", "(missing)", "(other)", " × "


class Line(NamedTuple):
    column: str
    bin: str
    points: int


def list_card(model: Model[Any]) -> list[Line]:
    if model.target.points is None:
        message = 'This version has no points. Train a model of two classes with "points" to get a scorecard.'
        raise Unsupported("cannot_export", message)
    if (card := card_of(model)) is None:
        message = (
            "This version's points vary smoothly with a number or a text, so no card can list them. Train "
            'additive with "shape": "steps" and no text column, or use only categories.'
        )
        raise Unsupported("cannot_export", message)
    return list(_of_table(card) if isinstance(card, TableScore) else _of_parts(card))


def _of_table(card: TableScore) -> Iterator[Line]:
    if not card.columns:
        yield Line(BASE, "", int(card.table.item()))
        return
    column = AND.join(card.columns)
    yield Line(BASE, "", base := int(card.unseen.item()))
    for group, points in zip(card.groups, card.table[:, 0].tolist(), strict=True):
        yield Line(
            column, AND.join(_level(level) if level else MISSING for level in group), int(points) - base
        )
    yield Line(column, OTHER, 0)


def _of_parts(card: LinearScore) -> Iterator[Line]:
    yield Line(BASE, "", int(card.bias.item()))
    # A gap may have a term in two parts, and gets one line.
    lines: dict[tuple[str, ...], dict[str, float]] = {}
    for part, span in card.encoder.spans:
        for names, label, points in _bins(part, card.weights[span, 0].tolist()):
            own = lines.setdefault(names, {})
            own[label] = own.get(label, 0) + points
    for names, own in lines.items():
        for label in sorted(own, key=lambda label: (label == OTHER, label == MISSING)):
            yield Line(AND.join(names), label, int(own[label]))


def _bins(part: Part, points: Sequence[float]) -> Iterator[tuple[tuple[str, ...], str, float]]:
    if isinstance(part, EffectTerms):
        names = tuple(axis.name for axis in part.axes)
        for labels, own in zip(product(*map(_slots, part.axes)), points, strict=True):
            yield names, AND.join(labels), own
        return
    for term, own in zip(part.terms(), points, strict=True):
        yield term.columns, _level(term.level) if term.level else MISSING, own
    if not part.marks_gaps:
        yield part.columns, MISSING, 0
    if isinstance(part, CategoryTerms):
        yield part.columns, OTHER, 0


def _slots(axis: Axis) -> list[str]:
    if not isinstance(axis, LevelAxis):
        return [*axis.labels[:-1], MISSING]
    members: list[list[str]] = [[] for _ in range(axis.size)]
    for name, group in zip([*map(_quoted, axis.levels), MISSING], axis.groups.tolist(), strict=True):
        members[group].append(name)
    members[-1].append(OTHER)
    return [" or ".join(own) for own in members]


def _level(level: str) -> str:
    """In quotes where it could pass for one of the card's own words."""
    return _quoted(level) if level in (MISSING, OTHER) or AND in level or level[0] == '"' else level


def _quoted(level: str) -> str:
    return json.dumps(level, ensure_ascii=False)
