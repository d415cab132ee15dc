from contextlib import nullcontext
from functools import partial
from typing import Annotated

import msgspec
import sqlalchemy as sa
from fastapi import APIRouter, Body, Path, Query, Response
from starlette.concurrency import run_in_threadpool

from app.access.scopes import CAN_TRAIN
from app.datasets.schemas import DatasetOut
from app.datasets.uploading import upload_written
from app.feedback.routes import TurnsDep
from app.http.examples import RECORD_ID
from app.monitoring.exporting import write_records
from app.monitoring.outcomes import take_outcomes
from app.monitoring.reporting import monitor
from app.monitoring.schemas import (
    Matched,
    Monitor,
    MonitorOptions,
    OutcomesRequest,
    RecordOut,
    RecordsDatasetRequest,
)
from app.process.runtime import DatabaseDep, RuntimeDep
from app.records import store
from app.records.tallies import predicting
from app.registry.refs import NamePath, parse_name
from app.registry.tables import Training, Version
from app.serving.watching import Watcher

router = APIRouter(prefix="/v1/models", tags=["Monitoring"], dependencies=[CAN_TRAIN])

RecordPath = Annotated[
    str,
    Path(description="As it was sent with the prediction.", openapi_examples={"bird": {"value": RECORD_ID}}),
]


@router.post("/{name}/outcomes", summary="Say what really happened, by the ids of the predictions")
async def report_outcomes(
    name: NamePath, body: OutcomesRequest, runtime: RuntimeDep, turns: TurnsDep
) -> Matched:
    """It is safe to repeat: a record counts once, by its latest outcome, and is learned once."""
    async with turns.turn(parse_name(name)) if body.learn else nullcontext():
        return await run_in_threadpool(take_outcomes, runtime, parse_name(name), body)


@router.get("/{name}/monitor", summary="Read how a model is doing: traffic, quality, drift and alerts")
def get_monitor(name: NamePath, options: Annotated[MonitorOptions, Query()], runtime: RuntimeDep) -> Monitor:
    """By default over the last 90 days. It lags by 5 seconds at most."""
    runtime.state(Watcher).flush()
    return monitor(runtime, parse_name(name), options)


@router.post(
    "/{name}/records/dataset", status_code=201, summary="Make a dataset of the records with outcomes"
)
async def records_to_dataset(
    name: NamePath,
    runtime: RuntimeDep,
    response: Response,
    body: Annotated[RecordsDatasetRequest, Body(default_factory=RecordsDatasetRequest)],
) -> DatasetOut:
    """Of those predicted in the period, oldest first. It is a copy, which stays when a record is deleted."""
    dataset = await upload_written(partial(write_records, runtime, parse_name(name), body), runtime)
    response.headers["Location"] = f"{runtime.settings.url_prefix}/v1/datasets/{dataset.id}"
    return DatasetOut.of(dataset)


@router.get("/{name}/records/{id}", summary="Read a record")
def get_record(name: NamePath, id: RecordPath, database: DatabaseDep) -> RecordOut:
    with database.read() as session:
        record, trained_by = store.find_record(session, parse_name(name), id), []
        if record.outcome_at:
            retrained = (
                sa.select(Version.number, Version.task, Version.target)
                .join(Training, (Training.name == Version.name) & (Training.number == Version.basis))
                .where(Version.name == name, Training.outcomes_until >= record.outcome_at)
            )
            versions = session.execute(retrained.order_by(Version.number))
            trained_by = [
                one.number for one in versions if predicting(one.task, one.target) == record.predicts
            ]
    return RecordOut(
        id=record.id,
        row=record.row,
        prediction=None if record.abstained else msgspec.json.decode(record.prediction),
        version=record.version,
        actual=msgspec.json.decode(record.actual or b"null"),
        created_at=record.created_at,
        learned_by=record.learned_by,
        trained_by=trained_by,
    )


@router.delete("/{name}/records/{id}", status_code=204, summary="Delete a record, and its outcome")
def delete_record(name: NamePath, id: RecordPath, database: DatabaseDep) -> None:
    """Read it first: the versions in its `learned_by` and `trained_by` keep what they drew from it."""
    with database.write(urgent=True) as session:
        store.delete_record(session, parse_name(name), id)
