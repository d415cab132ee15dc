"""The rows that the perceptron holds at one time, and their order. A row of weight k is visited k times."""

from __future__ import annotations

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from hashlib import blake2b
from math import ceil, gcd
from operator import add
from typing import Any

import numpy as np

from models.arrays import Floats, Ints
from models.cells.values import level_key
from models.features.encoder import Encoder
from models.features.examples import Encoded, Examples
from models.learners.learner import Training
from models.solvers.compressed import Compressed

RowHashes = np.ndarray[Any, np.dtype[np.uint64]]
# A pass takes the visits in runs, which keeps memory reads in order. There are at most this many.
_MOST_RUNS = 4096
# Weights that would make more visits than both of these, or steps this small, are divided by their mean.
_MOST_VISITS, _MOST_VISITS_A_ROW, _LEAST_MEAN_WEIGHT = 100_000, 10, 0.01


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
    def shuffled(cls, classes: Ints, weight: Floats, prints: RowHashes, seed: int) -> Visits:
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


def fingerprint(examples: Examples, seed: int) -> RowHashes:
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
    return mix(prints + mix(examples.targets.target.astype(np.uint64) + _hashes("seed", [str(seed)])))


def _hashes(column: str, names: Iterable[str]) -> RowHashes:
    digests = (
        blake2b(f"{column}\0{name}".encode(errors="replace"), digest_size=8).digest() for name in names
    )
    return np.frombuffer(b"".join(digests), "<u8")


def mix(values: RowHashes) -> RowHashes:
    """SplitMix64's finaliser. It maps 0 to 0."""
    values = (values ^ values >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return values ^ values >> np.uint64(31)


@dataclass(frozen=True)
class Window:
    held: Encoded
    visits: Visits

    @cached_property
    def x(self) -> Compressed:
        return Compressed.of(self.held.design)


class Windows:
    """Iterating gives every row once. How the rows are cut into windows never depends on the chunks,
    except in the order of the data, where the cuts change nothing."""

    def __init__(self, training: Training, encoder: Encoder, *, shuffle: bool, whole: bool) -> None:
        self._training, self._encoder, self._shuffle = training, encoder, shuffle
        rows, weight = training.survey.rows, training.survey.weight
        usual = _LEAST_MEAN_WEIGHT * rows <= weight <= max(_MOST_VISITS, _MOST_VISITS_A_ROW * rows)
        self._unit = 1.0 if usual else weight / rows
        self.visits = weight / self._unit
        words = sum(sum(training.survey.tallies[part.columns[0]].weights.values()) for part in encoder.sparse)
        dense = sum(part.width for part in encoder.dense)
        size = rows * (8 * dense + 64 + 32 * words / weight) + 64 * self.visits
        # Collecting a window takes twice its size, and the last one is still held meanwhile.
        self.count = 1 if whole else ceil(4 * size / training.memory)
        self._kept: list[Window] = []
        if self.count == 1 and (shuffle or whole):
            self._kept = [self._collect(None)]
        elif self.count == 1:
            # In the order of the data, the chunks serve as they are, which saves copying them into one.
            chunks = training.examples.map_reduce(partial(_encode, encoder, None), add)
            self._kept = [self._window(held, None) for held, _ in chunks]
        self.whole = self._kept[0] if len(self._kept) == 1 else None

    def gather(self) -> Window:
        """Every row in one window, where `count` is 1."""
        return self.whole or self._window(Encoded.collect(window.held for window in self._kept), None)

    @property
    def in_order(self) -> bool:
        """True if a pass must go through every window before the next begins."""
        return self.whole is None and not self._shuffle

    def __iter__(self) -> Iterator[Window]:
        if self._kept:
            yield from self._kept
        elif self._shuffle:
            yield from map(self._collect, range(self.count))
        else:
            yield from (self._window(chunk, None) for chunk in self._training.standardized(self._encoder))

    def _collect(self, part: int | None) -> Window:
        examples = self._training.examples
        if part is not None:
            examples = examples.map(partial(_scattered_part, part, self.count))
        seed = self._training.seed if self._shuffle else None
        chunks = examples.map_reduce(partial(_encode, self._encoder, seed), add)
        prints = [prints for _, prints in chunks if prints is not None]
        return self._window(
            Encoded.collect(held for held, _ in chunks), np.concatenate(prints) if prints else None
        )

    def _window(self, held: Encoded, prints: RowHashes | None) -> Window:
        classes, weight = held.targets.classes, held.targets.weight / self._unit
        if prints is None or not len(prints):
            return Window(held, Visits.in_order(classes, weight))
        return Window(held, Visits.shuffled(classes, weight, prints, self._training.seed))


def _scattered_part(part: int, count: int, examples: Examples) -> Examples:
    """Each part is spread over the whole dataset, which may be sorted by class."""
    return examples.take(np.flatnonzero(mix(examples.targets.index.astype(np.uint64)) % count == part))


def _encode(encoder: Encoder, seed: int | None, examples: Examples) -> list[tuple[Encoded, RowHashes | None]]:
    prints = None if seed is None else fingerprint(examples, seed)
    return [(Encoded(encoder.standardized(examples.rows), examples.targets), prints)]
