"""Each column's likelihood, and its sufficient statistics: from rows, merged, and taken apart again."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from pydantic import Field

from models.arrays import Floats, Ints
from models.cells.column import Column
from models.features.bucket_terms import BucketTerms
from models.features.examples import Examples
from models.features.levels import SECONDS_A_DAY
from models.features.number_terms import Domain, NumberTerms, count_monomials, expand, outside
from models.features.part import Term
from models.features.rows import Rows
from models.features.words import is_pair
from models.learners.learner import Params, Training, offered, require_memory
from models.notices import Refusal, setting
from models.summaries.class_buckets import bucket_bounds
from models.summaries.class_levels import (
    LevelCounts,
    class_weights,
    count_gaps,
    rounding_of,
    without_gaps,
)
from models.summaries.class_moments import Moments
from models.summaries.counts import Counts, never_learned, weigh_by_class

Likelihood = Literal["categorical", "multinomial", "bernoulli", "gaussian", "buckets"]
DOMAINS: dict[Likelihood, Domain] = {"multinomial": "counts", "bernoulli": "flags"}
DEFAULT_BUCKETS = 10
_LARGEST_COUNT = 1e100
# A count is held in the statistics, its estimate and its weight, and twice more while they are made.
BYTES_A_COUNT = 6 * 8


class NaiveBayesParams(Params):
    """One likelihood for each column, independent given the class."""

    smoothing: float = Field(
        1.0,
        ge=0,
        le=1e12,
        description="Added to every count. 1 is Laplace smoothing, and 0 the MLE.",
        json_schema_extra=offered("Smoothing"),
    )
    text: Literal["multinomial", "bernoulli"] = Field(
        "multinomial",
        description="For text columns: count each word, or note only whether it is there.",
        json_schema_extra=offered("Words", multinomial="Count each", bernoulli="Note whether it is there"),
    )
    numbers: Literal["gaussian", "buckets", "multinomial", "bernoulli"] = Field(
        "gaussian",
        description="For number columns. `multinomial` takes counts, as one bag; `bernoulli` takes 0 and 1.",
        json_schema_extra=offered(
            "Numbers", gaussian="A bell curve", buckets="Ranges", multinomial="Counts", bernoulli="0 or 1"
        ),
    )
    likelihoods: dict[str, Likelihood] = Field(
        default_factory=dict, description="By column name, overriding `text` and `numbers`."
    )
    buckets: int = Field(
        DEFAULT_BUCKETS,
        ge=2,
        le=1000,
        description="How many quantile bins the `buckets` likelihood makes.",
        json_schema_extra=offered("How many ranges", {"numbers": ["buckets"]}),
    )
    shared_variance: bool = Field(
        False, description="Give all classes the pooled variance of a Gaussian column, which makes it linear."
    )

    def likelihood_of(self, column: Column) -> Likelihood:
        if column.type == "category":
            return "categorical"
        by_type: dict[str, Likelihood] = {"text": self.text, "number": self.numbers, "date": "gaussian"}
        return self.likelihoods.get(column.name, by_type[column.type])


def require_in_range(column: str, likelihood: Likelihood, values: Floats) -> None:
    if likelihood == "multinomial" and (outside("counts", values) | (values > _LARGEST_COUNT)).any():
        cause = "holds a negative or enormous number, and the multinomial likelihood takes counts"
    elif likelihood == "bernoulli" and outside("flags", values).any():
        cause = "holds numbers other than 0 and 1, which are all that the Bernoulli likelihood takes"
    else:
        return
    message = f'Column "{column}" {cause}. Correct it, or give it "gaussian" or "buckets" in "likelihoods".'
    raise Refusal(
        "unsuited_likelihood", message, column, remedy=setting(params={"likelihoods": {column: "gaussian"}})
    )


class Source(Struct, frozen=True):
    """What is counted: a text column's words, some number columns, or one column's buckets.

    `bounds` are the least training value, the edges between the buckets, and the greatest.
    """

    likelihood: Literal["multinomial", "bernoulli", "buckets"]
    columns: tuple[str, ...]
    text: bool = False
    bounds: Floats | None = None
    characters: bool = False

    def __post_init__(self) -> None:
        bucketed = self.bounds is not None and self.bounds.ndim == 1 and len(self.bounds) >= 2
        if not self.columns or bucketed != (self.likelihood == "buckets"):
            raise ValueError("a source needs columns, and bounds exactly when it has buckets")

    @property
    def buckets(self) -> BucketTerms:
        return BucketTerms(self.columns[0], np.empty(0) if self.bounds is None else self.bounds[1:-1])

    def items(self, counts: Counts[str]) -> tuple[tuple[str, ...], Floats]:
        """The words, the columns or the buckets, with their items × classes weights."""
        if self.text:
            return counts.keys, counts.weights
        names = self.columns if self.bounds is None else self._bucket_names
        return names, counts.at(names)

    @property
    def _bucket_names(self) -> tuple[str, ...]:
        return tuple(map(str, range(self.buckets.width)))

    def count(self, examples: Examples, classes: int, ngrams: int, memory: float) -> Counts[str]:
        rows, own, weight = examples.rows, examples.targets.classes, examples.targets.weight
        if self.text:
            return self._count_words(examples, classes, ngrams, memory)
        if self.likelihood == "buckets":
            buckets = self.buckets
            weights = weigh_by_class(buckets.positions(rows) + 1, buckets.width + 1, own, classes, weight)
            return Counts.of(self._bucket_names, weights[1:])
        totals = []
        for column in self.columns:
            require_in_range(column, self.likelihood, rows.number(column))
            totals.append(np.bincount(own, weight * np.nan_to_num(rows.number(column)), classes))
        return Counts.of(self.columns, np.array(totals, float))

    def _count_words(self, examples: Examples, classes: int, ngrams: int, memory: float) -> Counts[str]:
        text, targets = examples.rows.words[self.columns[0]], examples.targets
        text = text.with_runs() if self.characters else text
        require_room(len(text.vocabulary), classes, memory)
        lengths = np.diff(text.starts)
        weight = np.repeat(targets.weight, lengths)
        if self.likelihood == "multinomial":
            weight *= text.counts
        own = np.repeat(targets.classes, lengths)
        weights = weigh_by_class(text.codes, len(text.vocabulary), own, classes, weight)
        if ngrams == 1 and is_pair("".join(text.vocabulary)):
            weights[np.fromiter(map(is_pair, text.vocabulary), bool)] = 0
        return Counts.of(text.vocabulary, weights)


def require_room(words: int, classes: int, memory: float) -> None:
    if words * classes * BYTES_A_COUNT > memory:
        way_out = 'Set "ngrams" to 1, leave out a text column, or merge rare classes.'
        what = f"Counting {words:,} words for {classes:,} classes"
        require_memory(words * classes * BYTES_A_COUNT, memory, what, way_out)


class GaussianColumns(Struct, frozen=True, dict=True):
    """The columns with a Gaussian likelihood: numbers, with their products, then dates in days."""

    numbers: tuple[str, ...]
    dates: tuple[str, ...]
    degree: int

    @cached_property
    def parts(self) -> list[NumberTerms]:
        def part(columns: tuple[str, ...], degree: int, unit: float) -> NumberTerms:
            width = count_monomials(len(columns), degree)
            return NumberTerms(columns, np.zeros(len(columns)), np.zeros(width), np.ones(width), degree, unit)

        kinds = ((self.numbers, self.degree, 1.0), (self.dates, 1, float(SECONDS_A_DAY)))
        return [part(*kind) for kind in kinds if kind[0]]

    @cached_property
    def terms(self) -> list[Term]:
        return [term for part in self.parts for term in part.terms()]

    def load(self, rows: Rows, positions: Ints) -> Floats:
        taken = Rows(rows.numbers.take(positions, axis=0), rows.number_names, {}, {})
        numbers = expand(taken.matrix(self.numbers), self.degree)
        return np.hstack([numbers, taken.matrix(self.dates) / SECONDS_A_DAY]) if self.dates else numbers


class Statistics(Struct, frozen=True):
    """`counts` go with `sources`, and `moments` with `gaussians`. `gaps` covers the sources' columns."""

    gaps: Counts[str]
    levels: tuple[LevelCounts, ...]
    sources: tuple[Source, ...]
    counts: tuple[Counts[str], ...]
    gaussians: GaussianColumns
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

    def with_rows(self, summariser: Summariser, examples: Examples, *, forget: bool) -> Statistics:
        other = summariser.count(examples)
        counted = self._without_counts(other) if forget else self._with_counts(other, summariser.memory)
        if not self.gaussians.terms:
            return counted
        load = partial(self.gaussians.load, examples.rows)
        moments = self.moments.with_rows(load, examples.targets, self.gaussians.terms, forget=forget)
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
class Summariser:
    """How rows become statistics."""

    features: tuple[Column, ...]
    sources: tuple[Source, ...]
    gaussians: GaussianColumns
    classes: int
    ngrams: int
    memory: float

    @classmethod
    def of(cls, training: Training, params: NaiveBayesParams) -> Summariser:
        def named(likelihood: str, *types: str) -> tuple[str, ...]:
            columns = (column for column in training.features if column.type in types)
            return tuple(column.name for column in columns if params.likelihood_of(column) == likelihood)

        sources = []
        for likelihood in ("multinomial", "bernoulli"):
            texts, characters = named(likelihood, "text"), training.encoding.characters
            sources += [Source(likelihood, (name,), text=True, characters=characters) for name in texts]
            if numbers := named(likelihood, "number"):
                sources.append(Source(likelihood, numbers))
        if bucketed := named("buckets", "number", "date"):
            bounds = zip(bucketed, bucket_bounds(training.examples, bucketed, params.buckets), strict=True)
            sources += [Source("buckets", (name,), bounds=own) for name, own in bounds]
        gaussians = GaussianColumns(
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
        targets = measured.targets if terms else measured.targets.take(slice(0))
        return Statistics(
            count_gaps(counted, [name for source in self.sources for name in source.columns], self.classes),
            LevelCounts.of_columns(counted, self.features, self.classes),
            self.sources,
            tuple(source.count(counted, self.classes, self.ngrams, self.memory) for source in self.sources),
            self.gaussians,
            Moments.of(load, targets, self.classes, terms, "none"),
        )
