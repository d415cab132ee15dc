"""The rows of a request, from which any pool can be fitted or scored."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from models.arrays import Bools, Floats, Ints
from models.chunks import THREADS, Allowance, Chunks, LocalChunks, on_threads
from models.evaluation.candidates import Candidate
from models.evaluation.splits import Pool, TuningFolds
from models.features.examples import Examples, Targets
from models.learners.learner import Outline, Training
from models.model import Target
from models.notices import Refusal
from models.scores.shapes import Score, responses

Result = TypeVar("Result")
# Below this many cells a fit is mostly Python, which threads only slow down.
_FEWEST_CELLS_FOR_THREADS = 20_000
_LARGEST_SCORE = 1e150


@dataclass(frozen=True, slots=True)
class Scored:
    """Held-out rows. A class that their fit never saw has a score of minus infinity."""

    scores: Floats
    targets: Targets

    @classmethod
    def joined(cls, parts: Sequence[Scored]) -> Scored:
        return cls(
            np.concatenate([part.scores for part in parts]), Targets.joined([p.targets for p in parts])
        )

    @property
    def nbytes(self) -> int:
        return self.scores.nbytes + self.targets.nbytes

    def take(self, positions: Ints) -> Scored:
        return Scored(self.scores[positions], self.targets.take(positions))

    def knowable(self) -> Scored:
        """Without the rows of such classes, which say nothing about how one fit compares with another."""
        if self.scores.shape[1] == 1:
            return self
        kept = np.flatnonzero(self.scores[np.arange(len(self.scores)), self.targets.classes] > -np.inf)
        return self if len(kept) == len(self.scores) else self.take(kept)


@dataclass(frozen=True, kw_only=True)
class LearningProblem:
    """In `examples` and `sample`, `Targets.fold` holds each row's rank, and `weight` its own weight."""

    examples: Chunks[Examples]
    sample: Examples
    # The sample is all that there is.
    at_hand: bool
    pool: Pool
    outline: Outline
    target: Target
    class_weights: Floats | None
    # The classes that params name: they stay in a fit that has no rows of them.
    named: Bools
    seed: int

    def on_sample(self) -> LearningProblem:
        return replace(self, at_hand=True)

    def training(self, pool: Pool) -> Training:
        """For a fit that is only scored. Its target leaves out the classes that the pool lacks."""
        present = self._classes_in(pool)
        folds = pool.tuning_folds()
        renumbered = None if present.all() else present.cumsum() - 1.0
        return Training(
            self._chunks(
                partial(_training_rows, pool, folds, self.class_weights, renumbered, self.outline.exposure)
            ),
            tuple(facts.column for facts in self.outline.features),
            self.target if renumbered is None else self._smaller_target(present),
            self.outline.encoding,
            folds.count,
            self.seed,
            self.outline.memory,
            stored=False,
            exposure=self.outline.exposure,
            errors=self.outline.errors,
            class_weights=None if self.class_weights is None else self.class_weights[present],
        )

    def rows(self, pool: Pool) -> Chunks[Examples]:
        return self._chunks(partial(_selected, pool))

    def scored(self, rows: Chunks[Examples], score: Score, fitted: Target) -> Chunks[Scored]:
        seen = np.array([level in fitted.classes for level in self.target.classes], bool)
        return rows.map(partial(_scored, score, seen))

    def run(self, tasks: Sequence[Callable[[], Result]], candidates: Sequence[Candidate]) -> list[Result]:
        """Side by side where each fit has one chunk, and so one thread, and memory allows."""
        shared = replace(self.outline, memory=self.outline.memory // max(1, min(THREADS, len(tasks))))
        large = self.sample.rows.nbytes >= 8 * _FEWEST_CELLS_FOR_THREADS
        if self.at_hand and large and not any(candidate.refusal(shared) for candidate in candidates):
            return list(on_threads(tasks))
        return [task() for task in tasks]

    def _chunks(self, select: Callable[[Examples], Examples]) -> Chunks[Examples]:
        if not self.at_hand:
            return self.examples.map(select)
        selected = select(self.sample)
        return LocalChunks([lambda: selected], Allowance(self.outline.memory // 4))

    def _classes_in(self, pool: Pool) -> Bools:
        count = partial(_count_classes, pool, len(self.target.classes))
        counts = count(self.sample)
        if not self.at_hand and not ((counts > 0) | self.named).all():
            counts = self.examples.map_reduce(count, np.add)
        if not counts.any():
            raise Refusal("no_rows", "No rows are left to fit on.")
        present: Bools = (counts > 0) | self.named
        return present

    def _smaller_target(self, present: Bools) -> Target:
        classes = tuple(level for level, kept in zip(self.target.classes, present, strict=True) if kept)
        if len(classes) < 2:
            raise Refusal("one_class", "The rows left to fit on hold only one class.")
        return self.target.with_classes(classes)


def weighed(targets: Targets, class_weights: Floats | None) -> Targets:
    if class_weights is None:
        return targets
    return replace(targets, weight=targets.weight * class_weights[targets.classes])


def _count_classes(pool: Pool, classes: int, chunk: Examples) -> Ints:
    """A regression counts as one class."""
    positions, _ = pool.select(chunk.targets.fold)
    return (
        np.bincount(chunk.targets.classes[positions], minlength=classes)
        if classes
        else np.array([len(positions)])
    )


def _selected(pool: Pool, chunk: Examples) -> Examples:
    if not pool.steps:
        return chunk
    positions, ranks = pool.select(chunk.targets.fold)
    return Examples(chunk.rows.take(positions), replace(chunk.targets.take(positions), fold=ranks))


def _training_rows(
    pool: Pool,
    folds: TuningFolds,
    class_weights: Floats | None,
    renumbered: Floats | None,
    exposure: str | None,
    chunk: Examples,
) -> Examples:
    chunk = _selected(pool, chunk)
    targets = weighed(chunk.targets, class_weights)
    target = targets.target if renumbered is None else renumbered[targets.classes]
    return Examples(
        chunk.rows.without(exposure), replace(targets, target=target, fold=folds.of(targets.fold))
    )


def _scored(score: Score, seen: Bools, chunk: Examples) -> Scored:
    with np.errstate(all="ignore"):
        scores = responses(score, chunk.rows) if len(chunk.rows) else np.empty((0, score.outputs))
    if len(seen) and not np.isfinite(scores).all():
        scores = np.nan_to_num(scores, posinf=_LARGEST_SCORE, neginf=-_LARGEST_SCORE)
    if not seen.all():
        widened = np.full((len(scores), len(seen)), -np.inf)
        widened[:, seen] = scores if scores.shape[1] > 1 else scores * [-0.5, 0.5]
        scores = widened
    return Scored(scores, chunk.targets)
