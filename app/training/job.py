"""The job that fits a model and publishes it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

import msgspec
from sqlalchemy.orm import Session

from app.access.scopes import acting_key
from app.datasets.records import Dataset, find_dataset
from app.jobs.context import JobContext, Outcome, Publish
from app.registry.publishing import draft, publish
from app.registry.refs import LIVE, Ref
from app.registry.tables import Training
from app.settings import Settings
from app.training.chunks import frames_of
from app.training.originals import plan_training
from app.training.schemas import TrainRequest
from models.learners.table import LEARNERS
from models.monitoring.profiling import profile_predictions
from models.training.plan import Plan
from models.training.train import Trained, train_with_evidence


@dataclass(frozen=True)
class TrainingJob:
    context: JobContext
    request: TrainRequest
    dataset: Dataset
    plan: Plan

    @classmethod
    def of(cls, context: JobContext) -> Self:
        request = TrainRequest.model_validate(context.request["body"])
        with context.database.read() as session:
            dataset = find_dataset(session, request.dataset)
        return cls(context, request, dataset, plan_training(context.settings, dataset, request))

    @property
    def name(self) -> str:
        return str(self.context.request["name"])

    def publisher(
        self, trained: Trained, records: int = 0, outcomes_until: datetime | None = None
    ) -> Callable[[Session, bool, dict[str, Any]], Outcome]:
        """What stores the version, given whether to promote it and what else the job's result holds."""
        context, predictions = self.context, msgspec.to_builtins(profile_predictions(trained))

        def store(session: Session, promote: bool, result: dict[str, Any]) -> Outcome:
            acting_key.set(context.request.get("key"))
            number = publish(session, self.name, version, LIVE if promote else None)
            session.add(
                Training(
                    name=self.name,
                    number=number,
                    note=self.request.note,
                    dataset_rows=self.dataset.rows,
                    records=records,
                    outcomes_until=outcomes_until,
                    predictions=predictions,
                )
            )
            result = result | (placement(context.settings, self.request) or {})
            return Outcome(model=str(Ref(self.name, number)), result=result or None)

        version = draft(trained.model, "train", self.dataset.id, context.request["body"])
        return store


def run(context: JobContext) -> Publish:
    """On a dataset alone, and without a comparison. `app.releasing.job` does the rest."""
    job = TrainingJob.of(context)
    frames = frames_of(context.settings, job.dataset, job.plan.columns, spread=runs_on_cluster(job.request))
    store = job.publisher(train_with_evidence(job.plan, frames, context.progress))
    return lambda session: store(session, job.request.promote is True, {})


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
