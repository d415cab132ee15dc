from typing import Any

from fastapi import APIRouter

from app.access.scopes import CAN_TRAIN
from app.datasets.records import find_dataset
from app.jobs.schemas import JobOut
from app.jobs.submission import JOB_RESPONSES, SubmissionDep
from app.process.runtime import Runtime, RuntimeDep
from app.registry.refs import NamePath, check_name
from app.settings import MEGABYTE
from app.training.schemas import TrainRequest
from models.training.plan import plan

router = APIRouter(prefix="/v1/models", tags=["Training"], dependencies=[CAN_TRAIN])


@router.post("/{name}/train", status_code=202, responses=JOB_RESPONSES, summary="Train a new version")
async def train(name: NamePath, body: TrainRequest, jobs: SubmissionDep, runtime: RuntimeDep) -> JobOut:
    """A job, whose `model` is `name@version` once it succeeds. What cannot succeed is a 422 at once."""
    return await jobs.submit("train", lambda: _checked(runtime, name, body), model=name)


def _checked(runtime: Runtime, name: str, body: TrainRequest) -> dict[str, Any]:
    check_name(name)
    with runtime.database.read() as session:
        dataset = find_dataset(session, body.dataset)
    plan(body, dataset.facts, runtime.settings.job_memory_mb * MEGABYTE)
    # By id, so that a later upload of the same name cannot change a queued job.
    return {"name": name, "body": body.model_dump(mode="json", exclude_unset=True) | {"dataset": dataset.id}}
