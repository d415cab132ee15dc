from fastapi import APIRouter

from app.access.scopes import CAN_TRAIN
from app.jobs.schemas import JobOut
from app.jobs.submission import JOB_RESPONSES, SubmissionDep
from app.process.runtime import RuntimeDep
from app.registry.refs import NamePath
from app.training.schemas import TrainRequest
from app.training.submitting import job_request

router = APIRouter(prefix="/v1/models", tags=["Training"], dependencies=[CAN_TRAIN])


@router.post("/{name}/train", status_code=202, responses=JOB_RESPONSES, summary="Train a new version")
async def train(name: NamePath, body: TrainRequest, jobs: SubmissionDep, runtime: RuntimeDep) -> JobOut:
    """A job, whose `model` is `name@version` once it succeeds. What cannot succeed is a 422 at once."""
    return await jobs.submit("train", lambda: job_request(runtime, name, body), model=name)
