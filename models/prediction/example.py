"""A row to try a model with, made up from how each column was spread. No training row is kept."""

import math
from typing import Any

from models.cells.column import Cell, Column, Label
from models.cells.values import json_value
from models.features.levels import SECONDS_A_DAY
from models.model import FeatureProfile, Model

_WORDS = 5


def example_row(model: Model[Any]) -> dict[str, Label | None]:
    """A column without a profile is null."""
    return {
        column.name: json_value(
            column, _example_cell(column, model.profiles.get(column.name, FeatureProfile()))
        )
        for column in model.features
    }


def _example_cell(column: Column, profile: FeatureProfile) -> Cell:
    if column.type == "category":
        return next(iter(profile.levels), None)
    if column.type == "text":
        return " ".join(profile.levels[:_WORDS]) or None
    edges, middle = profile.edges, profile.median
    if not edges or middle is None:
        return None
    if column.type == "date":
        return middle // SECONDS_A_DAY * SECONDS_A_DAY
    if all(float(edge).is_integer() for edge in edges):
        return float(round(middle))
    spread = edges[-1] - edges[0] or abs(middle)
    return round(middle, 2 - math.floor(math.log10(spread))) if 0 < spread < math.inf else middle
