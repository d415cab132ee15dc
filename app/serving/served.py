"""A version, loaded and ready to answer."""

from __future__ import annotations

from typing import Any

import msgspec

from app.serving.decoding import UsualDecoder
from app.serving.limits import check_rows
from app.settings import Settings
from models.model import Model
from models.packing import Packed, unpack
from models.prediction.predictions import predict
from models.prediction.predictor import Predictor
from models.scores.linear import LinearScore

# In multiplications: about a millisecond's worth, and what reading one cell costs.
_QUICK_WORK = 1_000_000
_CELL_WORK = 20


class Served:
    __slots__ = (
        *("_row_work", "_width", "decoder", "model", "name", "nbytes", "opening", "predictor"),
        *("refs", "scorer", "used", "version"),
    )

    def __init__(self, name: str, version: int, packed: Packed) -> None:
        self.name, self.version = name, version
        self.model: Model[Any] = unpack(packed)
        self.predictor = Predictor(self.model)
        self.scorer = self.predictor.scorer
        self.decoder = UsualDecoder.of(self.predictor.reader)
        self.opening = b'{"model":%b,"version":%d,"predictions":' % (msgspec.json.encode(name), version)
        self.nbytes = _size_when_loaded(packed)
        # The cache's own notes: the references that lead here, and whether one was asked for lately.
        self.refs: set[str] = set()
        self.used = True
        self._width = len(self.model.features) + len(self.model.target.classes)
        self._row_work = self._work_of_a_row(packed)
        if self.is_quick(1) and not self.scorer:
            # Whatever a score imports or prepares at its first use is done now, off the event loop.
            predict(self.model, self.predictor.reader.read([{}]).rows)

    def check_rows(self, count: int, settings: Settings) -> None:
        check_rows(count, settings, self._width)

    def is_quick(self, rows: int) -> bool:
        """Whether scoring so many rows would hold the event loop for less than a thread's turn."""
        return rows * self._row_work < _QUICK_WORK

    def _work_of_a_row(self, packed: Packed) -> int:
        if any(column.type == "text" for column in self.model.features):
            return _QUICK_WORK  # The first batch of text imports SciPy.
        score = self.model.fit.score
        multiplications = score.weights.size if isinstance(score, LinearScore) else len(packed.arrays) // 8
        return multiplications + _CELL_WORK * (self._width + 1)


def _size_when_loaded(packed: Packed) -> int:
    """An upper estimate. A score keeps copies of arrays, and a word is an object and an entry in an index."""
    strings = packed.document.count(b'"') // 2
    return 2 * len(packed.arrays) + 3 * len(packed.document) + 140 * strings + 8192
