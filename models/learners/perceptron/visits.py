"""The order in which the perceptron meets the rows. A row of weight k is visited k times a pass."""

from __future__ import annotations

import random
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import blake2b
from math import gcd
from typing import Any

import numpy as np

from models.arrays import Floats, Ints
from models.cells.values import level_key
from models.features.examples import Examples

Prints = np.ndarray[Any, np.dtype[np.uint64]]

# A pass takes the visits in runs, which keeps memory reads in order. There are at most this many.
_MOST_RUNS = 4096


@dataclass(frozen=True, slots=True)
class Visits:
    """Visit i is to rows[i], of classes[i]. Its step is 1, or the fraction left over of the row's weight."""

    rows: Ints
    classes: Ints
    steps: Floats
    # None keeps the same order in every pass.
    seed: int | None

    @classmethod
    def in_order(cls, classes: Ints, weight: Floats) -> Visits:
        if (weight == 1).all():
            return cls(np.arange(len(weight)), classes, weight, None)
        rows, _, steps = _split_weights(weight)
        return cls(rows, classes[rows], steps, None)

    @classmethod
    def shuffled(cls, classes: Ints, weight: Floats, prints: Prints, seed: int) -> Visits:
        """Equal rows pool their weight, and a visit's place follows from the row's content alone.
        So neither the rows' order nor whether they are repeated or weighted can change it."""
        order = np.argsort(prints)
        prints = prints[order]
        firsts = np.flatnonzero(np.append(True, prints[1:] != prints[:-1]))
        if len(firsts) == len(order) and (weight == 1).all():
            return cls(order, classes[order], weight, seed)
        distinct, copy, steps = _split_weights(np.add.reduceat(weight[order], firsts))
        places = np.argsort(prints[firsts][distinct] + mix(copy.astype(np.uint64)))
        rows = order[firsts][distinct][places]
        return cls(rows, classes[rows], steps[places], seed)

    def tour(self, epoch: int) -> tuple[int, Ints]:
        """The length of a run, and where each run of this pass starts."""
        if self.seed is None:
            return max(1, len(self.rows)), np.zeros(1, np.intp)
        length = 1 + len(self.rows) // _MOST_RUNS
        count = max(1, -(-len(self.rows) // length))
        draw = random.Random(f"{self.seed} {epoch}")
        while gcd(stride := draw.randint(1, count), count) > 1:
            continue
        return length, (draw.randrange(count) + stride * np.arange(count)) % count * length


def _split_weights(weight: Floats) -> tuple[Ints, Ints, Floats]:
    """For each visit: its row, how many visits to that row came before, and its step."""
    counts = np.ceil(weight * (1 - 1e-12)).astype(np.intp)
    rows = np.repeat(np.arange(len(weight)), counts)
    copy = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
    return rows, copy, np.minimum(weight[rows] - copy, 1.0)


def fingerprint(examples: Examples, seed: int) -> Prints:
    """A hash of each row's cells and class. Cells, unlike terms, carry no rounding from a mean or a scale."""
    from models.solvers.perceptron_passes import hash_numbers

    rows = examples.rows
    numbers = np.require(rows.numbers, float, ["C", "W"]).view(np.uint64)
    prints = hash_numbers(numbers, _hashes("", rows.number_names) | np.uint64(1))
    for name, levels in rows.levels.items():
        prints += _hashes(name, [*map(level_key, levels.names), ""])[levels.codes]
    for name, words in rows.words.items():
        entries = _hashes(name, words.vocabulary)[words.codes] * words.counts.astype(np.uint64)
        prints += np.diff(np.append(np.uint64(0), np.cumsum(entries))[words.starts])
    return mix(prints + mix(examples.answers.target.astype(np.uint64) + _hashes("seed", [str(seed)])))


def _hashes(column: str, names: Iterable[str]) -> Prints:
    digests = (
        blake2b(f"{column}\0{name}".encode(errors="replace"), digest_size=8).digest() for name in names
    )
    return np.frombuffer(b"".join(digests), "<u8")


def mix(values: Prints) -> Prints:
    """SplitMix64's finaliser. It maps 0 to 0."""
    values = (values ^ values >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return values ^ values >> np.uint64(31)
