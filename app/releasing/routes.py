from typing import Annotated, Any

from fastapi import APIRouter, Body
from pydantic import ConfigDict, Field

from app.access.scopes import CAN_TRAIN
from app.datasets.records import find_dataset, newest_descendant
from app.errors import Problem
from app.http.schemas import RequestModel
from app.jobs.schemas import JobOut
from app.jobs.submission import JOB_RESPONSES, SubmissionDep
from app.process.runtime import Runtime, RuntimeDep
from app.registry import lookup
from app.registry.refs import LIVE, NamePath, Ref, parse_name
from app.training.schemas import Note, Promote, TrainRequest
from app.training.submitting import job_request

router = APIRouter(prefix="/v1/models", tags=["Training"], dependencies=[CAN_TRAIN])


class RetrainRequest(RequestModel):
    model_config = ConfigDict(json_schema_extra={"examples": [{"promote": "if_better", "note": "nightly"}]})

    promote: Promote = "if_better"
    dataset: str | None = Field(
        None,
        description="By default the live version's own, or its newest descendant by `append` or `reread`.",
    )
    note: Note = None


@router.post(
    "/{name}/retrain",
    status_code=202,
    responses=JOB_RESPONSES,
    summary="Train again, on the newest rows and the records with outcomes",
)
async def retrain(
    name: NamePath,
    jobs: SubmissionDep,
    runtime: RuntimeDep,
    body: Annotated[RetrainRequest, Body(default_factory=RetrainRequest)],
) -> JobOut:
    """A job that repeats the live version's request. Its `result` says whether it was `promoted`, and why."""
    return await jobs.submit("train", lambda: retrain_request(runtime, parse_name(name), body), model=name)


def retrain_request(runtime: Runtime, name: str, body: RetrainRequest) -> dict[str, Any]:
    with runtime.database.read() as session:
        live = lookup.find_version(session, Ref(name, alias=LIVE))
        if live.request is None or live.dataset is None:
            detail = f"{name}@{live.number} was imported, so it has no request to repeat. Train it here once."
            raise Problem(409, "no_request", detail)
        fields, newest = live.request, newest_descendant(session, live.dataset)
    if (dataset := body.dataset or (newest and newest.id)) is None:
        detail = (
            f"The dataset of {name}@{live.number} is deleted, and none is left that came from it. "
            'Upload one, and name it as "dataset".'
        )
        raise Problem(409, "dataset_deleted", detail)
    with runtime.database.read() as session:
        if find_dataset(session, dataset).name == f"{name}-records":
            detail = (
                f'The dataset "{name}-records" is made of the records, which a retrain would count twice. '
                'Make it again, and train on it with "promote": "if_better".'
            )
            raise Problem(409, "dataset_of_records", detail)
    fields = {field: value for field, value in fields.items() if field != "note"}
    fields |= body.model_dump(exclude_none=True) | {"dataset": dataset}
    return job_request(runtime, name, TrainRequest(**fields)) | {"live": live.number, "records": True}
