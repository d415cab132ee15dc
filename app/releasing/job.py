"""The training job, where it takes in records or must beat the live version."""

import operator
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
from sqlalchemy.orm import Session

from app.datasets.dataset import Dataset
from app.jobs.context import JobContext, Outcome, Publish
from app.records.store import Record
from app.registry import lookup
from app.registry.publishing import lock_model
from app.releasing.gate import Live, Verdict, judge
from app.releasing.recorded import Recorded, RecordReader, as_table, predicts_of
from app.training import job as training
from app.training.chunks import frames_of
from app.training.job import TrainingJob, runs_on_cluster
from app.training.originals import plan_training
from app.training.schemas import IF_BETTER, TrainRequest
from models.evaluation.candidates import list_candidates
from models.features.examples import Examples
from models.notices import Refusal
from models.training.comparison import Comparison, compare_on_folds, held_out_among
from models.training.plan import Plan
from models.training.reading import Frames
from models.training.train import Trained, train_with_evidence

# Of the progress, what is left for comparing.
_COMPARING = 0.3
# These fields of a request do not change its fit to given rows.
_BESIDE_THE_FIT = {"dataset", "promote", "note", "validation", "learning_curve"}


def run(context: JobContext) -> Publish:
    takes_records, held = bool(context.request.get("records")), context.request.get("live")
    is_guarded = context.request["body"].get("promote") == IF_BETTER
    if not takes_records and not is_guarded:
        return training.run(context)
    job = TrainingJob.of(context)
    recorded = Recorded.of(context, predicts_of(job.plan.layout)) if takes_records else None
    live = Live.load(context, held) if is_guarded and held else None
    batches = recorded.batches() if recorded else iter(())
    with _rows(job, live.noting(batches) if live else batches) as (plan, frames, records):
        trained = train_with_evidence(plan, frames, _within(context, 0, 1 - _COMPARING * is_guarded))
        verdict = _verdict(job, trained, live, partial(_refit, job, trained, live, recorded, records))
        examples = trained.method.problem.examples
        fitted = records and examples.map_reduce(partial(_count_from, job.dataset.rows), operator.add)
    store = job.publisher(trained, fitted, recorded.until if recorded else None)

    def publish(session: Session) -> Outcome:
        lock_model(session, job.name)
        final = verdict
        if is_guarded and lookup.live_number(session, job.name) != held:
            reason = 'The alias "live" moved while this job waited or ran, so it was left where it is.'
            final = replace(verdict, promoted=False, reason=reason)
        return store(session, final.promoted, final.result(held) | {"records": fitted})

    return publish


def _count_from(first: int, chunk: Examples) -> int:
    """Training leaves out some records, such as those without their exposure."""
    return int(np.count_nonzero(chunk.targets.index >= first))


def _verdict(
    job: TrainingJob, trained: Trained, live: Live | None, refit: Callable[[], Comparison]
) -> Verdict:
    if isinstance(promote := job.request.promote, bool):
        return Verdict(promote, f'"promote" is {str(promote).lower()}, so nothing was compared.')
    if live is None:
        return Verdict(True, "No version was live.")
    job.context.progress(1 - _COMPARING, "comparing")
    try:
        return judge(live, trained, job.dataset, refit)
    except Refusal as refusal:
        return Verdict(False, f"Version {live.number} could not be tried on these rows: {refusal.message}")


def _refit(
    job: TrainingJob, trained: Trained, live: Live | None, recorded: Recorded | None, records: int
) -> Comparison:
    assert live
    assert trained.validated
    context, rows = job.context, job.dataset.rows + records
    request = TrainRequest.model_validate(live.request).model_copy(
        update={"validation": job.request.validation, "learning_curve": False}
    )
    old, new = (one.model_dump(exclude=_BESIDE_THE_FIT, exclude_unset=True) for one in (request, job.request))
    features = [column.name for column in live.model.features]
    # The same request would give the same fits. A retrain, which alone has records, repeats the live one's.
    if recorded or (old, features) == (new, [column.name for column in trained.model.features]):
        both = held_out_among(trained.validated.held_out, np.ones(rows, bool), trained.model.target)
        return Comparison.of(
            trained.method.problem, trained.method.metric, both, both.scores, [trained.model.target] * 2
        )
    # On the columns that it has: the dataset may have more, and another of them may now be the group.
    request = request.model_copy(update={"features": features, "exclude": []})
    plan = plan_training(context.settings, job.dataset, request)
    frames = frames_of(context.settings, job.dataset, plan.columns, spread=runs_on_cluster(request))
    return compare_on_folds(
        trained, plan, frames, rows, _within(context, 1 - _COMPARING, 1), live.model.target
    )


@contextmanager
def _rows(job: TrainingJob, batches: Iterator[list[Record]]) -> Iterator[tuple[Plan, Frames, int]]:
    """The dataset's rows and then the records', with a plan for both and the number of the records."""
    settings, plan, reader = job.context.settings, job.plan, RecordReader(job.plan.layout, job.dataset)
    with ExitStack() as stack:
        table: Dataset | None = None
        if first := next(batches, None):
            table = stack.enter_context(as_table(job.context, reader, chain([first], batches)))
            outline = replace(plan.outline, rows=plan.outline.rows + table.rows)
            richer = next((candidate.encoding for candidate in plan.candidates if candidate.encoding), None)
            candidates = list_candidates(outline, richer) if plan.search else plan.candidates
            plan = replace(
                plan, outline=outline, candidates=candidates, warnings=(*plan.warnings, *reader.notices())
            )
        spread = runs_on_cluster(job.request)
        yield (
            plan,
            frames_of(settings, job.dataset, plan.columns, spread=spread, then=table),
            table.rows if table else 0,
        )


def _within(context: JobContext, start: float, stop: float) -> Callable[[float, str], None]:
    return lambda fraction, stage: context.progress(start + fraction * (stop - start), stage)
