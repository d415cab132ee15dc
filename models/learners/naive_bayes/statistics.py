"""The sufficient statistics of naive Bayes: from rows, merged, and taken apart again."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from itertools import compress

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from models.arrays import Floats, Ints
from models.cells.column import Column
from models.features.examples import Examples
from models.learners.learner import Training
from models.learners.naive_bayes.params import NaiveBayesParams
from models.learners.naive_bayes.sources import Gaussians, Source, require_room
from models.summaries.class_buckets import bucket_bounds
from models.summaries.class_levels import (
    LevelCounts,
    class_weights,
    count_gaps,
    rounding_of,
    without_gaps,
)
from models.summaries.class_moments import Moments
from models.summaries.counts import Counts, never_learned


class Statistics(Struct, frozen=True):
    """`counts` go with `sources`, and `moments` with `gaussians`. `gaps` covers the sources' columns."""

    gaps: Counts[str]
    levels: tuple[LevelCounts, ...]
    sources: tuple[Source, ...]
    counts: tuple[Counts[str], ...]
    gaussians: Gaussians
    moments: Moments

    def __post_init__(self) -> None:
        classes, terms = self.moments.origin.shape
        tables = (self.gaps, *self.counts, *(level.counts for level in self.levels))
        if len(self.sources) != len(self.counts) or {table.weights.shape[1] for table in tables} != {classes}:
            raise ValueError("each source needs counts, for every class")
        if terms != sum(part.width for part in self.gaussians.parts):
            raise ValueError("each Gaussian term needs moments")

    def merge(self, other: Statistics, memory: float) -> Statistics:
        return replace(self._with_counts(other, memory), moments=self.moments.merge(other.moments))

    def with_rows(self, plan: Plan, examples: Examples, *, forget: bool) -> Statistics:
        other = plan.count(examples)
        counted = self._without_counts(other) if forget else self._with_counts(other, plan.memory)
        if not self.gaussians.terms:
            return counted
        load = partial(self.gaussians.load, examples.rows)
        moments = self.moments.with_rows(load, examples.answers, self.gaussians.terms, forget=forget)
        overfull = moments.weight > class_weights(counted.gaps)[:, None] + rounding_of(self.gaps)
        for term in compress(self.gaussians.terms, np.asarray(overfull.any(axis=0))):
            raise never_learned(f'their class has too few rows without "{term.name}"', term.columns[0])
        return replace(counted, moments=moments)

    def of_classes(self, sources: Ints) -> Statistics:
        if np.array_equal(sources, np.arange(len(self.moments.origin))):
            return self
        return replace(
            self,
            gaps=self.gaps.of_classes(sources),
            levels=tuple(level.of_classes(sources) for level in self.levels),
            counts=tuple(counts.of_classes(sources) for counts in self.counts),
            moments=self.moments.of_classes(sources),
        )

    def present(self, source: Source) -> Floats:
        """columns × classes: the weight of the rows that have each of the source's columns."""
        return class_weights(self.gaps) - self.gaps.at(source.columns)

    def _with_counts(self, other: Statistics, memory: float) -> Statistics:
        merged = replace(
            self,
            gaps=self.gaps.merge(other.gaps),
            levels=tuple(map(LevelCounts.merge, self.levels, other.levels)),
            counts=tuple(own.merge(more) for own, more in zip(self.counts, other.counts, strict=True)),
        )
        require_room(sum(len(counts.keys) for counts in merged.counts), len(self.moments.origin), memory)
        return merged

    def _without_counts(self, other: Statistics) -> Statistics:
        gaps = without_gaps(self.gaps, other.gaps)
        counts = [
            own.without(less, _shortfall(source), source.columns[0] if len(source.columns) == 1 else None)
            for source, own, less in zip(self.sources, self.counts, other.counts, strict=True)
        ]
        levels = tuple(map(LevelCounts.without, self.levels, other.levels))
        left = replace(self, gaps=gaps, levels=levels, counts=tuple(counts))
        for source, own in zip(self.sources, counts, strict=True):
            _require_rows_for(source, source.items(own)[1], left.present(source), rounding_of(self.gaps))
        return left


def _shortfall(source: Source) -> str:
    if source.likelihood == "buckets":
        return f'their class has too few rows with such a value of "{source.columns[0]}"'
    return f'their class has too few of {"the word " * source.text}"{{}}"'


def _require_rows_for(source: Source, held: Floats, present: Floats, rounding: float) -> None:
    """What stays counted must be in rows that stay."""
    room = np.where(present > rounding, np.inf, present) if source.likelihood == "multinomial" else present
    if (held > room + rounding).any() or (present < -rounding).any():
        columns = ", ".join(f'"{column}"' for column in source.columns)
        raise never_learned(f"their class would have too few rows for what is still counted in {columns}")


@dataclass(frozen=True)
class Plan:
    """How rows become statistics."""

    features: tuple[Column, ...]
    sources: tuple[Source, ...]
    gaussians: Gaussians
    classes: int
    ngrams: int
    memory: float

    @classmethod
    def of(cls, training: Training, params: NaiveBayesParams) -> Plan:
        def named(likelihood: str, *types: str) -> tuple[str, ...]:
            columns = (column for column in training.features if column.type in types)
            return tuple(column.name for column in columns if params.likelihood_of(column) == likelihood)

        sources = []
        for likelihood in ("multinomial", "bernoulli"):
            sources += [Source(likelihood, (name,), text=True) for name in named(likelihood, "text")]
            if numbers := named(likelihood, "number"):
                sources.append(Source(likelihood, numbers))
        if bucketed := named("buckets", "number", "date"):
            bounds = zip(bucketed, bucket_bounds(training.examples, bucketed, params.buckets), strict=True)
            sources += [Source("buckets", (name,), bounds=own) for name, own in bounds]
        gaussians = Gaussians(
            named("gaussian", "number"), named("gaussian", "date"), training.encoding.polynomial
        )
        classes, ngrams = len(training.target.classes), training.encoding.ngrams
        return cls(training.features, tuple(sources), gaussians, classes, ngrams, training.memory)

    def summarise(self, examples: Examples) -> Statistics:
        return self._statistics(examples, examples)

    def count(self, examples: Examples) -> Statistics:
        """All but the moments, which feedback sums in its own way."""
        return self._statistics(examples, examples.take(np.empty(0, np.intp)))

    def _statistics(self, counted: Examples, measured: Examples) -> Statistics:
        load, terms = partial(self.gaussians.load, measured.rows), len(self.gaussians.terms)
        answers = measured.answers if terms else measured.answers.take(slice(0))
        return Statistics(
            count_gaps(counted, [name for source in self.sources for name in source.columns], self.classes),
            LevelCounts.of_columns(counted, self.features, self.classes),
            self.sources,
            tuple(source.count(counted, self.classes, self.ngrams, self.memory) for source in self.sources),
            self.gaussians,
            Moments.of(load, answers, self.classes, terms, "none"),
        )
