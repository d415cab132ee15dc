from typing import Any

from fastapi import APIRouter
from starlette.concurrency import run_in_threadpool

from app.access.scopes import CAN_TRAIN
from app.batch.matching import grouping_column, kept_columns, match_columns
from app.batch.schemas import EvaluateJob, EvaluateRequest, ScoreJob, ScoreRequest
from app.datasets.records import find_dataset
from app.jobs.schemas import JobOut
from app.jobs.submission import JOB_RESPONSES, Submission, SubmissionDep
from app.registry import lookup
from app.registry.refs import Ref, RefPath, parse_ref

router = APIRouter(prefix="/v1/models", tags=["Batches"], dependencies=[CAN_TRAIN])


def _answers(job: type[JobOut]) -> dict[str, Any]:
    responses = {status: {**response, "model": job} for status, response in JOB_RESPONSES.items()}
    return {"status_code": 202, "responses": responses}


@router.post("/{ref}/score", summary="Predict every row of a dataset", **_answers(ScoreJob))
async def score(ref: RefPath, body: ScoreRequest, jobs: SubmissionDep) -> JobOut:
    """A job, whose `result.dataset` has a column `prediction`. A row that cannot be read gets an `error`."""
    return await _submit("score", parse_ref(ref), body, jobs)


@router.post("/{ref}/evaluate", summary="Measure metrics and drift on a dataset", **_answers(EvaluateJob))
async def evaluate(ref: RefPath, body: EvaluateRequest, jobs: SubmissionDep) -> JobOut:
    """A job, with `result.drift`, and `result.metrics` where the dataset has the target.

    With `by`, `result.groups` has the same metrics, and rates of decisions and errors, for each group.
    """
    return await _submit("evaluate", parse_ref(ref), body, jobs)


async def _submit(kind: str, ref: Ref, body: EvaluateRequest | ScoreRequest, jobs: Submission) -> JobOut:
    database = jobs.runtime.database

    def pinned() -> Ref:
        with database.read() as session:
            return Ref(ref.name, lookup.resolve(session, ref))

    version = await run_in_threadpool(pinned)

    def checked() -> dict[str, Any]:
        with database.read() as session:
            _, model = lookup.load(session, version)
            dataset = find_dataset(session, body.dataset)
        match_columns(model, dataset)
        if isinstance(body, ScoreRequest):
            kept_columns(body.keep, dataset)
        elif body.by is not None:
            grouping_column(body.by, model, dataset)
        return {"model": str(version), "body": body.model_dump() | {"dataset": dataset.id}}

    return await jobs.submit(kind, checked, model=str(version))
