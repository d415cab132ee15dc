"""One chunk's predictions, as the columns of a new dataset."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import polars as pl
from msgspec.structs import replace

from app.batch.reading import Batch, Troubles
from app.training.chunks import Frame
from models.cells.column import AsSent, Column
from models.cells.names import name_key
from models.cells.series import as_text, cells_in, convert
from models.model import Model
from models.prediction.answers import list_reasons
from models.prediction.decisions import has_margins, log_odds_factor
from models.prediction.predictions import Options, Predictions, predict
from models.prediction.top_reasons import NO_REASON


@dataclass(frozen=True)
class Scorer:
    model: Model[Any]
    sources: dict[str, Column]
    kept: Sequence[Column]
    explain: bool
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
        model = self.model
        batch = Batch.read(start, frame, model.features, self.sources, model.encoding.ngrams, model.extents)
        predictions = predict(model, batch.rows, Options(explain=self.explain, reasons=self.reasons or None))
        batch.mark_overflows(predictions.finite)
        failed = pl.Series(~batch.sound)
        errors: list[str | None] = [None] * frame.height
        for place, fault in batch.faults.items():
            errors[place] = fault.message
        values = [
            *(_kept_cells(frame, column) for column in self.kept),
            *(series.set(failed, None) for series in self._own_values(predictions)),
            pl.Series(errors, dtype=pl.String),
        ]
        named = [series.alias(column.name) for series, column in zip(values, self.columns(), strict=True)]
        return named, Troubles.of(batch, self.model)

    def _own_values(self, predictions: Predictions) -> Iterator[pl.Series]:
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
            yield pl.Series([msgspec.json.encode(row).decode() for row in reasons], dtype=pl.String)


def _as_written(kept: Column) -> Column:
    if isinstance(kept, AsSent):
        return Column(name=kept.name, type="text" if kept.type == "text" else "category")
    return kept


def _kept_cells(frame: pl.DataFrame, kept: Column) -> pl.Series:
    cells = cells_in(frame, kept)
    return as_text(cells) if isinstance(kept, AsSent) else convert(cells, kept, kept).values
