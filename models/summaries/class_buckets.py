"""Exact weighted quantiles of number columns, in memory that does not grow with the rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Any

import numpy as np

from models.arrays import Floats
from models.chunks import Chunks
from models.features.examples import Examples

_SIGN = np.uint64(1 << 63)
_TIE = 1e-11


@dataclass(frozen=True, slots=True)
class _Sorted:
    """For each column: its values in order, as ranks, and the weight below each of them and in all."""

    ranks: list[Any]
    below: list[Floats]

    @classmethod
    def of(cls, columns: tuple[str, ...], examples: Examples) -> _Sorted:
        ranks, below = [], []
        for column in columns:
            values = examples.rows.number(column)
            present = ~np.isnan(values)
            order = np.argsort(values[present])
            ranks.append(_rank(values[present][order]))
            below.append(np.concatenate([[0], np.cumsum(examples.targets.weight[present][order])]))
        return cls(ranks, below)

    @property
    def nbytes(self) -> int:
        return 2 * sum(below.nbytes for below in self.below)

    def weight_up_to(self, probes: Any) -> Floats:
        each = zip(self.ranks, self.below, probes, strict=True)
        return np.array([below[np.searchsorted(ranks, own, side="right")] for ranks, below, own in each])


def _rank(values: Floats) -> Any:
    """Unsigned integers in the order of the numbers."""
    bits = (values + 0.0).view(np.uint64)
    return np.where(bits & _SIGN, ~bits, bits | _SIGN)


def _value(ranks: Any) -> Floats:
    values: Floats = np.where(ranks & _SIGN, ranks ^ _SIGN, ~ranks).view(np.float64)
    return values


def _weight_up_to(chunks: Chunks[_Sorted], probes: Any) -> Floats:
    weights: Floats = chunks.map_reduce(partial(_Sorted.weight_up_to, probes=probes), add)
    return weights


def _first_above(chunks: Chunks[_Sorted], weights: Floats) -> Floats:
    """The least value with more than so much weight at or below it, found one byte a pass. NaN if none."""
    found = np.zeros(weights.shape, np.uint64)
    for shift in np.arange(56, -1, -8).astype(np.uint64):
        steps = np.arange(1, 256, dtype=np.uint64) << shift
        probes = found[..., None] + steps - np.uint64(1)
        below = _weight_up_to(chunks, probes)
        found += (below <= weights[..., None]).sum(axis=-1, dtype=np.uint64) << shift
    return _value(found)


def bucket_bounds(examples: Chunks[Examples], columns: tuple[str, ...], buckets: int) -> list[Floats]:
    """For each column: its least value, the edges between its buckets, and its greatest value.

    A quantile that falls between two values is their average. One that falls on the least value moves
    to the next, so that a column of mostly zeros still tells them from the rest.
    """
    chunks = examples.map(partial(_Sorted.of, columns)).cache()
    everything = np.full((len(columns), 1), ~np.uint64(0))
    total = _weight_up_to(chunks, everything)
    shares = np.arange(1, buckets) / buckets
    found = _first_above(chunks, total * np.concatenate([[0], shares - _TIE, shares + _TIE, [1 - _TIE]]))
    least, greatest = np.nan_to_num(found[:, :1]), np.nan_to_num(found[:, -1:])
    edges = found[:, 1:buckets] / 2 + found[:, buckets:-1] / 2
    if (edges <= least).any():
        at_least = _weight_up_to(chunks, _rank(least))
        edges = np.where(edges <= least, _first_above(chunks, at_least), edges)
    return [
        np.concatenate([low, np.unique(own[np.isfinite(own)]), high])
        for low, own, high in zip(least, edges, greatest, strict=True)
    ]
