"""Each column's effect in probability or the target's units, how sure it is, and what the rows show alone.

An effect is a partial dependence, made from explanations so that it costs the same for every shape of score:
each row takes the column's contribution from a row of one group, and keeps the rest of its own score.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from msgspec.structs import replace

from models.arrays import Floats, Ints
from models.drivers import Contrast, Driver, Drivers, Unit
from models.evaluation.grouping import Grouping, merge_shared, with_shared_moved
from models.evaluation.importance import Contributions, rows_to_explain
from models.evaluation.overlap import find_overlaps, foremost
from models.features.examples import Examples, Targets
from models.features.rows import Rows
from models.links import inverse_link
from models.model import Model
from models.prediction.decisions import classes_of, log_odds_factor, positive_of, probabilities_in
from models.scores.gaussian import GaussianScore
from models.scores.kernel import KernelScore
from models.scores.shapes import Score
from models.scores.table import TableScore

# Limits on the work, and on what is stored.
_ROWS_GROUPED, _ROWS_AVERAGED, _MOST_COLUMNS, _MOST_CLASSES = 10_000, 1000, 24, 10
# Every refit is averaged over the same rows, so few are enough to show how they differ.
_ROWS_A_REFIT = 200
# In standard deviations of the target. A smaller effect has no direction to reverse.
_LEAST_EFFECT = 0.02


def with_drivers(model: Model[Any], sample: Examples, terms: int, folds: Sequence[Score]) -> Model[Any]:
    """With its `importance` and `drivers`. Each of `folds` was fitted without one of some equal parts."""
    # In a random order, so that any first rows are a sample too.
    order = np.random.default_rng(0).permutation(len(sample.rows))
    first = sample.take(order[: rows_to_explain(model.fit.score, terms)])
    tabular = {own.name: own for own in model.features if own.type != "text" and not own.is_exposure}
    with np.errstate(all="ignore"):
        explained, weight = Contributions.of(model.fit.score, first.rows), first.targets.weight
        sizes = _weightiest_first({name: explained.spread(name, weight) for name in explained.by_column})
        chosen = [name for name in sizes if name in tabular][:_MOST_COLUMNS]
        grouped = sample.take(order[:_ROWS_GROUPED])
        groupings = {
            name: Grouping.of(column, grouped.rows, model.encoding.reference.get(name))
            for name, column in tabular.items()
            if name in chosen
        }
        merge_shared(groupings)
        explained = with_shared_moved(explained, groupings)
        sizes = _weightiest_first(sizes | {name: explained.spread(name, weight) for name in groupings})
        ranked = {name: groupings[name] for name in sizes if name in groupings}
        drivers = _Measurement.of(model, grouped, ranked).drivers(explained, folds)
    return replace(model, importance=sizes, drivers=drivers)


def _weightiest_first(sizes: Mapping[str, float]) -> dict[str, float]:
    return dict(
        sorted(((name, size) for name, size in sizes.items() if size < np.inf), key=lambda it: -it[1])
    )


@dataclass(frozen=True)
class _Measurement:
    model: Model[Any]
    rows: Rows
    groupings: Mapping[str, Grouping]
    # The classes that are reported, as places in the target's. A regression has the one place 0.
    classes: Ints
    # rows × classes, for one unit of exposure; and each row's weight, times its exposure.
    truth: Floats
    mass: Floats
    weight: Floats

    @classmethod
    def of(cls, model: Model[Any], sample: Examples, groupings: Mapping[str, Grouping]) -> _Measurement:
        targets, classes = sample.targets, _reported(model, sample.targets)
        exposure = 1 if targets.exposure is None else targets.exposure
        truth = (targets.target / exposure)[:, None]
        truth = (truth == classes).astype(float) if model.target.classes else truth
        return cls(model, sample.rows, groupings, classes, truth, targets.weight * exposure, targets.weight)

    @property
    def unit(self) -> Unit:
        if not self.model.target.classes:
            return "target"
        return "share" if log_odds_factor(self.model) is None else "probability"

    def drivers(self, explained: Contributions, folds: Sequence[Score]) -> Drivers | None:
        means = np.average(self.truth, axis=0, weights=self.mass)
        if not np.isfinite(means).all():
            return None
        for grouping in self.groupings.values():
            held = np.unique(grouping.codes[: len(explained.scores)])
            grouping.keep(held[held >= 0].tolist())
        effects = self._effects(explained, _ROWS_AVERAGED)
        effects = {name: own for name, own in effects.items() if np.isfinite(own).all()}
        margins = self._margins(folds, len(explained.scores)) if effects and folds else {}
        overlaps = find_overlaps({name: self._as_numbers(name, own) for name, own in effects.items()})
        columns = tuple(
            Driver(
                name,
                tuple(self.groupings[name].groups),
                tuple(self._contrasts(name, own, margins.get(name, np.nan * own), explained)),
                overlaps.get(name, ()),
            )
            for name, own in effects.items()
        )
        levels = self.model.target.classes
        classes = tuple(levels[at] for at in self.classes) if levels else ()
        return Drivers(
            self.unit, classes, len(self.rows), tuple(means.tolist()), columns, _interacts(self.model)
        )

    def _effects(self, explained: Contributions, most: int) -> dict[str, Floats]:
        """groups × classes, each less the first group's. NaN for a group that has none of these rows."""
        scores = explained.scores - explained.by_column.get(self.model.exposure or "", 0)
        count = min(len(scores), most)
        shares, effects = self.weight[:count] / self.weight[:count].sum(), {}
        for name, grouping in self.groupings.items():
            if len(grouping.groups) < 2:
                continue
            own, codes = explained.by_column[name], grouping.codes[: len(scores)]
            members = [np.flatnonzero(codes == at) for at in range(len(grouping.groups))]
            donors = [
                rows.take(np.arange(count) % len(rows)) if len(rows) else np.zeros(count, int)
                for rows in members
            ]
            changed = own[np.array(donors)] + (scores[:count] - own[:count])
            means = shares @ self._responses(changed.reshape(-1, own.shape[1])).reshape(
                len(donors), count, -1
            )
            means[[not len(rows) for rows in members]] = np.nan
            effects[name] = means - means[0]
        return effects

    def _responses(self, scores: Floats) -> Floats:
        if self.unit == "target":
            return inverse_link(self.model.fit.score.link, scores)
        if (probabilities := probabilities_in(self.model, scores)) is not None:
            return probabilities[:, self.classes]
        return np.asarray(classes_of(scores, self.model.target)[:, None] == self.classes, float)

    def _margins(self, folds: Sequence[Score], most: int) -> dict[str, Floats]:
        """By the delete-a-group jackknife (Kott, 2001), whose refits validation has made already."""
        rows, count = self.rows.take(np.arange(min(most, _ROWS_AVERAGED))), len(folds)
        explained = (Contributions.of(score, rows) for score in folds)
        # A fit may have no term at all for a column that is constant without its fold.
        nothing = dict.fromkeys(self.groupings, np.zeros((len(rows), self.model.target.outputs)))
        whole = (Contributions(own.scores, nothing | own.by_column) for own in explained)
        refits = [self._effects(with_shared_moved(own, self.groupings), _ROWS_A_REFIT) for own in whole]
        reach = scipy.special.stdtrit(count - 1, 0.975) * np.sqrt(count - 1)
        return {name: reach * np.std([own[name] for own in refits], axis=0) for name in refits[0]}

    def _as_numbers(self, name: str, effects: Floats) -> Floats:
        """A category is taken as its levels' effects, on the class that it moves most."""
        if name in self.rows.number_names:
            return self.rows.number(name)
        return np.append(effects[:, effects.std(axis=0).argmax()], np.nan)[self.groupings[name].codes]

    def _contrasts(
        self, name: str, effects: Floats, margins: Floats, explained: Contributions
    ) -> Iterator[tuple[Contrast, ...]]:
        codes = self.groupings[name].codes + 1
        mass = np.bincount(codes, self.mass)[1:]
        # The variance of each group's mean, over that of one row.
        luck = np.bincount(codes, self.mass**2)[1:] / mass**2
        for at, truth in enumerate(self.truth.T):
            observed, spread = np.bincount(codes, self.mass * truth)[1:] / mass, truth.std()
            rise, effect = observed - observed[0], effects[:, at]
            is_clear = np.abs(rise) > 2 * spread * np.sqrt(luck + luck[0])
            is_reversed = is_clear & (-np.sign(rise) * effect > _LEAST_EFFECT * spread)
            yield tuple(
                Contrast(
                    float(effect[group]),
                    float(observed[group]),
                    float(margin) if group and np.isfinite(margin) else None,
                    self._credited(name, group, at, rise[group], explained) if is_reversed[group] else None,
                )
                for group, margin in enumerate(margins[:, at])
            )

    def _credited(
        self, name: str, group: int, at: int, rise: float, explained: Contributions
    ) -> tuple[str, ...]:
        """The columns whose contributions differ most between the two groups, as the target does."""
        codes = self.groupings[name].codes[: len(explained.scores)]
        difference = (codes == group) / np.sum(codes == group) - (codes == 0) / np.sum(codes == 0)
        output = self.classes[at] if self.model.target.outputs > 1 else 0
        others = explained.by_column.keys() - {name, self.model.exposure}
        return foremost(
            {one: rise * difference @ explained.centred(one)[:, output] for one in sorted(others)}
        )


def _interacts(model: Model[Any]) -> bool:
    score = model.fit.score
    return len(model.features) > 1 and bool(
        isinstance(score, KernelScore | TableScore)
        or (isinstance(score, GaussianScore) and score.ellipsoids)
        or model.encoding.polynomial > 1
        or model.fit.params.get("pairs")
    )


def _reported(model: Model[Any], targets: Targets) -> Ints:
    """Past two classes, the commonest."""
    if model.target.outputs == 1:
        return np.array([positive_of(model.target) if model.target.classes else 0])
    return np.sort(np.argsort(-np.bincount(targets.classes), kind="stable")[:_MOST_CLASSES])
