"""A version, loaded and ready to answer."""

from __future__ import annotations

from typing import Any

import msgspec
from msgspec.structs import replace

from app.limits import check_rows
from app.serving.decoding import UsualDecoder
from app.settings import Settings
from models.learners.table import LEARNERS
from models.model import Model
from models.packing import Packed, unpack
from models.prediction.predictions import predict
from models.prediction.predictor import Predictor
from models.scores.linear import LinearScore

# In multiplications: about a millisecond's worth, and what reading one cell costs.
_QUICK_WORK = 1_000_000
_CELL_WORK = 20
_FIXED_SIZE = 16_384


class Served:
    __slots__ = (
        *("_row_work", "_width", "decoder", "model", "name", "nbytes", "opening", "predictor"),
        *("refs", "scorer", "used", "version"),
    )

    def __init__(self, name: str, version: int, packed: Packed) -> None:
        self.name, self.version = name, version
        self.model = _for_predicting(unpack(packed))
        self.predictor = Predictor(self.model)
        self.scorer = self.predictor.scorer
        self.decoder = UsualDecoder.of(self.predictor.reader)
        self.opening = b'{"model":%b,"version":%d,"predictions":' % (msgspec.json.encode(name), version)
        self.nbytes = _size_when_loaded(self.model)
        # The cache's own notes: the references that lead here, and whether one was asked for lately.
        self.refs: set[str] = set()
        self.used = True
        self._width = len(self.model.features) + len(self.model.target.classes)
        self._row_work = self._work_of_a_row()
        if self.is_quick(1) and not self.scorer:
            # Whatever a score imports or prepares at its first use is done now, off the event loop.
            predict(self.model, self.predictor.reader.read([{}]).rows)

    def check_rows(self, count: int, settings: Settings) -> None:
        check_rows(count, settings, self._width)

    def is_quick(self, rows: int) -> bool:
        """Whether scoring so many rows would hold the event loop for less than a thread's turn."""
        return rows * self._row_work < _QUICK_WORK

    def _work_of_a_row(self) -> int:
        if any(column.type == "text" for column in self.model.features):
            return _QUICK_WORK  # The first batch of text imports SciPy.
        score = self.model.fit.score
        multiplications = score.weights.size if isinstance(score, LinearScore) else _measure(score)[1] // 8
        return multiplications + _CELL_WORK * (self._width + 1)


def _for_predicting(model: Model[Any]) -> Model[Any]:
    """Without its reports and its statistics, which often outweigh the rest."""
    state = model.fit.state if LEARNERS[model.algorithm].intervals else None
    assessment = replace(model.assessment, metrics=None, leaderboard=None, learning_curve=None)
    return replace(model, fit=replace(model.fit, state=state, diagnostics={}), assessment=assessment)


def _size_when_loaded(model: Model[Any]) -> int:
    """An upper estimate. A score keeps copies of its arrays, and a word is also an entry in an index."""
    score, score_arrays = _measure(model.fit.score)
    whole, arrays = _measure(model)
    indexed, values = score.count(b'"') // 2, whole.count(b",")
    return arrays + 2 * score_arrays + len(whole) + 100 * indexed + 64 * values + _FIXED_SIZE


def _measure(part: object) -> tuple[bytes, int]:
    """Its JSON without the arrays, and their bytes."""
    sizes: list[int] = []
    return msgspec.json.encode(part, enc_hook=lambda array: sizes.append(array.nbytes)), sum(sizes)
