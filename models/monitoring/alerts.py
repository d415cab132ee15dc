"""What has moved both by more than chance allows, and by enough to matter.

Two shares are compared by the likelihood ratio of their 2 × 2 table, whose logarithm passes t by chance
about 2·exp(-t) of the time at most, at small counts too. Each share that is tried raises the bar.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from models.arrays import Floats
from models.cells.column import Column
from models.cells.values import quoted
from models.evaluation.drift import GAPS, UNSEEN, expected_shares, stability_index
from models.model import FeatureProfile
from models.monitoring.bins import Ranges, bin_names, prediction_bins, ranges_of
from models.monitoring.quality import Mean, Quality
from models.monitoring.reference import Reference
from models.monitoring.traffic import Traffic
from models.notices import Notice

# The chance of any false alert of drift in one look at a model.
_FALSE_ALARMS = 1e-4
_LEAST_INDEX = 0.2
# Gaps, unseen levels and errors must grow by so many times, and by so large a share of the rows.
_LEAST_GROWTH, _LEAST_ERROR_GROWTH = 1.5, 1.2
_LEAST_RISE, _LEAST_RISE_OF_WORDS = 0.02, 0.05
# A text is several words, and so more than one piece of evidence, though they are not independent.
_MOST_WORDS_A_ROW = 4
# A mean loss is judged by its standard error, which fewer outcomes leave too uncertain.
FEWEST_OUTCOMES = 30
_STANDARD_ERRORS, _STANDARD_ERRORS_OF_A_CANARY = 4.5, 3

Verdict = Literal["better", "worse", "undecided"]


def evidence(now: Floats, rows: float, then: Floats, earlier_rows: float) -> Floats:
    """The log likelihood ratio of two shares that differ, against one.

    >>> evidence(np.array([0.5, 0.9]), 100, np.array([0.5, 0.5]), 100).round(1).tolist()
    [0.0, 20.3]
    """
    pooled = (rows * now + earlier_rows * then) / (rows + earlier_rows)
    return rows * _divergence(now, pooled) + earlier_rows * _divergence(then, pooled)


def _divergence(share: Floats, other: Floats) -> Floats:
    share, other = share.clip(1e-15, 1 - 1e-15), other.clip(1e-15, 1 - 1e-15)
    divergence: Floats = share * np.log(share / other) + (1 - share) * np.log((1 - share) / (1 - other))
    return divergence


@dataclass(frozen=True)
class _Move:
    """Of the shares that were tried, the one that moved most clearly."""

    what: str
    now: float
    then: float
    evidence: float

    def __str__(self) -> str:
        return f"{self.what}: {_percent(self.now)} now, against {_percent(self.then)} in training"


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.095 or not share else f"{share:.1%}"


def _clearest(
    now: Floats, rows: float, then: Floats, earlier_rows: float, names: Sequence[str], ranges: Ranges | None
) -> _Move:
    """Tries each bin and, for a number, all those above each cut, or below it."""
    found = evidence(now, rows, then, earlier_rows)
    at = int(found.argmax())
    move = _Move(names[at], now[at], then[at], found[at])
    if ranges and (bins := len(ranges.names())) > 1:
        above, was_above = (shares[:bins][::-1].cumsum()[::-1][1:] for shares in (now, then))
        found = evidence(above, rows, was_above, earlier_rows)
        if found[at := int(found.argmax())] >= move.evidence - 1e-9:
            if above[at] > was_above[at]:
                return _Move(ranges.upwards_of(at + 1), above[at], was_above[at], found[at])
            return _Move(ranges.below(at + 1), now[: at + 1].sum(), then[: at + 1].sum(), found[at])
    return move


def traffic_alerts(
    reference: Reference, traffic: Traffic, drift: dict[str, float] | None = None
) -> list[Notice]:
    """`drift` is that of this traffic, if it is at hand."""
    drift = drift or reference.drift(traffic)
    counts = {name: own for name, own in reference.feature_counts(traffic).items() if own.sum() >= 1}
    bar = math.log(4 * (1 + sum(map(len, counts.values()))) / _FALSE_ALARMS)
    features = [
        _Feature(reference.columns[name], reference.profiles[name], own, drift[name], reference.rows, bar)
        for name, own in counts.items()
    ]
    alerts = [alert for feature in features for alert in feature.alerts()]
    predictions = _prediction_alert(reference, traffic, bar)
    # Predictions move only with the features. Otherwise it is the model that changed, by learning.
    if predictions and (alerts or any(feature.move(feature.counts).evidence > bar for feature in features)):
        alerts.append(predictions)
    return alerts


@dataclass(frozen=True)
class _Feature:
    column: Column
    profile: FeatureProfile
    counts: Floats
    index: float
    model_rows: int
    bar: float

    @property
    def earlier_rows(self) -> int:
        return self.profile.rows or max(1, self.model_rows)

    def alerts(self) -> Iterator[Notice]:
        name, counts, index, risen = self.column.name, self.counts, self.index, []
        rows = float(counts.sum())
        for code, place, usual, least, what in self._rises():
            now = counts[place] / rows
            if now < max(usual + least, usual * _LEAST_GROWTH):
                continue
            if evidence(np.array(now), rows, np.array(usual), self.earlier_rows) > self.bar:
                risen.append(place)
                expected = f"{_percent(now)} of the rows, where {_percent(usual)} is usual"
                yield Notice(code, f"Column {quoted(name)} {what} in {expected}.", name)
        # A date moves on by itself.
        if self.column.type == "date":
            return
        if risen:
            # What has an alert of its own is put back to its usual share.
            counts, usual_shares = counts.copy(), np.array(self.profile.shares)[risen]
            counts[risen] = 0
            counts[risen] = counts.sum() * usual_shares / max(1 - usual_shares.sum(), 1e-9)
            index = stability_index(self.profile, counts) if counts.sum() >= 1 else 0
        if index < _LEAST_INDEX:
            return
        if (move := self.move(counts)).evidence > self.bar:
            unit = "words" if self.column.type == "text" else "values"
            if move.what == "other words":
                moved = "Some of its rarer words come far more often than in training, or far less"
            else:
                moved = f"The share of its {unit} that are {move}"
            yield Notice("drift", f"Column {quoted(name)} has drifted. {moved}.", name)

    def _rises(self) -> Iterator[tuple[str, int, float, float, str]]:
        profile = self.profile
        yield "more_gaps", GAPS, profile.shares[GAPS], _LEAST_RISE, "is missing"
        if profile.known is None or len(profile.fresh) != len(profile.shares):
            return
        if self.column.type == "text":
            what = "has many words that training never saw"
            yield "unknown_words", UNSEEN, profile.fresh[UNSEEN], _LEAST_RISE_OF_WORDS, what
        else:
            what = "has a level that training never saw"
            yield "unseen_levels", UNSEEN, profile.fresh[UNSEEN], _LEAST_RISE, what

    def move(self, counts: Floats) -> _Move:
        profile = self.profile
        each = min(_MOST_WORDS_A_ROW, 1 / profile.word_weight) if profile.word_weight > 0 else 1
        return _clearest(
            counts / counts.sum(),
            each * counts.sum(),
            expected_shares(profile, counts),
            each * self.earlier_rows,
            bin_names(self.column, profile),
            ranges_of(self.column, profile),
        )


def _prediction_alert(reference: Reference, traffic: Traffic, bar: float) -> Notice | None:
    counted = reference.prediction_counts(traffic)
    if counted is None or stability_index(*counted) < _LEAST_INDEX:
        return None
    (profile, counts), (names, ranges), target = counted, prediction_bins(reference), reference.target
    rows = counts.sum()
    move = _clearest(counts / rows, rows, np.array(profile.shares), profile.rows, names, ranges)
    if move.evidence <= bar:
        return None
    which = "that are"
    if ranges and target.positive is not None:
        which = f"whose probability of {quoted(target.labels[target.positive])} is"
    message = f"The predictions of {quoted(target.column.name)} have drifted. The share {which} {move}."
    return Notice("prediction_drift", message, target.column.name)


def quality_alerts(reference: Reference, quality: Quality) -> list[Notice]:
    held_out, name = reference.held_out, reference.target.column.name
    if held_out is None or quality.rows < FEWEST_OUTCOMES:
        return []
    found = None
    # Validation counted mistakes at the version's own threshold.
    miss = quality.mean("miss") if reference.target.threshold is None else quality.mistakes()
    if miss and held_out.accuracy is not None:
        usual = 1 - held_out.accuracy
        is_clear = evidence(np.array(miss.value), miss.rows, np.array(usual), held_out.rows)
        if is_clear > _STANDARD_ERRORS**2 / 2 and miss.value > max(
            usual + _LEAST_RISE, usual * _LEAST_ERROR_GROWTH
        ):
            found = f"accuracy is {1 - miss.value:.1%}, against {held_out.accuracy:.1%}"
    for measure, title, fair in (("loss", "log loss", held_out.log_loss), ("error", "mae", held_out.mae)):
        if not found and fair is not None and (mean := quality.mean(measure)):
            # If nothing has changed, the held-out rows varied as these do.
            apart = _standard_errors(mean, Mean(fair, mean.variance, held_out.rows))
            if apart > _STANDARD_ERRORS and mean.value > max(fair * _LEAST_ERROR_GROWTH, 1e-9):
                found = f"{title} is {mean.value:.3g}, against {fair:.3g}"
    message = f"On {quality.rows:,} outcomes of {quoted(name)}, {found} in validation."
    return [Notice("worse_than_validated", message, name)] if found else []


def _standard_errors(one: Mean, other: Mean) -> float:
    error = math.sqrt(one.variance / one.rows + other.variance / other.rows)
    gap = one.value - other.value
    return gap / error if error else math.copysign(math.inf, gap) if gap else 0.0


def judge_canary(canary: Quality, main: Quality) -> tuple[Verdict, str | None]:
    """How the canary does beside the main version, and by which metric."""
    for measure, metric in (("loss", "log_loss"), ("miss", "accuracy"), ("error", "mae")):
        if (one := canary.mean(measure)) and (other := main.mean(measure)):
            # A few rows without a large loss show too little spread, so each side is given at least the
            # spread of both together.
            both = (one.variance * one.rows + other.variance * other.rows) / (one.rows + other.rows)
            apart = _standard_errors(*(m._replace(variance=max(m.variance, both)) for m in (one, other)))
            if min(one.rows, other.rows) < FEWEST_OUTCOMES or not abs(apart) > _STANDARD_ERRORS_OF_A_CANARY:
                return "undecided", metric
            return "worse" if apart > 0 else "better", metric
    return "undecided", None
