"""The job that fits a model and publishes it."""

from typing import Any

from sqlalchemy.orm import Session

from app.datasets.records import find_dataset
from app.jobs.context import JobContext, Outcome, Publish
from app.registry.publishing import draft, publish
from app.registry.refs import LIVE, Ref
from app.settings import Settings
from app.training.chunks import frames_of
from app.training.originals import plan_training
from app.training.schemas import TrainRequest
from models.learners.table import LEARNERS
from models.training.train import train


def run(context: JobContext) -> Publish:
    name, body = context.request["name"], context.request["body"]
    request = TrainRequest.model_validate(body)
    with context.database.read() as session:
        dataset = find_dataset(session, request.dataset)
    planned = plan_training(context.settings, dataset, request)
    frames = frames_of(context.settings, dataset, planned.columns, spread=runs_on_cluster(request))
    model = train(planned, frames, context.progress)
    version = draft(model, "train", dataset.id, body)

    def publish_version(session: Session) -> Outcome:
        number = publish(session, name, version, LIVE if request.promote else None)
        return Outcome(model=str(Ref(name, number)), result=placement(context.settings, request))

    return publish_version


def runs_on_cluster(request: TrainRequest) -> bool:
    """Not `auto`, nor a fit that goes row by row or holds every row: the rows would have to travel."""
    learner = LEARNERS.get(request.algorithm)
    return learner is not None and learner.distributes(learner.params.model_validate(request.params))


def placement(settings: Settings, request: TrainRequest) -> dict[str, Any] | None:
    """The result of a training job."""
    if settings.dask_scheduler is None:
        return None
    if runs_on_cluster(request):
        return {"ran_on": "dask"}
    return {
        "ran_on": "worker",
        "reason": f"This {request.algorithm} fit needs the rows themselves, not summaries.",
    }
