"""The training rows behind a prediction. polars is imported only once a dataset must be read."""

import json
import math
from typing import Any

import numpy as np

from app.datasets.records import Dataset
from app.errors import Problem
from app.inspection.lookup import training_dataset, unable
from app.inspection.schemas import InfluenceRequest, Influences, InfluentialRow, Record
from app.process.runtime import Runtime
from app.registry.schemas import ModelWarning
from app.registry.tables import Version
from app.settings import Settings
from models.chunks import Chunks
from models.features.examples import Examples
from models.learners.table import LEARNERS
from models.model import Model
from models.notices import Refusal, Unsupported
from models.prediction.doubts import doubts_of
from models.prediction.predictions import OVERFLOW, predict
from models.prediction.reading import RowReader


def find_influences(
    runtime: Runtime, version: Version, model: Model[Any], body: InfluenceRequest
) -> Influences:
    influence = LEARNERS[model.algorithm].influence
    if influence is None:
        raise unable(model, "influence")
    if version.parent is not None:
        message = (
            "This version has learned or forgotten rows, so no dataset holds its rows. "
            f"Ask {version.name}@{version.metrics_from}, from which it came."
        )
        raise Unsupported("no_influence", message)
    if version.records:
        message = "This version was also trained on records, so no dataset holds all its rows."
        raise Unsupported("no_influence", message)
    reading, dataset = RowReader.of(model).read([body.row]), training_dataset(runtime, version)
    predict(model, reading.rows).require_finite()
    with np.errstate(all="ignore"):
        found = influence(model, reading.rows, body.top, lambda: _examples(runtime.settings, model, dataset))
    if not all(math.isfinite(one.weight + one.contribution) for one in found):
        raise Refusal("overflow", f"Row 1: {OVERFLOW}", row=1)
    records = _records(runtime.settings, dataset, [one.index for one in found]) if dataset else {}
    rows = [
        InfluentialRow(
            row=one.index + 1, weight=one.weight, contribution=one.contribution, values=records.get(one.index)
        )
        for one in found
    ]
    notices = [*reading.warnings.get(0, ()), *(notice for _, notice in doubts_of(model, reading.rows))]
    warnings = [ModelWarning.of(notice) for notice in notices]
    return Influences(
        model=version.name, version=version.number, dataset=version.dataset, rows=rows, warnings=warnings
    )


def _examples(settings: Settings, model: Model[Any], dataset: Dataset | None) -> Chunks[Examples]:
    if dataset is None:
        detail = (
            f"The influence of this {model.algorithm} is computed from its training dataset, which was "
            "deleted or never here. Upload it and train again."
        )
        raise Problem(409, "dataset_deleted", detail)
    from app.training.chunks import frames_of
    from app.training.originals import training_sources
    from models.training.replay import layout_of, training_examples

    layout = layout_of(model, training_sources(settings, dataset, layout_of(model, {}).used))
    return training_examples(model, dataset.facts, frames_of(settings, dataset, layout.columns), layout)


def _records(settings: Settings, dataset: Dataset, places: list[int]) -> dict[int, Record]:
    from app.datasets.presenting import rows_as_json

    return {at: json.loads(rows_as_json(settings, dataset, at, at + 1))["items"][0] for at in places}
