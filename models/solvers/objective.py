"""A penalised loss over chunks of rows, apart from whatever minimises it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from models.arrays import Bools, Floats
from models.chunks import Chunks
from models.features.design import Design
from models.features.examples import Encoded, Targets
from models.solvers.families import Family
from models.solvers.penalties import UNPENALISED, Penalties
from models.summaries.products import blocks

_BLOCK_CELLS = 400_000


@dataclass(frozen=True, slots=True)
class Size:
    """How much data there is. `entries` is the mean count of a row's terms that are stored."""

    rows: int
    weight: float
    dense_terms: int
    entries: float


@dataclass(frozen=True, slots=True)
class Objective:
    """Σᵢ weightᵢ loss(θ₀ + (xᵢ - origin)ᵀθ₁.., yᵢ) + penalties.

    θ is (1 + terms) × outputs, in the terms' own units, so the rows need no standardised copy. `scale`,
    `spread` and `free` run over the constant and the terms. `spread` is the size of a term's usual
    value, and a weight that is not free stays where it starts.
    """

    chunks: Chunks[Encoded]
    loss: Family
    origin: Floats
    scale: Floats
    spread: Floats
    free: Bools
    size: Size
    penalties: Penalties = field(default=UNPENALISED, kw_only=True)

    @property
    def unknowns(self) -> int:
        return len(self.free) * max(self.loss.outputs - 1, 1)

    @property
    def penalty_diagonal(self) -> Floats:
        return self.penalties.diagonal(self.scale)

    def with_l2(self, l2: float) -> Objective:
        return replace(self, penalties=replace(self.penalties, l2=l2))

    def evaluate(self, theta: Floats) -> tuple[float, Floats]:
        """The value and the gradient, in one pass. An L1 penalty is in neither."""
        loss, gradient = self.chunks.map_reduce(
            partial(summed_loss, self.loss, self.origin, theta), add_pairs
        )
        pull = self.penalties.gradient(self.scale, theta)
        gradient += pull
        gradient[~self.free] = 0
        return loss + float(np.vdot(pull, theta)) / 2, gradient

    def with_rows(self, choose: Callable[[Encoded], Encoded], share: float) -> Objective:
        size = replace(self.size, rows=max(int(self.size.rows * share), 1))
        return replace(self, chunks=self.chunks.map(choose).cache(), size=size)


def scores_of(design: Design, origin: Floats, theta: Floats) -> Floats:
    """Outputs × rows, laid out so that the work on them runs along the longer side."""
    scores: Floats = (
        np.dot(theta[1:].T, design.dense.T) if design.sparse is None else design.times(theta[1:]).T
    )
    split = design.dense.shape[1]
    scores += (theta[0] - origin[:split] @ theta[1 : 1 + split]).astype(theta.dtype)[:, None]
    return scores


def summed_loss(loss: Family, origin: Floats, theta: Floats, chunk: Encoded) -> tuple[float, Floats]:
    total, gradient = 0.0, np.zeros_like(theta)
    # A step that overflows has no finite loss, and is taken back.
    with np.errstate(over="ignore", invalid="ignore"):
        for design, targets in blocks_of(chunk, loss):
            value, slopes = loss.evaluate(scores_of(design, origin, theta), targets.target, targets.weight)
            total += value
            gradient[0] += slopes.sum(axis=1)
            gradient[1:] += design.transposed_times(slopes.T)
        split = chunk.design.dense.shape[1]
        gradient[1 : 1 + split] -= origin[:split, None] * gradient[0]
    return total, gradient


def blocks_of(chunk: Encoded, loss: Family) -> list[tuple[Design, Targets]]:
    spans = list(blocks(chunk.design, _BLOCK_CELLS // (1 + loss.outputs // 16)))
    if len(spans) == 1:
        return [(chunk.design, chunk.targets)]
    return [(chunk.design.take(span), chunk.targets.take(span)) for span in spans]


def add_pairs(left: tuple[float, Floats], right: tuple[float, Floats]) -> tuple[float, Floats]:
    return left[0] + right[0], left[1] + right[1]


def row_hash(targets: Targets, salt: int = 0) -> Floats:
    """A number from 0 to 1 for each row, which depends on its place in the dataset and not on its chunk."""
    mixed = targets.index.astype(np.uint32)
    mixed += np.uint32(salt % 2**32)
    for multiplier in (0x9E3779B1, 0x85EBCA6B):
        mixed *= np.uint32(multiplier)
        mixed ^= mixed >> np.uint32(15)
    return np.asarray(mixed * 2.0**-32)
