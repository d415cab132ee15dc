from typing import Any

from app.inspection.abilities import unable
from app.inspection.labels import class_finder
from app.inspection.schemas import Record, SampleRequest
from models.cells.column import Label
from models.cells.values import json_value, listed, quoted
from models.learners.table import LEARNERS
from models.model import Model, Target
from models.notices import Refusal

_CLASSES_LISTED = 20


def draw(model: Model[Any], request: SampleRequest) -> list[Record]:
    sample = LEARNERS[model.algorithm].sample
    if sample is None:
        raise unable(model, "sample")
    place = None if request.label is None else _class_of(model.target, request.label)
    columns = {column.name: column for column in (*model.features, model.target.column)}
    return [
        {name: json_value(columns[name], cell) for name, cell in row.items()}
        for row in sample(model, request.n, place, request.seed)
    ]


def _class_of(target: Target, label: Label) -> int:
    place = class_finder(target)(label)
    if place is None:
        known = listed(target.labels, _CLASSES_LISTED)
        message = f"{quoted(label)} is no class of this model. Its classes are {known}."
        raise Refusal("unknown_label", message, "label")
    return place
