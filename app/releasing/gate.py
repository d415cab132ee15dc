"""Whether a new version is better than the live one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import msgspec
import numpy as np
import polars as pl

from app.batch.reading import Batch
from app.batch.sources import feature_sources
from app.datasets.records import Dataset, dataset_of
from app.datasets.tables import DatasetRow
from app.errors import Problem
from app.jobs.context import JobContext
from app.records.store import FittedRecords, Record, settled_records
from app.records.tallies import predicting
from app.registry import lookup
from app.registry.refs import Ref
from app.registry.tables import Training
from app.training.chunks import Frame, frames_of
from models.arrays import Bools, Floats, Ints
from models.cells.column import Column, frame_name
from models.cells.names import Names
from models.cells.series import cells_in, convert, dtype_of
from models.cells.values import CellError, listed
from models.chunks import Chunks
from models.evaluation.metrics import METRICS
from models.evaluation.shuffling import Keys
from models.features.rows import Rows
from models.model import Model
from models.prediction.answers import class_key
from models.prediction.cells import reader_of
from models.prediction.decisions import log_odds_factor
from models.prediction.predictions import predict
from models.prediction.predictor import BLOCK_ROWS
from models.prediction.reading import RowReader
from models.training.comparison import Comparison, held_out_among, scores_for
from models.training.train import Trained

FEWEST_NEW_ROWS = 50
_MOST_RECORDS_HELD = 100_000
# Features tell rows apart if at least this share of the rows differ in them.
_TELLING = 0.5
_CLEAR_GAIN, _FEWEST_IN_A_CLASS = 1 / 3, 5


@dataclass(frozen=True)
class Verdict:
    promoted: bool
    reason: str
    comparison: Comparison | None = None
    # "new_rows", "all_rows" or "same_folds".
    compared_on: str | None = None

    def result(self, live: int | None) -> dict[str, Any]:
        found = self.comparison
        return {
            "promoted": self.promoted,
            "reason": self.reason,
            "live_version": live,
            "metric": found and found.metric,
            "scores": {"new": found and found.new, "live": found and found.old},
            "compared_on": self.compared_on,
            "rows": found.rows if found else 0,
        }


@dataclass
class Live:
    """The version to beat, and what is known of the rows that it was fitted on."""

    context: JobContext
    number: int
    model: Model[Any]
    request: dict[str, Any] | None
    dataset_id: str | None
    dataset: Dataset | None
    dataset_rows: int | None
    fitted_on: FittedRecords
    # The latest of the records that the new version is trained on, by their place: whether each is new to
    # this one, and its cells.
    latest: dict[int, tuple[bool, bytes]] = field(default_factory=dict)
    records: int = 0

    @classmethod
    def load(cls, context: JobContext, number: int) -> "Live | None":
        """None if it has been deleted."""
        with context.database.read() as session:
            try:
                version, model = lookup.load_whole(session, Ref(context.request["name"], number))
            except Problem:
                return None
            stored = session.get(DatasetRow, version.dataset) if version.dataset else None
            dataset, training = (
                dataset_of(stored) if stored else None,
                session.get(Training, (version.name, version.basis)),
            )
            rows = training.dataset_rows if training else dataset.rows if dataset else None
            fitted_on = FittedRecords.of(session, version)
            return cls(context, number, model, version.request, version.dataset, dataset, rows, fitted_on)

    def noting(self, batches: Iterable[list[Record]]) -> Iterator[list[Record]]:
        for records in batches:
            placed = enumerate(records, self.records)
            self.latest |= {at: (not self.fitted_on.includes(one), one.cells) for at, one in placed}
            self.records += len(records)
            if len(self.latest) > 2 * _MOST_RECORDS_HELD:
                self.latest = dict(list(self.latest.items())[-_MOST_RECORDS_HELD:])
            yield records

    def sources(self, dataset: Dataset) -> dict[str, Column]:
        return feature_sources(self.model, self.model.features, dataset).sources

    def frames(self, dataset: Dataset, sources: dict[str, Column]) -> Chunks[Frame]:
        # A frame of no columns would have no height.
        names = list(dict.fromkeys(map(frame_name, sources.values()))) or [dataset.facts[0].column.name]
        return frames_of(self.context.settings, dataset, names, 4 * self.model.target.outputs)

    def new_rows(self, dataset: Dataset) -> Bools | None:
        """Which of a dataset's rows it was not fitted on. None where that cannot be told."""
        if dataset.descends_from(self.dataset_id) and self.dataset_rows is not None:
            return np.arange(dataset.rows) >= self.dataset_rows
        if self.dataset is None or not self.model.features:
            return None
        # By the features alone: with the target too, the new rows would be just those that were relabelled.
        known = np.concatenate([*self._keys(self.dataset), *self._keys_of_records()])
        if len(distinct := np.unique(known)) < _TELLING * len(known):
            return None
        return ~np.isin(np.concatenate(list(self._keys(dataset))), distinct)

    def _keys(self, dataset: Dataset) -> Iterator[Keys]:
        sources = self.sources(dataset)
        for _, frame in self.frames(dataset, sources):
            own = ((sources[column.name], column) for column in self.model.features)
            yield _row_keys(
                [convert(cells_in(frame, source), source, column).values for source, column in own]
            )

    def _keys_of_records(self) -> Iterator[Keys]:
        target = self.model.target
        with self.context.database.read() as session:
            predicts = predicting(target.task, target.column.name)
            for records in settled_records(session, self.context.request["name"], predicts):
                if rows := [record.row for record in records if self.fitted_on.includes(record)]:
                    yield _row_keys([_series(column, rows) for column in self.model.features])

    def scores(self, trained: Trained, dataset: Dataset, places: Ints) -> Floats:
        """For rows of the dataset and the records after it. NaN for one that it cannot read."""
        model, sources, parts = self.model, self.sources(dataset), []
        for start, frame in self.frames(dataset, sources):
            if len(own := places[(places >= start) & (places < start + frame.height)] - start):
                batch = Batch.read(0, frame[own], model.features, sources, model.encoding.ngrams)
                parts.append(self._scores(trained, batch.rows, batch.sound))
        reader, names = RowReader.of(model).variant(lenient=True), [column.name for column in model.features]
        later = (places[places >= dataset.rows] - dataset.rows).tolist()
        for start in range(0, len(later), BLOCK_ROWS):
            rows = (msgspec.json.decode(self.latest[at][1]) for at in later[start : start + BLOCK_ROWS])
            reading = reader.read([[*map(row.get, names)] for row in rows], names)
            parts.append(self._scores(trained, reading.rows, np.array([not e for e in reading.errors or ()])))
        return np.concatenate(parts)

    def _scores(self, trained: Trained, rows: Rows, sound: Bools) -> Floats:
        said = predict(self.model, rows)
        scores = scores_for(trained.model.target, self.model.target, said)
        return np.where((sound & said.finite)[:, None], scores, np.nan)


def _series(column: Column, rows: Sequence[dict[str, Any]]) -> pl.Series:
    def read(row: dict[str, Any]) -> object:
        try:
            return reader_of(column)(row.get(column.name))
        except CellError:
            return None

    return pl.Series(list(map(read, rows)), dtype=dtype_of(column))


def _row_keys(columns: Sequence[pl.Series]) -> Keys:
    keys: Keys = (
        pl.DataFrame([cells.alias(str(at)) for at, cells in enumerate(columns)]).hash_rows().to_numpy()
    )
    return keys


def judge(live: Live, trained: Trained, dataset: Dataset, refit: Callable[[], Comparison]) -> Verdict:
    """`refit` compares on the same folds, fitting the live version's request again."""
    if obstacle := _obstacle(live, trained, dataset):
        return Verdict(False, obstacle)
    assert trained.validated
    assert trained.validated.summary
    told = live.new_rows(dataset)
    held = np.arange(dataset.rows + live.records) < dataset.rows
    wanted = held.copy()
    wanted[: dataset.rows] = True if told is None else told
    for at, (is_new, _) in live.latest.items():
        held[dataset.rows + at], wanted[dataset.rows + at] = True, is_new
    comparison, compared_on = _on_rows(live, trained, dataset, wanted), "new_rows"
    if comparison is None or (comparison.rows < FEWEST_NEW_ROWS and live.request):
        if live.request is None:
            return Verdict(False, f"Version {live.number} cannot read the held-out rows.")
        comparison, compared_on = _on_rows(live, trained, dataset, held), "all_rows"
        if comparison and _is_clear_gain(comparison):
            where = f"{comparison.rows:,} held-out rows, though version {live.number} was fitted on such rows"
        else:
            comparison, compared_on = refit(), "same_folds"
            where = f"{comparison.rows:,} held-out rows, with both requests fitted on the same folds"
    elif told is None:
        where = f"{comparison.rows:,} held-out rows, which version {live.number} may have been fitted on"
    else:
        where = f"{comparison.rows:,} held-out rows that are new to version {live.number}"
    verdict = partial(Verdict, comparison=comparison, compared_on=compared_on)
    if not trained.validated.summary.beats_baseline:
        return verdict(False, "The new version is not clearly better than guessing.")
    if comparison.new is None or comparison.old is None:
        return verdict(
            False, f"The versions cannot be compared: {comparison.metric} is undefined on {where}."
        )
    how = {1: "better than", 0: "tied with", -1: "worse than"}[comparison.gain]
    reason = (
        f"The new version is {how} version {live.number}: its {comparison.metric} is {comparison.new:.4g} "
        f"against {comparison.old:.4g}, on {where}."
    )
    return verdict(comparison.gain > 0, reason)


def _is_clear_gain(found: Comparison) -> bool:
    """Refitting hides that the live version's labels were wrong. A small gain may only mean noisier ones."""
    if found.new is None or found.old is None or found.rows < FEWEST_NEW_ROWS:
        return False
    return found.gain > 0 and abs(found.new - found.old) > _CLEAR_GAIN * abs(found.old)


def _lost_classes(old: Model[Any], new: Model[Any]) -> list[Any]:
    """A class that was only learned, or very rare, may be a slip that has been corrected."""
    kept, classes = set(map(class_key, new.target.labels)), (old.assessment.metrics or {}).get("per_class")
    common = (one["class"] for one in classes or () if one["support"] >= _FEWEST_IN_A_CLASS)
    return [label for label in (common if classes else old.target.labels) if class_key(label) not in kept]


def _obstacle(live: Live, trained: Trained, dataset: Dataset) -> str | None:
    old, new = live.model.target, trained.model.target
    shared = set(map(class_key, old.labels)) & set(map(class_key, new.labels))
    if (old.task, old.column.name) != (new.task, new.column.name) or (old.classes and not shared):
        what = f"the classes {listed(old.labels)} of" if old.classes else "the number"
        return f'Version {live.number} predicts another target: {what} "{old.column.name}".'
    if lost := _lost_classes(live.model, trained.model):
        return f"The new version can never predict {listed(lost)}, as version {live.number} does."
    if trained.validated is None or trained.validated.summary is None:
        return "The new version could not be validated, so there is nothing to compare."
    names = Names([facts.column.name for facts in dataset.facts])
    if absent := [column.name for column in live.model.features if names.find(column.name) is None]:
        return (
            f"The dataset lacks {listed(absent)}, which version {live.number} needs to show what it can do."
        )
    return None


def _on_rows(live: Live, trained: Trained, dataset: Dataset, wanted: Bools) -> Comparison | None:
    assert trained.validated
    new = held_out_among(trained.validated.held_out, wanted, trained.model.target)
    if not len(new.scores):
        return None
    old, metric = live.scores(trained, dataset, new.targets.index), trained.method.metric
    if not len(read := np.flatnonzero(~np.isnan(old).any(axis=1))):
        return None
    if live.model.target.classes and log_odds_factor(live.model) is None and METRICS[metric].reads != "hits":
        metric = "accuracy"
    return Comparison.of(
        trained.method.problem, metric, new.take(read), old[read], (trained.model.target, live.model.target)
    )
