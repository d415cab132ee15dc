"""The jobs that run a version over a dataset, a chunk at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import msgspec
from sqlalchemy.orm import Session

from app.batch.evaluating import Evaluation, Evaluator
from app.batch.groups import report_groups, small_groups
from app.batch.matching import Matching, grouping_column, kept_columns
from app.batch.reading import Troubles
from app.batch.schemas import BatchResult, Evaluated, Scored, ScoreRequest
from app.batch.scoring import Scorer
from app.batch.sources import feature_sources, kept_sources
from app.datasets.records import Dataset, find_dataset, register
from app.datasets.writer import DatasetWriter
from app.jobs.context import JobContext, Outcome, Publish
from app.registry import lookup
from app.registry.refs import parse_ref
from app.registry.schemas import ModelWarning
from app.registry.tables import Training
from app.training.chunks import Frame, frames_of
from models.cells.column import Column, frame_name
from models.chunks import Chunks, merge_pairwise
from models.model import Model
from models.monitoring.reference import PredictionProfile, Reference
from models.notices import Notice

# An explanation is several Python objects for each feature of each row.
_CELLS_A_REASON = 32


@dataclass(frozen=True)
class _Work:
    context: JobContext
    model: Model[Any]
    dataset: Dataset
    matching: Matching

    @classmethod
    def of(cls, context: JobContext, *, with_target: bool) -> Self:
        with context.database.read() as session:
            _, model = lookup.load(session, parse_ref(context.request["model"]))
            dataset = find_dataset(session, context.request["body"]["dataset"])
        read = [*model.features, *(filter(None, (model.target.column, model.weight)) if with_target else ())]
        return cls(context, model, dataset, feature_sources(model, read, dataset))

    def frames(self, columns: Iterable[Column], width: int = 0) -> Chunks[Frame]:
        # A frame of no columns would have no height.
        names = list(dict.fromkeys(map(frame_name, columns))) or [self.dataset.facts[0].column.name]
        width += 4 * self.model.target.outputs
        return frames_of(self.context.settings, self.dataset, names, width, spread=True)

    def report(self, rows: int, stage: str) -> None:
        self.context.progress(0.95 * rows / max(self.dataset.rows, 1), stage)

    def result(self, troubles: Troubles, notices: Sequence[Notice] = ()) -> BatchResult:
        warnings = [*self.matching.warnings, *notices, *troubles.notices()]
        return BatchResult(
            rows=self.dataset.rows,
            failed_rows=troubles.failed,
            errors=troubles.first_faults,
            warnings=[ModelWarning.of(notice) for notice in warnings],
        )


def score(context: JobContext) -> Publish:
    work, request = _Work.of(context, with_target=False), ScoreRequest(**context.request["body"])
    model, sources = work.model, work.matching.sources
    stored = kept_columns(request.keep, work.dataset)
    kept, notices = kept_sources(
        context.settings, work.dataset, stored, work.matching, as_typed=request.as_typed
    )
    scorer = Scorer(model, sources, kept, request.explain, request.reasons or 0)
    read = [*kept, *sources.values()]
    reasons = _CELLS_A_REASON * sum(16 if column.type == "text" else 1 for column in model.features)
    width = reasons if request.explain else (8 * len(model.features) + scorer.reasons) * bool(scorer.reasons)
    troubles, done = Troubles(), 0
    with DatasetWriter(context.settings, scorer.columns()) as writer:
        for values, found in work.frames(read, width).map(scorer):
            writer.write(values)
            troubles, done = troubles.merge(found), done + len(values[0])
            work.report(done, "scoring")
        scored = writer.finish(f"{work.dataset.name}-scored")
    result = Scored(**dict(work.result(troubles, notices)), dataset=scored.id, renamed=scorer.renamed())

    def publish(session: Session) -> Outcome:
        register(session, scored)
        return Outcome(result=result.model_dump(mode="json"))

    return publish


def _prediction_profile(context: JobContext) -> PredictionProfile | None:
    with context.database.read() as session:
        version = lookup.find_version(session, parse_ref(context.request["model"]))
        training = session.get(Training, (version.name, version.basis))
        return (
            msgspec.convert(training.predictions, PredictionProfile)
            if training and training.predictions
            else None
        )


def evaluate(context: JobContext) -> Publish:
    work = _Work.of(context, with_target=True)
    model, sources = work.model, work.matching.sources
    name, profile = context.request["body"].get("by"), _prediction_profile(context)
    by = None if name is None else grouping_column(name, model, work.dataset)
    evaluator = Evaluator(model, sources, by, profile.cuts if profile else None)

    def each_chunk() -> Iterator[Evaluation]:
        done = 0
        for found in work.frames([*sources.values(), *([by.column] if by else [])]).map(evaluator):
            work.report(done := done + found.rows, "evaluating")
            yield found

    findings = merge_pairwise(each_chunk(), Evaluation.merge)
    notices = findings.notices(model) + (small_groups(findings.groups, by.column.name) if by else [])
    result = Evaluated(
        **dict(work.result(findings.troubles, notices)),
        metrics=findings.summary.report(model.target) if findings.summary else None,
        drift=findings.indexes(model),
        prediction_drift=Reference(model, profile).prediction_drift(findings.traffic),
        by=by.column.name if by else None,
        groups=report_groups(findings.groups, model.target) if by else None,
    )
    return lambda _: Outcome(result=result.model_dump(mode="json"))
