"""A version, loaded and ready to answer."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import msgspec
from msgspec.structs import replace

from app.http.limits import check_rows
from app.records.rows import RowKeeper
from app.records.tallies import Source, predicting
from app.serving.decoding import UsualDecoder
from app.settings import MEGABYTE, Settings
from models.features.effect_terms import EffectTerms
from models.learners.table import LEARNERS
from models.model import Model
from models.monitoring.traffic import TrafficCounter
from models.packing import Packed, unpack
from models.prediction.answers import label_key
from models.prediction.decisions import log_odds_factor
from models.prediction.predictions import predict
from models.prediction.predictor import Predictor
from models.prediction.reading import RowReader
from models.scores.kernel import KernelScore
from models.scores.linear import LinearScore

# In multiplications: about a millisecond's worth, and what reading one cell costs.
_QUICK_WORK = 1_000_000
_CELL_WORK = 20
_FIXED_SIZE, _PIECE_BYTES = 16_384, 256
_ANSWER_BYTES, _TEXT_BYTES = 400, 1000
# The most that an HTTP process takes on itself: each is some tens of milliseconds' work at worst.
_SMALL_BODY, _SMALL_BODY_OF_TEXT = MEGABYTE, MEGABYTE // 4
_SMALL_CELLS, _SMALL_WORK, _SMALL_NAMES = 100_000, 100_000_000, 4 * MEGABYTE


class Served:
    __slots__ = (
        *("_row_work", "width", "decoder", "model", "name", "nbytes", "opening", "predictor"),
        *("refs", "scorer", "used", "version", "small_body", "small_cells", "__weakref__"),
        *("label_bytes", "name_bytes", "probability_bytes", "shortest_label"),
        *("_basis", "_cuts", "row_bytes", "__dict__"),
    )

    def __init__(
        self,
        name: str,
        version: int,
        packed: Packed | Model[Any],
        basis: int | None = None,
        cuts: Sequence[float] | None = None,
    ) -> None:
        """`basis` and `cuts` are as `lookup.load_to_serve` gives them."""
        self.name, self.version, self._basis, self._cuts = name, version, basis or version, cuts
        self.model = _for_predicting(unpack(packed) if isinstance(packed, Packed) else packed)
        self.predictor = Predictor(self.model)
        self.scorer = self.predictor.scorer
        self.decoder = UsualDecoder.of(self.predictor.reader)
        self.opening = b'{"model":%b,"version":%d,"predictions":' % (msgspec.json.encode(name), version)
        self.nbytes = _size_when_loaded(self.model)
        # The cache's own notes: the references that lead here, and whether one was asked for lately.
        self.refs: set[str] = set()
        self.used = True
        self.width = len(self.model.features) + len(self.model.target.classes)
        # What a row takes while it waits to be counted. A text stands for the work of splitting it too.
        self.row_bytes = _ANSWER_BYTES + 32 * self.width + _TEXT_BYTES * self._has_text()
        self._row_work = self._work_of_a_row()
        # What the model's own words add to the answer for one row.
        labels = [len(label_key(label)) for label in self.model.target.labels]
        self.name_bytes = sum(len(column.name) for column in self.model.features)
        self.label_bytes, self.shortest_label = sum(labels), min(labels, default=0)
        has_probabilities = labels and log_odds_factor(self.model) is not None
        self.probability_bytes = self.label_bytes + len('"":0.0,') * len(labels) if has_probabilities else 0
        self.small_body = _SMALL_BODY_OF_TEXT if self._has_text() else _SMALL_BODY
        self.small_cells = self._small_rows() * max(self.width, 1)
        if self.is_quick(1) and not self.scorer:
            # Whatever a score imports or prepares at its first use is done now, off the event loop.
            predict(self.model, self.predictor.reader.read([{}]).rows)

    def __reduce__(self) -> tuple[object, ...]:
        """For a side process, which prepares the rest itself."""
        return Served, (self.name, self.version, self.model, self._basis, self._cuts)

    def source(self, trial: int) -> Source:
        target = self.model.target
        return Source(
            self.name, self.version, self._basis, trial, predicting(target.task, target.column.name)
        )

    @cached_property
    def counter(self) -> TrafficCounter:
        return TrafficCounter(self.model, self._cuts)

    @cached_property
    def keeper(self) -> RowKeeper:
        return RowKeeper(self.model)

    @cached_property
    def counting_reader(self) -> RowReader:
        """It leaves out pairs of words, which only the oldest profiles count."""
        model, reader = self.model, self.predictor.reader
        if any(own.levels and own.known is None for own in model.profiles.values()):
            return reader
        return RowReader(model.features, 1, reader.known)

    def reader(self, *, recorded: bool, lenient: bool = False) -> RowReader:
        return self.predictor.reader.variant(self.keeper.needs if recorded else (), lenient=lenient)

    def check_rows(self, count: int, settings: Settings) -> None:
        check_rows(count, settings, self.width)

    def is_quick(self, rows: int) -> bool:
        """Whether scoring so many rows would hold the event loop for less than a thread's turn."""
        return rows * self._row_work < _QUICK_WORK

    def _has_text(self) -> bool:
        return any(column.type == "text" for column in self.model.features)

    def _small_rows(self) -> int:
        """At least one. The work on a text follows its length, unless there are support vectors."""
        score, work = self.model.fit.score, self._row_work
        if self._has_text():
            work = _measure(score)[1] // 8 if isinstance(score, KernelScore) else 1
        names = self.name_bytes + self.label_bytes + 1
        return max(1, min(_SMALL_CELLS // max(self.width, 1), _SMALL_WORK // work, _SMALL_NAMES // names))

    def _work_of_a_row(self) -> int:
        if self._has_text():
            return _QUICK_WORK  # The first batch of text imports SciPy.
        score = self.model.fit.score
        multiplications = score.weights.size if isinstance(score, LinearScore) else _measure(score)[1] // 8
        return multiplications + _CELL_WORK * (self.width + 1)


def _for_predicting(model: Model[Any]) -> Model[Any]:
    """Without its reports and its statistics, which often outweigh the rest."""
    state = model.fit.state if LEARNERS[model.algorithm].intervals else None
    assessment = replace(model.assessment, metrics=None, leaderboard=None, learning_curve=None)
    fit = replace(model.fit, state=state, diagnostics={})
    return replace(model, fit=fit, assessment=assessment, drivers=None)


def _size_when_loaded(model: Model[Any]) -> int:
    """An upper estimate. A score keeps copies of its arrays, and a word is also an entry in an index."""
    score, score_arrays = _measure(model.fit.score)
    whole, arrays = _measure(model)
    indexed, values = score.count(b'"') // 2, whole.count(b",")
    return arrays + 2 * score_arrays + len(whole) + 100 * indexed + 64 * values + _tables(model) + _FIXED_SIZE


def _tables(model: Model[Any]) -> int:
    """To score one row, each piece of an effect's curve is kept as a list of Python numbers."""
    score = model.fit.score
    spans = score.encoder.spans if isinstance(score, LinearScore) else ()
    return sum(
        _PIECE_BYTES * (span.stop - span.start) for part, span in spans if isinstance(part, EffectTerms)
    )


def _measure(part: object) -> tuple[bytes, int]:
    """Its JSON without the arrays, and their bytes."""
    sizes: list[int] = []
    return msgspec.json.encode(part, enc_hook=lambda array: sizes.append(array.nbytes)), sum(sizes)
