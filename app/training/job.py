"""The job that fits a model and publishes it."""

from models.training.train import train
from sqlalchemy.orm import Session

from app.datasets.records import find_dataset
from app.jobs.context import JobContext, Outcome, Publish
from app.registry.publishing import draft, publish
from app.registry.refs import LIVE, Ref
from app.settings import MEGABYTE
from app.training.chunks import frames_of
from app.training.schemas import TrainRequest
from models.training.plan import plan


def run(context: JobContext) -> Publish:
    name, body = context.request["name"], context.request["body"]
    request = TrainRequest.model_validate(body)
    with context.database.read() as session:
        dataset = find_dataset(session, request.dataset)
    planned = plan(request, dataset.facts, context.settings.job_memory_mb * MEGABYTE)
    model = train(planned, frames_of(context.settings, dataset, planned.columns), context.progress)
    version = draft(model, "train", dataset.id, body)

    def publish_version(session: Session) -> Outcome:
        number = publish(session, name, version, LIVE if request.promote else None)
        return Outcome(model=str(Ref(name, number)))

    return publish_version
