"""The job that fits a model and publishes it."""

from sqlalchemy.orm import Session

from app.datasets.records import find_dataset
from app.jobs.context import JobContext, Outcome, Publish
from app.registry.publishing import draft, publish
from app.registry.refs import LIVE, Ref
from app.training.chunks import frames_of
from app.training.originals import plan_training
from app.training.placement import placement, runs_on_cluster
from app.training.schemas import TrainRequest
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
