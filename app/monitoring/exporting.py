"""The records that have outcomes, as a file that is then read as any upload is."""

from pathlib import Path
from typing import Any

import msgspec

from app.datasets.options import UploadOptions, spell_types
from app.errors import Problem
from app.monitoring.period import Period
from app.process.runtime import Runtime
from app.records.rows import roles_of, weight_of
from app.records.store import Record, settled_records
from app.records.tables import RecordRow
from app.records.tallies import predicting
from app.registry import lookup
from app.registry.refs import Ref
from models.cells.column import ColumnType
from models.model import Model

_encode = msgspec.json.Encoder().encode


def write_records(runtime: Runtime, name: str, period: Period, path: Path) -> UploadOptions:
    within = [RecordRow.created_at >= period.start] if period.start else []
    within += [RecordRow.created_at < period.stop] if period.stop else []
    with runtime.database.read() as session, path.open("wb") as file:
        _, model = lookup.load(session, Ref(name, lookup.current_number(session, name)))
        target, roles = model.target, roles_of(model)
        blank = dict.fromkeys([*(column.name for column in model.features), *roles.values()])
        for records in settled_records(session, name, predicting(target.task, target.column.name), *within):
            file.write(b"".join(_encode(_row(model, blank, record)) + b"\n" for record in records))
        if not file.tell():
            detail = (
                f'No record of "{name}" has an outcome{" in that period" * bool(within)}. '
                f'Predict with "ids", then POST /v1/models/{name}/outcomes.'
            )
            raise Problem(409, "no_outcomes", detail)
    # Levels that are numbers or truths are left to the file, so that they stay so.
    types: dict[str, ColumnType] = {
        column.name: column.type
        for column in (*model.features, target.column)
        if column.type != "category" or column.holds == "text"
    }
    return UploadOptions.model_validate(
        {"name": f"{name}-records", "format": "jsonl"} | ({"types": spell_types(types)} if types else {})
    )


def _row(model: Model[Any], blank: dict[str, None], record: Record) -> dict[str, Any]:
    row = blank | record.row | {model.target.column.name: msgspec.Raw(record.actual or b"null")}
    if model.weight:
        row[model.weight.name] = weight_of(row[model.weight.name])
    return row
