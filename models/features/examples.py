"""Rows with their targets, before and after encoding."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from models.arrays import Floats, Ints
from models.features.design import Design
from models.features.rows import Rows

# The most that a row may weigh.
HEAVIEST = 1e100


@dataclass(frozen=True, slots=True)
class Targets:
    """Per row: the number to predict or the position of its class, its weight (above 0), its place in
    the dataset (from 0), and the fold that holds it out when a learner tunes itself."""

    target: Floats
    weight: Floats
    index: Ints
    fold: Ints
    # What multiplies its mean under a log link, and the key of its cluster for standard errors.
    exposure: Floats | None = None
    cluster: np.ndarray[Any, np.dtype[np.uint64]] | None = None

    @classmethod
    def joined(cls, parts: Sequence[Targets]) -> Targets:
        by_field = zip(*(part._arrays for part in parts), strict=True)
        arrays: list[Any] = [None if own[0] is None else np.concatenate(own) for own in by_field]
        return cls(*arrays)

    @property
    def _arrays(self) -> tuple[Any, ...]:
        return self.target, self.weight, self.index, self.fold, self.exposure, self.cluster

    @property
    def classes(self) -> Ints:
        return self.target.astype(np.intp)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._arrays if array is not None)

    def take(self, positions: Ints | slice) -> Targets:
        taken: list[Any] = [None if array is None else array[positions] for array in self._arrays]
        return Targets(*taken)


@dataclass(frozen=True, slots=True)
class Examples:
    rows: Rows
    targets: Targets

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes + self.targets.nbytes

    def take(self, positions: Ints) -> Examples:
        return Examples(self.rows.take(positions), self.targets.take(positions))


@dataclass(frozen=True, slots=True)
class Encoded:
    design: Design
    targets: Targets

    @classmethod
    def collect(cls, chunks: Iterable[Encoded]) -> Encoded:
        """Every row at once, for the learners that cannot work by chunks."""
        held = list(chunks)
        targets = Targets.joined([chunk.targets for chunk in held])
        return cls(Design.stack([chunk.design for chunk in held]), targets)

    @property
    def nbytes(self) -> int:
        return self.design.nbytes + self.targets.nbytes

    def take(self, positions: Ints | slice) -> Encoded:
        return Encoded(self.design.take(positions), self.targets.take(positions))
