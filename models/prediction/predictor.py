"""The one prediction path: a model, with what is worth preparing once for all its requests."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from models.model import Model
from models.notices import Notice
from models.prediction.answers import Answer, AnswerWriter
from models.prediction.doubts import Doubts
from models.prediction.predictions import OVERFLOW, Options, Predictions, predict
from models.prediction.reading import Reading, RowReader
from models.prediction.row_scorer import RowScorer

# Rows are scored so many at a time, which bounds the memory of encoded terms and of explanations.
BLOCK_ROWS = 2048
_BLOCK_CONTRIBUTIONS = 256 * BLOCK_ROWS
MOST_WARNINGS = 1_000_000


class Predictor:
    def __init__(self, model: Model[Any]) -> None:
        self.model = model
        self.reader = RowReader.of(model)
        self.writer = AnswerWriter(model)
        self.doubts = Doubts(model)
        self.scorer = RowScorer.of(model, self.reader, self.writer, self.doubts)

    def predictions(self, reading: Reading, options: Options) -> Iterator[tuple[Reading, Predictions]]:
        """Block by block; of no rows, one empty block. A row that overflows is refused, or given an error."""
        size = BLOCK_ROWS
        if options.explain or options.reasons:
            size = min(size, 1 + _BLOCK_CONTRIBUTIONS // (1 + len(self.model.features)))
        for start in range(0, len(reading.rows) or 1, size):
            block = reading.between(start, start + size)
            predictions = predict(self.model, block.rows, options)
            if block.errors is None:
                predictions.require_finite(start + 1)
            elif overflows := np.flatnonzero(~predictions.finite).tolist():
                errors = list(block.errors)
                for row in overflows:
                    errors[row] = errors[row] or f"Row {start + row + 1}: {OVERFLOW}"
                block = replace(block, errors=errors)
            yield block, predictions

    def answers(self, reading: Reading, options: Options) -> Iterator[list[Answer]]:
        return self.answers_of(self.predictions(reading, options))

    def screened(self, reading: Reading) -> Reading:
        """Marked as `familiar` if a quick look shows that, which spares a batch of numbers all later ones."""
        numbers, doubts = reading.rows.numbers, self.doubts
        if not self.reader.all_numbers or not len(numbers):
            return reading
        # A gap fails both comparisons.
        is_within = ((numbers.min(axis=0) >= doubts.least) & (numbers.max(axis=0) <= doubts.most)).all()
        if not is_within or any(self.model.fit.score.doubts(reading.rows)):
            return reading
        return Reading(reading.rows, reading.columns, reading.unknown, reading.cells, reading.errors, True)

    def warned(
        self, blocks: Iterable[tuple[Reading, Predictions]]
    ) -> Iterator[tuple[Reading, Predictions, dict[int, list[Notice]]]]:
        """With the warnings by row. Past `MOST_WARNINGS`, a row's are counted and no longer listed."""
        listed = 0
        for block, predictions in blocks:
            by_row = {} if block.familiar and not block.unknown else self._warnings(block)
            for row in sorted(by_row):
                listed += len(by_row[row])
                if listed > MOST_WARNINGS:
                    by_row[row] = [_omitted(len(by_row[row]))]
            yield block, predictions, by_row

    def answers_of(self, blocks: Iterable[tuple[Reading, Predictions]]) -> Iterator[list[Answer]]:
        for block, predictions, by_row in self.warned(blocks):
            warnings: Iterable[Sequence[Notice]] = repeat(())
            if by_row:
                warnings = [by_row.get(row, ()) for row in range(len(block.rows))]
            answers = self.writer.answers(predictions, warnings)
            for row, error in enumerate(block.errors or ()):
                if error:
                    answers[row] = Answer(None, warnings=(), error=error)
            yield answers

    def _warnings(self, block: Reading) -> dict[int, list[Notice]]:
        by_row = {row: list(notices) for row, notices in block.warnings.items()}
        for row, doubt in self.doubts.of(block.rows):
            by_row.setdefault(row, []).append(doubt)
        return by_row


def _omitted(count: int) -> Notice:
    return Notice(
        "warnings_omitted", f"This row has {count} warnings. Send it in a smaller request to see them."
    )
