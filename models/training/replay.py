"""The rows that a stored version was trained on, read and weighed again as they were then."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from models.arrays import Floats
from models.cells.column import Column, ColumnFacts
from models.chunks import Chunks
from models.evaluation.problem import weighed
from models.features.examples import Examples
from models.model import Model
from models.roles import Roles
from models.training.plan import Layout
from models.training.reading import Frames, Read, read_frame


def columns_read(model: Model[Any]) -> tuple[str, ...]:
    return layout_of(model, {}).columns


def training_examples(
    model: Model[Any], facts: Sequence[ColumnFacts], frames: Frames, layout: Layout | None = None
) -> Chunks[Examples]:
    """The rows that a stored model was fitted on, weighed as they were then.

    `layout` is for frames that hold some columns as they were sent.
    """
    layout = layout or layout_of(model, {known.column.name: known.column for known in facts})
    classes = model.target.classes
    class_weights = np.array([model.class_weights.get(level, 1.0) for level in classes]) if classes else None
    reads = frames.map(partial(read_frame, layout))
    return reads.map(partial(_examples, model.target.index, class_weights))


def _examples(classes: Mapping[str, int], class_weights: Floats | None, read: Read) -> Examples:
    examples = Examples(read.rows, read.targets(classes, np.zeros(len(read.index), np.intp)))
    if classes and (examples.targets.target < 0).any():
        examples = examples.take(np.flatnonzero(examples.targets.target >= 0))
    return Examples(examples.rows, weighed(examples.targets, class_weights))


def layout_of(model: Model[Any], stored: Mapping[str, Column]) -> Layout:
    return Layout(
        stored=stored,
        target=model.target.column,
        features=model.features,
        roles=Roles(model.weight),
        ngrams=model.encoding.ngrams,
        drop_missing=model.drop_missing,
    )
