"""One chunk's predictions, as the columns of a new dataset."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import msgspec
import numpy as np
import polars as pl
from msgspec.structs import replace

from app.batch.reading import Batch, Troubles
from app.batch.sentences import sentence
from app.training.chunks import Frame
from models.cells.column import AsSent, Column, Label
from models.cells.names import name_key
from models.cells.series import as_text, cells_in, convert
from models.cells.values import json_value
from models.features.rows import Rows
from models.model import Model
from models.prediction.answers import Reasons, list_reasons
from models.prediction.decisions import has_margins, log_odds_factor, positive_of
from models.prediction.predictions import Options, Predictions, predict
from models.prediction.top_reasons import NO_REASON, least_reason


@dataclass(frozen=True)
class Scorer:
    model: Model[Any]
    sources: dict[str, Column]
    kept: Sequence[Column]
    explain: bool | Literal["text"]
    reasons: int = 0

    def own_columns(self) -> list[Column]:
        """In the order of `_own_values`, and then `error`."""
        target = self.model.target
        if target.classes:
            columns = [replace(target.column, name="prediction", missing=())]
        else:
            columns = [Column(name="prediction", type="number")]
        if log_odds_factor(self.model) is not None:
            columns += [Column(name=f"probability_{level}", type="number") for level in target.classes]
        if has_margins(self.model):
            columns.append(Column(name="score", type="number"))
        if target.points:
            columns.append(Column(name="points", type="number"))
        columns += [Column(name=f"reason_{n}", type="category") for n in range(1, self.reasons + 1)]
        if self.explain:
            columns.append(Column(name="explanation", type="text"))
        return [*columns, Column(name="error", type="text")]

    def renamed(self) -> dict[str, str]:
        """A new name for each kept column whose own is taken, in any letter case."""
        own = {name_key(column.name) for column in self.own_columns()}
        taken = own | {name_key(column.name) for column in self.kept}
        renamed = {}
        for name in (column.name for column in self.kept if name_key(column.name) in own):
            free = name
            while name_key(free) in taken:
                free = f"input_{free}"
            taken.add(name_key(free))
            renamed[name] = free
        return renamed

    def columns(self) -> list[Column]:
        renamed = self.renamed()
        kept = [replace(_as_written(kept), name=renamed.get(kept.name, kept.name)) for kept in self.kept]
        return [*kept, *self.own_columns()]

    def __call__(self, chunk: Frame) -> tuple[list[pl.Series], Troubles]:
        start, frame = chunk
        # "For" and "against" need centred likelihoods, which an older version does not give by itself.
        model = replace(self.model, answer_rules=2) if self.explain == "text" else self.model
        batch = Batch.read(start, frame, model.features, self.sources, model.encoding.ngrams, model.extents)
        predictions = predict(
            model, batch.rows, Options(explain=bool(self.explain), reasons=self.reasons or None)
        )
        batch.mark_overflows(predictions.finite)
        failed = pl.Series(~batch.sound)
        errors: list[str | None] = [None] * frame.height
        for place, fault in batch.faults.items():
            errors[place] = fault.message
        values = [
            *(_kept_cells(frame, column) for column in self.kept),
            *(series.set(failed, None) for series in self._own_values(predictions, batch.rows)),
            pl.Series(errors, dtype=pl.String),
        ]
        named = [series.alias(column.name) for series, column in zip(values, self.columns(), strict=True)]
        return named, Troubles.of(batch, self.model)

    def _own_values(self, predictions: Predictions, rows: Rows) -> Iterator[pl.Series]:
        if predictions.classes is None:
            yield pl.Series(predictions.score)
        else:
            yield pl.Series(self.model.target.classes, dtype=pl.String).gather(predictions.classes)
        if predictions.probabilities is not None:
            yield from map(pl.Series, np.ascontiguousarray(predictions.probabilities.T))
        if has_margins(self.model):
            yield pl.Series(predictions.score)
        if predictions.points is not None:
            yield pl.Series(predictions.points)
        if top := predictions.reasons:
            names = pl.Series([*top.columns, None], dtype=pl.String)
            beyond = [(0, 0), (0, self.reasons - top.places.shape[1])]
            yield from map(names.gather, np.pad(top.places, beyond, constant_values=NO_REASON).T % len(names))
        if predictions.explanation is not None:
            with np.errstate(all="ignore"):
                reasons = list_reasons(predictions.explanation, predictions.score)
            if self.explain == "text":
                yield pl.Series(self._sentences(reasons, predictions, rows), dtype=pl.String)
            else:
                yield pl.Series([msgspec.json.encode(row).decode() for row in reasons], dtype=pl.String)

    def _sentences(self, reasons: Sequence[Reasons], predictions: Predictions, rows: Rows) -> list[str]:
        target, least, towards = self.model.target, least_reason(self.model), np.ones(len(rows))
        if len(target.classes) == 2:
            towards[predictions.classes != positive_of(target)] = -1
        cells = {own.name: _cells_read(rows, own) for own in self.model.features if own.type != "text"}
        return [
            sentence(
                own, {name: cells[name][row] for name in cells}, sign, least, in_units=not target.classes
            )
            for row, (own, sign) in enumerate(zip(reasons, towards.tolist(), strict=True))
        ]


def _cells_read(rows: Rows, column: Column) -> list[Label | None]:
    if column.type != "category":
        return [json_value(column, cell) for cell in rows.number(column.name).tolist()]
    levels = rows.levels[column.name]
    return [None if code < 0 else levels.names[code] for code in levels.codes.tolist()]


def _as_written(kept: Column) -> Column:
    if isinstance(kept, AsSent):
        return Column(name=kept.name, type="text" if kept.type == "text" else "category")
    return kept


def _kept_cells(frame: pl.DataFrame, kept: Column) -> pl.Series:
    cells = cells_in(frame, kept)
    return as_text(cells) if isinstance(kept, AsSent) else convert(cells, kept, kept).values
