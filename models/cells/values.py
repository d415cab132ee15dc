"""One cell at a time: from what a request holds to what a model takes, and back."""

import json

from models.cells.column import Column, Label


def level_key(level: str) -> str:
    """Levels and labels that differ only in case or outer spaces share a key."""
    return level.strip().casefold()


def label_of(column: Column, level: str) -> Label:
    """A category's level as it was in the data: "01" stays text, 1 stays a number."""
    label: Label = level if column.level_kind == "text" else json.loads(level)
    return label
