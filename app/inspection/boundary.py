"""A classifier's decisions over two of its number columns, with training rows to lay over them."""

import json
from contextlib import suppress
from typing import Any

import numpy as np

from app.datasets.readers import Readers
from app.datasets.records import Dataset
from app.inspection.lookup import class_finder
from app.inspection.schemas import Boundary, BoundaryOptions, BoundaryPoint, Record
from app.registry.tables import Version
from models.arrays import Floats
from models.cells.values import CellError, cell_reader, listed
from models.evaluation.metrics import figure
from models.learners.margins.support import Support
from models.model import FeatureProfile, Model
from models.notices import Refusal, Unsupported
from models.prediction.decisions import log_odds_factor, threshold_log_odds
from models.prediction.example import example_row
from models.prediction.predictions import predict
from models.prediction.reading import RowReader

# A long dataset is read in stretches spread over its length, because files are often sorted by class.
_STRETCHES, _STRETCH_ROWS = 12, 50
_PADDING = 0.06
_COLUMNS_LISTED = 20


def check_axes(model: Model[Any], options: BoundaryOptions) -> None:
    if model.target.task == "regression":
        raise Unsupported("no_boundary", "This model predicts a number. Only a classifier has a boundary.")
    numbers = [column.name for column in model.features if column.type == "number"]
    if options.x == options.y or not {options.x, options.y} <= set(numbers):
        known = listed(numbers, _COLUMNS_LISTED) or "none"
        raise Refusal("invalid_axes", f"x and y must be two of the model's number columns. It has: {known}.")


async def spread_rows(readers: Readers, dataset: Dataset) -> dict[int, Record]:
    """By their place in the dataset, from 0."""
    step = dataset.rows // _STRETCHES
    stretches = [(at * step, at * step + _STRETCH_ROWS) for at in range(_STRETCHES)]
    records: dict[int, Record] = {}
    for start, stop in stretches if step >= _STRETCH_ROWS else [(0, dataset.rows)]:
        records.update(enumerate(json.loads(await readers.run("rows", dataset, start, stop))["items"], start))
    return records


def draw_boundary(
    version: Version, model: Model[Any], options: BoundaryOptions, records: dict[int, Record]
) -> Boundary:
    points, size = _points(model, options, records), options.resolution
    xs = _axis(model, options.x, [point.x for point in points], size)
    ys = _axis(model, options.y, [point.y for point in points], size)
    typical = example_row(model)
    grid = RowReader.of(model).read([typical]).rows.take(np.zeros(size * size, np.intp))
    grid.number(options.x)[:], grid.number(options.y)[:] = np.tile(xs, size), np.repeat(ys, size)
    predicted = predict(model, grid)
    predicted.require_finite()
    assert predicted.classes is not None
    cut = threshold_log_odds(model.target) / (log_odds_factor(model) or 1)
    return Boundary(
        model=version.name,
        version=version.number,
        classes=model.target.labels,
        x=xs.tolist(),
        y=ys.tolist(),
        held={name: value for name, value in typical.items() if name not in (options.x, options.y)},
        predicted=predicted.classes.reshape(size, size).tolist(),
        scores=predicted.score.reshape(size, size).tolist(),
        cut=figure(cut) if model.target.outputs == 1 else None,
        points=points,
    )


def _points(model: Model[Any], options: BoundaryOptions, records: dict[int, Record]) -> list[BoundaryPoint]:
    state = model.fit.state
    support = set(state.index.tolist()) if isinstance(state, Support) else set()
    columns = {column.name: column for column in model.features}
    read_x, read_y = cell_reader(columns[options.x]), cell_reader(columns[options.y])
    find_class, labels = class_finder(model.target), model.target.labels
    points = []
    for at, record in records.items():
        place = find_class(record.get(model.target.column.name))
        # Training never read the rows that it left out, so those may hold anything.
        with suppress(CellError):
            x, y = read_x(record.get(options.x)), read_y(record.get(options.y))
            if place is not None and isinstance(x, float) and isinstance(y, float):
                points.append(BoundaryPoint(row=at + 1, x=x, y=y, label=labels[place], support=at in support))
    return points


def _axis(model: Model[Any], column: str, values: list[float], size: int) -> Floats:
    known = [*values, *model.profiles.get(column, FeatureProfile()).edges] or [0.0]
    low, high = min(known), max(known)
    padding = (high - low or abs(high) or 1) * _PADDING
    return np.linspace(low - padding, high + padding, size)
