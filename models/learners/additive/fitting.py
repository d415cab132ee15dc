"""Fit each column's effect, then add pairs in rounds. That is done on a sample, and finished on all rows."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from models.arrays import Floats, Ints
from models.chunks import LocalChunks
from models.features.axes import NumberAxis
from models.features.category_terms import MOST_DENSE_LEVELS, CategoryTerms
from models.features.effect_terms import EffectTerms
from models.features.part import Part, target_too_large
from models.features.rows import number_names
from models.learners.additive.axes import MOST_STEPS, axes_of, knots_for, merged_steps
from models.learners.additive.basis import Basis, Direction, is_pair, most_dense_terms
from models.learners.additive.effects import centred, rough_importance
from models.learners.additive.pairs import MOST_PAIRS, Pair, PairSearch, Single
from models.learners.additive.sampling import Sample
from models.learners.learner import Training, offered
from models.learners.log_link import LogLinkParams, family_for, require_in_range, variance_power
from models.links import inverse_link
from models.model import Target
from models.solvers.families import Family, Logistic, Softmax, Squared, Tweedie
from models.solvers.smoothing import Block, Loss, Smoothed, smooth

_SKEWED = 1.0
# A skewed target keeps the log link unless squared loss leaves only this share of its squared error.
_CLEARLY_LESS = 0.7
_PAIR_ROUNDS = 3
_MOST_COLUMNS_PAIRED = 64
# Of the dense terms, what the curves may take before they get fewer knots.
_CURVES_SHARE = 0.6
# A found pair is dropped unless it moves the score by this share of what the weightiest effect does.
_FAINT = 0.01
# Its log Bayes factor must be this, and more where there were many pairs to choose from.
_LEAST_EVIDENCE = 1.0
_OUTLIERS = 3
_ROWS_A_THREAD = 16_384


class AdditiveParams(LogLinkParams):
    """score = b + Σ f(column) + Σ f(column, column). How smooth each f is follows from the rows."""

    pairs: (
        Literal["auto", 0]
        | Annotated[
            list[Annotated[list[str], Field(min_length=2, max_length=2)]], Field(max_length=MOST_PAIRS)
        ]
    ) = Field(
        "auto",
        description='Columns that act together: "auto" finds them, 0 has none, or list them.',
        json_schema_extra=offered(
            "Pairs of columns", **{"auto": "Find those that act together", "0": "None"}
        ),
    )
    monotone: dict[str, Direction] = Field(
        {}, description="Number columns along which the score may only rise, or only fall."
    )
    shape: Literal["lines", "steps"] = Field(
        "lines",
        description="A number's effect is a broken line, or a few steps, as on a scorecard.",
        json_schema_extra=offered("Effect of a number", lines="A curve", steps="A few steps"),
    )
    family: Literal["auto", "gaussian", "poisson", "gamma", "tweedie"] = Field(
        "auto", description="For a regression. All but `gaussian` have the log link, as in `glm`."
    )


def family_of(target: Target, resolved: Mapping[str, Any]) -> Family:
    if target.classes:
        return Softmax(target.outputs) if target.positive is None else Logistic(target.positive)
    return Tweedie(power) if (power := variance_power(resolved)) else Squared()


@dataclass(frozen=True)
class Stage:
    """A basis with its fit. `blocks` are the sample's."""

    basis: Basis
    family: Family
    found: Smoothed
    blocks: Sequence[Block] = ()

    @cached_property
    def effects(self) -> list[Floats]:
        return centred(self.basis, self.found.at.mass, self.found.theta)[1]

    @property
    def sizes(self) -> Floats:
        return np.asarray(
            np.linalg.norm(rough_importance(self.basis, self.found.at.mass, self.found.theta), axis=1)
        )

    @property
    def scores(self) -> Floats:
        return np.hstack([block.scores(self.found.theta) for block in self.blocks])


class Fitter:
    def __init__(self, training: Training, params: AdditiveParams) -> None:
        self._training, self._params = training, params
        self.sample = Sample.of(training, 2 * len(training.features) + 4 * MOST_PAIRS)
        self.cut_short = False
        # As the resolved params state it. Classes have none.
        self.family = {} if training.target.classes else params.resolved(self._family())

    def fit(self) -> Stage:
        training, params = self._training, self._params
        stage = self._singles(basis := self._basis(), family_of(training.target, self.family))
        if params.family == "auto" and stage.family.link == "log" and not training.exposure:
            plain = self._singles(basis, Squared())
            if self._gcv(plain) < _CLEARLY_LESS * self._gcv(stage):
                stage, self.family = plain, {"family": "gaussian"}
        training.progress(0.2)
        if params.pairs == "auto":
            stage = self._with_found_pairs(stage)
        elif params.pairs:
            stage = self._with_named_pairs(stage, params.pairs)
        if params.shape == "steps":
            stage = self._refit(stage, self._merged(stage))
        training.progress(0.8)
        return self._finished(stage)

    def _basis(self) -> Basis:
        training, params = self._training, self._params
        usual = training.encoder(drop_first=False).parts
        levels = [part for part in usual if isinstance(part, CategoryTerms) and not part.calendar]
        names, outputs = number_names(training.features), training.target.outputs
        affordable = int(_CURVES_SHARE * most_dense_terms(outputs)) // max(len(names), 1) - 1
        knots = max(2, min(knots_for(self.sample.observations), affordable))
        counts = self.sample.examples.targets.weight / self.sample.inflation(drawn=True)
        curves = [
            EffectTerms((axis,))
            for column in training.features
            if column.name in names
            for axis in axes_of(
                column, self.sample.examples.rows, counts, knots, steps=params.shape == "steps"
            )
        ]
        gapped = (name for name, gaps in zip(names, training.survey.numbers.has_gaps, strict=True) if gaps)
        texts = [part for part in usual if part.vocabulary is not None]
        return Basis((*curves, *levels, *texts), outputs, tuple(gapped), params.monotone)

    def _family(self) -> str:
        training, census = self._training, self.sample.census
        asked: str = self._params.family
        if max(-census.least, census.most) > 1e100:
            raise target_too_large()
        if asked == "auto" and training.exposure:
            asked = family_for(census.least, census.most, not (self.sample.examples.targets.target % 1).any())
        elif asked == "auto":
            asked = "gamma" if census.least > 0 and self._skew() > _SKEWED else "gaussian"
        if asked != "gaussian":
            require_in_range(training.target, asked, census.least, census.most)
        return asked

    def _skew(self) -> float:
        targets = self.sample.examples.targets
        offsets = targets.target - np.average(targets.target, weights=targets.weight)
        offsets /= np.abs(offsets).max() or 1
        second, third = (np.average(offsets**power, weights=targets.weight) for power in (2, 3))
        return float(third / second**1.5) if second else 0.0

    def _gcv(self, stage: Stage) -> float:
        """The mean squared error to be expected of new rows, by generalised cross-validation."""
        targets, share = (
            self.sample.examples.targets,
            stage.found.degrees_of_freedom.sum() / self.sample.observations,
        )
        errors = targets.target - inverse_link(stage.family.link, stage.scores[0])
        return float(np.average(errors**2, weights=targets.weight) / (1 - share) ** 2)

    def _singles(self, basis: Basis, family: Family) -> Stage:
        targets, target = self.sample.examples.targets, self._training.target
        theta = np.zeros((1 + basis.encoder.width, basis.outputs))
        if target.classes:
            theta[0] = _log_odds(np.bincount(targets.classes, targets.weight, len(target.classes)), target)
        else:
            mean = np.average(targets.target, weights=targets.weight)
            mean /= 1 if targets.exposure is None else np.average(targets.exposure, weights=targets.weight)
            theta[0] = math.log(max(mean, 1e-100)) if family.link == "log" else mean
        return self._smoothed(basis, family, theta, np.full(len(basis.parts), np.nan), 10)

    def _smoothed(self, basis: Basis, family: Family, theta: Floats, penalties: Floats, rounds: int) -> Stage:
        examples = self.sample.examples
        pieces = np.array_split(np.arange(len(examples.rows)), 1 + (len(examples.rows) > _ROWS_A_THREAD))
        chunks = [list(basis.blocks(examples.take(own) if len(pieces) > 1 else examples)) for own in pieces]
        loss = Loss(LocalChunks.of(chunks), family, basis.smoothers, self.sample.inflation(drawn=True))
        found = smooth(loss, theta, penalties, rounds, self._training.deadline)
        return Stage(basis, family, found, [block for chunk in chunks for block in chunk])

    def _refit(self, stage: Stage, parts: Sequence[Part], pairs: Sequence[Pair] = ()) -> Stage:
        """Parts that were there start from where they were."""
        before, basis = stage.found, replace(stage.basis, parts=tuple(parts))
        weights = dict(zip(map(id, stage.basis.parts), stage.basis.split(before.theta), strict=True))
        penalties = {id(pair.part): pair.precision * before.dispersion for pair in pairs}
        penalties |= zip(map(id, stage.basis.parts), before.penalties.tolist(), strict=True)
        starts = [weights.get(id(part), np.zeros((part.width, basis.outputs))) for part in parts]
        guesses = np.array([penalties.get(id(part), np.nan) for part in parts])
        return self._smoothed(basis, stage.family, np.vstack([before.theta[:1], *starts]), guesses, 4)

    def _merged(self, stage: Stage) -> list[Part]:
        found, parts = stage.found, list(stage.basis.parts)
        paired = [
            axis for part in parts if isinstance(part, EffectTerms) and is_pair(part) for axis in part.axes
        ]
        # A row is in one step of a column, so the Hessian's diagonal is each step's precision.
        diagonal = found.at.diagonal.T.copy()
        diagonal[stage.basis.smoothers.dense] = found.at.dense.diagonal(axis1=1, axis2=2).T
        for at, precision in enumerate(stage.basis.split(diagonal / found.dispersion)):
            if not is_pair(parts[at]) and isinstance(single := _single(parts[at]), NumberAxis):
                own = (axis for axis in paired if (axis.column, axis.name) == (single.column, single.name))
                kept = {edge for axis in own if isinstance(axis, NumberAxis) for edge in axis.knots.tolist()}
                parts[at] = EffectTerms((merged_steps(single, stage.effects[at], precision, kept),))
        return parts

    def _with_found_pairs(self, stage: Stage) -> Stage:
        def may_pair(part: Part) -> bool:
            is_wide = isinstance(part, CategoryTerms) and part.width > MOST_DENSE_LEVELS
            return not (is_wide or part.vocabulary is not None or part.columns[0] in self._params.monotone)

        first, sizes, parts = stage, stage.sizes, stage.basis.parts
        ranked = sorted((at for at, part in enumerate(parts) if may_pair(part)), key=lambda at: -sizes[at])
        search, pairs = self._search(stage, ranked[:_MOST_COLUMNS_PAIRED]), dict[tuple[int, int], Pair]()
        for turn in range(_PAIR_ROUNDS if len(ranked) > 1 else 0):
            if time.monotonic() > self._training.deadline:
                self.cut_short = True
                break
            if not (found := search.more(self._moments(stage), list(pairs.values()), stage.basis.room)):
                break
            pairs |= {pair.of: pair for pair in found}
            stage = self._refit(stage, _with_pairs(parts, list(pairs.values())), found)
            earned = self._earned(
                stage, max(math.log(math.comb(len(search.columns), 2)) - 3, _LEAST_EVIDENCE)
            )
            pairs = {of: pair for of, pair in pairs.items() if id(pair.part) in earned}
            if len(parts) + len(pairs) < len(stage.basis.parts):
                stage = self._refit(stage, _with_pairs(parts, list(pairs.values()))) if pairs else first
            self._training.progress(0.2 + 0.6 * (turn + 1) / _PAIR_ROUNDS)
            if not any(pair.of in pairs for pair in found):
                break
        return stage

    def _earned(self, stage: Stage, enough: float) -> set[int]:
        """The ids of the pairs that show, and that have enough evidence without their few best rows."""
        sizes, counts, earned = stage.sizes, self.sample.counts, set()
        slopes, curvatures = self._moments(stage).T
        for at, part in enumerate(stage.basis.parts):
            if is_pair(part) and sizes[at] > _FAINT * max(sizes):
                own = part.project(self.sample.examples.rows, stage.effects[at])
                gains = ((curvatures * own / 2 - slopes) * own).sum(axis=1) / counts
                best = np.argsort(-gains)[:_OUTLIERS]
                outliers = gains[best].repeat(np.minimum(counts[best].round(), _OUTLIERS).astype(int))
                if stage.found.evidence(at) - outliers[:_OUTLIERS].sum() > enough:
                    earned.add(id(part))
        return earned

    def _with_named_pairs(self, stage: Stage, named: list[list[str]]) -> Stage:
        named = list({frozenset(pair): pair for pair in named}.values())
        parts, columns = stage.basis.parts, {name for pair in named for name in pair}
        search = self._search(stage, [at for at, part in enumerate(parts) if part.columns[0] in columns])
        moments, room, pairs = self._moments(stage), stage.basis.room, dict[tuple[int, int], Pair]()
        for left, columns_named in zip(range(len(named), 0, -1), named, strict=True):
            if pair := search.named(columns_named, moments, room - 16 * left):
                pairs[pair.of], room = pair, room - pair.part.width
        return self._refit(stage, _with_pairs(parts, list(pairs.values())), list(pairs.values()))

    def _search(self, stage: Stage, places: Sequence[int]) -> PairSearch:
        singles = [(_single(stage.basis.parts[at]), stage.effects[at]) for at in sorted(places)]
        usable = [(single, effect) for single, effect in singles if single]
        most_bins = MOST_STEPS // 2 if self._params.shape == "steps" else math.inf
        return PairSearch(usable, self.sample.examples.rows, self.sample.observations, most_bins)

    def _moments(self, stage: Stage) -> Floats:
        """outputs × rows × the slope and the curvature of the log likelihood."""
        targets, scores = self.sample.examples.targets, stage.scores
        curvatures = stage.family.curvatures(scores) * targets.weight
        slopes = stage.family.evaluate(scores, targets.target, targets.weight)[1]
        return np.ascontiguousarray(np.stack([slopes, curvatures], axis=-1) / stage.found.dispersion)

    def _finished(self, stage: Stage) -> Stage:
        training, basis, found = self._training, stage.basis, stage.found
        if not self.sample.is_whole:
            theta, blocks = found.theta.copy(), training.examples.map(basis.blocks)
            if training.target.classes:
                theta[0] -= _log_odds(self.sample.rates, training.target)
            loss = Loss(blocks, stage.family, basis.smoothers, self.sample.inflation(drawn=False))
            found = smooth(loss, theta, found.penalties, 3, training.deadline)
        tolerance = (1e-14 if self.sample.is_whole else 1e-9) if training.stored else 1e-6
        return replace(stage, found=found.polished(tolerance, training.deadline))


def _single(part: Part) -> Single | None:
    if isinstance(part, EffectTerms) and isinstance(part.axes[0], NumberAxis):
        return part.axes[0]
    return part if isinstance(part, CategoryTerms) else None


def _with_pairs(parts: Sequence[Part], pairs: Sequence[Pair]) -> list[Part]:
    return sorted([*parts, *(pair.part for pair in pairs)], key=lambda part: part.vocabulary is not None)


def _log_odds(by_class: Floats | Ints, target: Target) -> Floats:
    logs: Floats = np.log(by_class)
    return np.asarray(
        logs - logs.mean() if target.positive is None else 2 * logs[target.positive] - logs.sum()
    )
