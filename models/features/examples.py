"""Rows with their targets, before and after encoding."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields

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

    @classmethod
    def joined(cls, parts: Sequence[Targets]) -> Targets:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @property
    def classes(self) -> Ints:
        return self.target.astype(np.intp)

    @property
    def nbytes(self) -> int:
        return self.target.nbytes + self.weight.nbytes + self.index.nbytes + self.fold.nbytes

    def take(self, positions: Ints | slice) -> Targets:
        return Targets(
            self.target[positions], self.weight[positions], self.index[positions], self.fold[positions]
        )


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
