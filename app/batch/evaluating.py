"""One chunk's errors and drift, as summaries that merge."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from app.batch.reading import Batch, Troubles
from app.training.chunks import Frame
from models.arrays import Floats
from models.cells.column import Column
from models.evaluation.drift import Drift
from models.evaluation.summary import Summary, summarise
from models.features.examples import Targets
from models.features.rows import Rows
from models.model import Model
from models.notices import Notice
from models.prediction.decisions import has_margins, sloped, slopes_of
from models.roles import weight_faults
from models.scores.shapes import responses


@dataclass(frozen=True)
class Evaluation:
    rows: int
    troubles: Troubles
    drift: Drift
    # None where no row has a target.
    summary: Summary | None = None
    # Of the sound rows: those that the metrics leave out, and those of a class that the model lacks.
    unlabelled: int = 0
    unknown_labels: int = 0

    def merge(self, later: Evaluation) -> Evaluation:
        left, right = self.summary, later.summary
        return Evaluation(
            self.rows + later.rows,
            self.troubles.merge(later.troubles),
            self.drift.merge(later.drift),
            left.merge(right) if left and right else left or right,
            self.unlabelled + later.unlabelled,
            self.unknown_labels + later.unknown_labels,
        )

    def indexes(self, model: Model[Any]) -> dict[str, float | None]:
        if self.troubles.failed == self.rows:
            return dict.fromkeys(model.profiles)
        return {**self.drift.indexes(model.profiles)}

    def notices(self, model: Model[Any]) -> list[Notice]:
        target, notices = model.target.column.name, []
        if self.summary is None:
            message = f'No readable row has a value in column "{target}", so there are no metrics.'
            notices.append(Notice("no_target", message, target))
        elif self.unlabelled:
            message = f'The metrics leave out the rows with no "{target}" or no weight: {self.unlabelled:,}.'
            notices.append(Notice("missing_target", message, target))
        if self.unknown_labels:
            message = (
                f'Rows whose "{target}" is no class of this model count as wrong: {self.unknown_labels:,}.'
            )
            notices.append(Notice("unknown_label", message, target))
        return notices


@dataclass(frozen=True)
class Evaluator:
    model: Model[Any]
    sources: dict[str, Column]

    @property
    def weight(self) -> Column | None:
        """A dataset without the model's column of weights has equal ones."""
        weight = self.model.weight
        return weight if weight and weight.name in self.sources else None

    def __call__(self, chunk: Frame) -> Evaluation:
        model = self.model
        columns = {
            column.name: column for column in (*model.features, model.target.column, self.weight) if column
        }
        batch = Batch.read(*chunk, list(columns.values()), self.sources, model.encoding.ngrams, model.extents)
        with np.errstate(all="ignore"):
            scores = responses(model.fit.score, batch.rows)
        batch.mark_overflows(np.asarray(np.isfinite(scores).all(axis=1)))
        truth, weight = self._truth(batch.rows), self._weights(batch)
        sound = batch.sound
        scored = np.flatnonzero(sound & ~np.isnan(truth) & (weight > 0))
        exposure = batch.rows.exposure(model.exposure, scored)
        targets = Targets(
            truth[scored], weight[scored], batch.start + scored, np.zeros_like(scored), exposure
        )
        return Evaluation(
            len(batch.rows),
            Troubles.of(batch, model),
            Drift.of(model.profiles, batch.rows.take(np.flatnonzero(sound))),
            self._summary(scores[scored], targets) if len(scored) else None,
            unlabelled=int(sound.sum()) - len(scored),
            unknown_labels=int((targets.target < 0).sum()) if model.target.classes else 0,
        )

    def _summary(self, scores: Floats, targets: Targets) -> Summary:
        model = self.model
        scores = sloped(scores, slopes_of(model))
        return summarise(
            model.target, scores, model.assessment.calibration, targets, margins=has_margins(model)
        )

    def _truth(self, rows: Rows) -> Floats:
        """NaN where it is missing, and -1 for a class that the model lacks."""
        target = self.model.target
        if not target.classes:
            return rows.number(target.column.name)
        levels = rows.levels[target.column.name]
        places = levels.positions(target.index, unseen=-1, missing=-1)
        return np.where(levels.codes < 0, np.nan, places)

    def _weights(self, batch: Batch) -> Floats:
        if self.weight is None:
            return np.ones(len(batch.rows))
        weights = batch.rows.number(self.weight.name)
        for place, fault in weight_faults(weights):
            batch.mark(place, fault, self.weight.name)
        return weights
