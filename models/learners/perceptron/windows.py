"""The rows that the perceptron holds at one time: all of them, if memory allows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from math import ceil
from operator import add

import numpy as np

from models.features.encoder import Encoder
from models.features.examples import Encoded, Examples
from models.learners.learner import Training
from models.learners.perceptron.visits import Prints, Visits, fingerprint, mix
from models.solvers.compressed import Compressed

# Weights that would make more visits than both of these, or steps this small, are divided by their mean.
_MOST_VISITS, _MOST_VISITS_A_ROW, _LEAST_MEAN_WEIGHT = 100_000, 10, 0.01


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
        words = sum(sum(training.survey.tallies[part.column].weights.values()) for part in encoder.sparse)
        dense = sum(part.width for part in encoder.dense)
        size = rows * (8 * dense + 64 + 32 * words / weight) + 64 * self.visits
        # Collecting a window takes twice its size, and the last one is still held meanwhile.
        self.count = 1 if whole else ceil(4 * size / training.memory)
        self._kept: list[Window] = []
        if self.count == 1 and (shuffle or whole):
            self._kept = [self._collect(None)]
        elif self.count == 1:
            # In the order of the data, the chunks serve as they are, which saves copying them into one.
            chunks = training.examples.fold(partial(_encode, encoder, None), add)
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
        chunks = examples.fold(partial(_encode, self._encoder, seed), add)
        prints = [prints for _, prints in chunks if prints is not None]
        return self._window(
            Encoded.collect(held for held, _ in chunks), np.concatenate(prints) if prints else None
        )

    def _window(self, held: Encoded, prints: Prints | None) -> Window:
        classes, weight = held.answers.classes, held.answers.weight / self._unit
        if prints is None or not len(prints):
            return Window(held, Visits.in_order(classes, weight))
        return Window(held, Visits.shuffled(classes, weight, prints, self._training.seed))


def _scattered_part(part: int, count: int, examples: Examples) -> Examples:
    """Each part is spread over the whole dataset, which may be sorted by class."""
    return examples.take(np.flatnonzero(mix(examples.answers.index.astype(np.uint64)) % count == part))


def _encode(encoder: Encoder, seed: int | None, examples: Examples) -> list[tuple[Encoded, Prints | None]]:
    prints = None if seed is None else fingerprint(examples, seed)
    return [(Encoded(encoder.standardized(examples.rows), examples.answers), prints)]
