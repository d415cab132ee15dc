"""Stored frames to rows with their targets. Each cell is read, and each text split, here alone."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from models.arrays import Floats, Ints
from models.cells.column import LATEST_FOLDING, Column, Folding
from models.cells.series import cells_in, convert, seconds_of
from models.cells.values import level_key
from models.chunks import Chunks
from models.evaluation.shuffling import Keys
from models.features.examples import Targets
from models.features.frames import levels_of_series, rows_of_frame
from models.features.levels import Levels
from models.features.rows import Rows
from models.notices import Refusal
from models.roles import weight_faults
from models.training.plan import Layout

# The place of a frame's first row in the dataset, from 0, and the frame.
Frames = Chunks[tuple[int, pl.DataFrame]]


@dataclass(frozen=True, slots=True)
class Strata:
    """The rows by class, or all as one for a regression. `ordinal` counts a row's forerunners in its own."""

    keys: Sequence[str]
    codes: Ints
    ordinal: Ints

    @classmethod
    def of(cls, labels: Levels, folding: Folding = 1) -> Strata:
        known: dict[str, int] = {}
        merged = [known.setdefault(level_key(name, folding), len(known)) for name in labels.names]
        codes = np.array(merged, np.int16).take(labels.codes)
        if len(known) == 1:
            return cls(list(known), codes, np.arange(len(codes), dtype=np.int32))
        counting = [np.arange(size, dtype=np.int32) for size in np.bincount(codes, minlength=1)]
        ordinal = np.empty(len(codes), np.int32)
        ordinal[codes.argsort(kind="stable")] = np.concatenate(counting)
        return cls(list(known), codes, ordinal)


@dataclass(frozen=True, slots=True)
class Read:
    """The usable rows of one frame."""

    rows: Rows
    index: Ints
    weight: Floats
    # The target: numbers for a regression, whose `labels` are all alike.
    numbers: Floats | None
    labels: Levels
    strata: Strata
    groups: Keys | None
    times: Floats | None
    # How many rows were left out, by the code of the reason.
    left_out: Counter[str]
    exposure: str | None = None
    clusters: Keys | None = None

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes + 42 * len(self.index)

    def targets(self, classes: Mapping[str, int], fold: Ints) -> Targets:
        target = self.numbers
        if target is None:
            target = np.array([classes.get(key, -1) for key in self.strata.keys], float)[self.strata.codes]
        return Targets(
            target, self.weight, self.index, fold, self.rows.exposure(self.exposure), self.clusters
        )


def read_frame(layout: Layout, stored: tuple[int, pl.DataFrame]) -> Read:
    first, frame = stored
    roles, cells = layout.roles, partial(_cells, layout, first, frame)
    target = cells(layout.target)
    features = [cells(column) for column in layout.features]
    weight = (
        _weights(cells(roles.weight, "weight"), roles.weight.name, first)
        if roles.weight
        else np.ones(frame.height)
    )
    reasons = {"missing_target": target.is_null().to_numpy(), "no_weight": ~(weight > 0)}
    exposure = None
    for column, values in zip(layout.features, features, strict=True):
        if column.is_exposure:
            exposure, reasons["no_exposure"] = column.name, values.is_null().to_numpy()
    if layout.drop_missing and (
        gapped := [cell.is_null().to_numpy() for cell in features if cell.has_nulls()]
    ):
        reasons["incomplete_rows"] = np.any(gapped, axis=0)
    usable, left_out = np.ones(frame.height, bool), Counter[str]()
    for code, applies in reasons.items():
        left_out[code] = int(np.count_nonzero(usable & applies))
        usable &= ~applies
    kept = np.flatnonzero(usable)

    def keep(series: pl.Series) -> pl.Series:
        return series if len(kept) == frame.height else series.gather(kept)

    # The target rides along so that the frame has a height even without features.
    named = zip((layout.target, *layout.features), (target, *features), strict=True)
    table = pl.DataFrame([keep(series).alias(column.name) for column, series in named])
    numbers = keep(target).to_numpy() if layout.target.type == "number" else None
    labels = levels_of_series(keep(target)) if numbers is None else Levels(np.zeros(len(kept), np.int8), [""])
    return Read(
        rows_of_frame(table, layout.features, layout.ngrams),
        first + kept,
        weight[kept],
        None if numbers is None else numbers.copy(),
        labels,
        Strata.of(labels, layout.target.folding),
        _group_keys(keep(cells(roles.group, "group"))) if roles.group else None,
        keep(cells(roles.order_by, "order_by")).fill_null(-np.inf).to_numpy() if roles.order_by else None,
        left_out,
        exposure,
        _group_keys(keep(cells(roles.cluster, "cluster"))) if roles.cluster else None,
    )


def ready_name(column: Column, role: str = "") -> str:
    """What a frame that is no part of the dataset calls cells that are already read as `column`."""
    return f"\x1f{role}\x1f{column.name}"


def _cells(layout: Layout, first: int, frame: pl.DataFrame, column: Column, role: str = "") -> pl.Series:
    if (ready := frame.get_column(ready_name(column, role), default=None)) is not None:
        return seconds_of(ready.alias(""))
    source = layout.stored[column.name]
    converted = convert(cells_in(frame, source), source, column)
    if converted.unread:
        row = first + converted.unread[0] + 1
        message = f'Row {row}, column "{column.name}": {converted.problem} Correct it, or change "types".'
        raise Refusal("invalid_value", message, column.name, row)
    # Nameless, because polars reads a name like ^x$ as a pattern.
    values = converted.values.alias("")
    return values.cast(pl.Float64) if column.type in ("number", "date") else values


def _weights(cells: pl.Series, name: str, first: int) -> Floats:
    weight: Floats = cells.to_numpy()
    for place, fault in weight_faults(weight):
        row = first + place + 1
        raise Refusal("invalid_weight", f'Row {row}, column "{name}": {fault}', name, row)
    return weight


def _group_keys(cells: pl.Series) -> Keys:
    """The same on every machine. Rows without a group share one."""
    if cells.dtype == pl.Float64:
        # Adding 0 turns -0.0 into 0.0.
        numbers: Floats = cells.fill_null(np.inf).to_numpy() + 0.0
        return numbers.view(np.uint64)
    levels = levels_of_series(cells)
    return stable_keys([level_key(name, LATEST_FOLDING) for name in (*levels.names, "")])[levels.codes]


def stable_keys(names: Sequence[str]) -> Keys:
    digests = (hashlib.blake2b(name.encode(errors="replace"), digest_size=8).digest() for name in names)
    return np.frombuffer(b"".join(digests), "<u8")
