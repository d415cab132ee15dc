from typing import Any

from app.inspection.abilities import unable
from app.inspection.schemas import Record, SampleRequest
from models.cells.column import Label
from models.cells.values import CellError, cell_reader, json_value, level_key, quoted
from models.features.levels import index_levels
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
    try:
        return index_levels(target.classes)[level_key(str(cell_reader(target.column)(label) or ""))]
    except (CellError, KeyError):
        known = ", ".join(map(quoted, target.labels[:_CLASSES_LISTED]))
        more = ", …" if len(target.classes) > _CLASSES_LISTED else "."
        message = f"{quoted(label)} is no class of this model. Its classes are {known}{more}"
        raise Refusal("unknown_label", message, "label") from None
