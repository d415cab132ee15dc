"""One chunk's errors and drift, as summaries that merge."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from msgspec.structs import replace

from app.batch.groups import GroupSums, members
from app.batch.reading import Batch, Troubles
from app.training.chunks import Frame
from models.arrays import Bools, Floats, Ints
from models.cells.column import Cell, Column, ColumnFacts, Label
from models.evaluation.drift import Drift
from models.evaluation.summary import Summary, summarise
from models.features.examples import Targets
from models.features.rows import Rows
from models.model import Model
from models.monitoring.traffic import Traffic, TrafficCounter
from models.notices import Notice
from models.prediction.decisions import decide, has_margins, probabilities_in, sloped, slopes_of
from models.prediction.predictions import Predictions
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
    # How the predictions are spread.
    traffic: Traffic = field(default_factory=Traffic)
    groups: dict[Cell, GroupSums] = field(default_factory=dict)

    def merge(self, later: Evaluation) -> Evaluation:
        left, right = self.summary, later.summary
        shared = {
            key: own.merge(later.groups[key]) for key, own in self.groups.items() if key in later.groups
        }
        return Evaluation(
            self.rows + later.rows,
            self.troubles.merge(later.troubles),
            self.drift.merge(later.drift),
            left.merge(right) if left and right else left or right,
            self.unlabelled + later.unlabelled,
            self.unknown_labels + later.unknown_labels,
            self.traffic.merge(later.traffic),
            self.groups | later.groups | shared,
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
class _Read:
    """The rows of a chunk that could be read and scored."""

    model: Model[Any]
    rows: Rows
    index: Ints
    scores: Floats
    truth: Floats
    weight: Floats
    said: Predictions
    labelled: Bools

    @classmethod
    def of(
        cls, model: Model[Any], rows: Rows, index: Ints, scores: Floats, truth: Floats, weight: Floats
    ) -> _Read:
        probabilities = probabilities_in(model, scores)
        classes = decide(scores, probabilities, model.target) if model.target.classes else None
        said = Predictions(scores[:, 0], np.ones(len(rows), bool), classes, probabilities)
        return cls(
            model, rows, index, scores, truth, np.nan_to_num(weight), said, ~np.isnan(truth) & (weight > 0)
        )

    def summary(self, chosen: Bools) -> Summary | None:
        if not len(at := np.flatnonzero(chosen)):
            return None
        model, exposure = self.model, self.rows.exposure(self.model.exposure, at)
        targets = Targets(self.truth[at], self.weight[at], self.index[at], np.zeros_like(at), exposure)
        scores = sloped(self.scores[at], slopes_of(model))
        return summarise(
            model.target, scores, model.assessment.calibration, targets, margins=has_margins(model)
        )

    def group(self, label: Label | None, within: Bools) -> GroupSums:
        said, positive, measured = self.said, self.model.target.positive, within & self.labelled
        weight, predicted, actual, flagged = (
            self.weight[measured],
            said.score[measured],
            self.truth[measured],
            0.0,
        )
        if positive is not None:
            flagged, actual = (
                self.weight[within & (said.classes == positive)].sum(),
                1.0 * (actual == positive),
            )
            chances = said.probabilities
            predicted = np.full(len(weight), np.nan) if chances is None else chances[measured, positive]
        sums = np.array(
            [self.weight[within].sum(), flagged, weight.sum(), weight @ predicted, weight @ actual]
        )
        return GroupSums(label, int(within.sum()), sums, self.summary(measured))


@dataclass(frozen=True)
class Evaluator:
    model: Model[Any]
    sources: dict[str, Column]
    by: ColumnFacts | None = None
    # Those of the profile of its predictions.
    cuts: tuple[float, ...] | None = None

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
        kept = np.flatnonzero(sound)
        rows = batch.rows.take(kept)
        read = _Read.of(model, rows, batch.start + kept, scores[kept], truth[kept], weight[kept])
        groups = members(chunk[1], self.by) if self.by else ()
        return Evaluation(
            len(batch.rows),
            Troubles.of(batch, model),
            Drift.of(model.profiles, rows),
            read.summary(read.labelled),
            unlabelled=int((~read.labelled).sum()),
            unknown_labels=int((read.truth[read.labelled] < 0).sum()) if model.target.classes else 0,
            traffic=TrafficCounter(replace(model, profiles={}), self.cuts).count(rows, read.said),
            groups={key: read.group(label, within[kept]) for key, label, within in groups},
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
