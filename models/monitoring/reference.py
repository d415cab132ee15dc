"""What training saw and measured, which traffic and outcomes are held against."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from models.arrays import Floats
from models.evaluation.drift import Binner, stability_index
from models.model import FeatureProfile, Model
from models.monitoring.traffic import Traffic
from models.notices import Notice
from models.prediction.answers import class_key
from models.prediction.decisions import log_odds_factor

# Stated and real accuracy may be this far apart on held-out rows, or as far as chance allows.
_MOST_OVERCONFIDENCE, _STANDARD_ERRORS = 0.05, 3


class PredictionProfile(Struct, frozen=True, omit_defaults=True):
    """How predictions are spread on rows like training's: between `cuts`, or else over `classes`."""

    rows: int
    shares: tuple[float, ...]
    cuts: tuple[float, ...] | None = None
    classes: tuple[str, ...] = ()


class _Calibration(Struct):
    predicted: list[float]
    observed: list[float]
    rows: list[float]


class _Curves(Struct):
    calibration: _Calibration | None = None


class HeldOut(Struct):
    """The part of a version's metrics that is needed here."""

    rows: int
    accuracy: float | None = None
    log_loss: float | None = None
    mae: float | None = None
    confusion_matrix: list[list[float]] = []
    curves: _Curves | None = None

    @classmethod
    def of(cls, model: Model[Any]) -> HeldOut | None:
        try:
            held_out = msgspec.convert(model.assessment.metrics, cls)
        except msgspec.ValidationError:  # There are none, or an import brought its own.
            return None
        return held_out if held_out.rows > 0 else None


class Reference:
    """The same for a trained version and for all that are learned from it."""

    def __init__(self, model: Model[Any], predictions: PredictionProfile | None) -> None:
        self.target, self.rows = model.target, model.rows
        self.columns = {column.name: column for column in model.features}
        binner = Binner(model.features, model.profiles)
        # Which words are known matters only to counting, and outweighs the rest.
        self.profiles = {
            name: own if own.known is None else replace(own, known=own.known[:0].copy())
            for name, own in binner.profiles.items()
        }
        self._spans = binner.spans
        held_out = HeldOut.of(model)
        # Validation counts rows by their weights, and the monitor counts each once.
        self.held_out = None if model.weight else held_out
        self.predictions = predictions or _predicted_classes(model, self.held_out)
        self.miscalibrated = _miscalibrated(model, held_out)
        self.unchecked = held_out is None and log_odds_factor(model) is not None

    def feature_counts(self, traffic: Traffic) -> dict[str, Floats]:
        counts = traffic.effective(traffic.features)
        return {name: counts[span] for name, span in self._spans.items()} if len(counts) else {}

    def drift(self, traffic: Traffic) -> dict[str, float]:
        counts = self.feature_counts(traffic)
        return {name: stability_index(self.profiles[name], own) for name, own in counts.items()}

    def prediction_counts(self, traffic: Traffic) -> tuple[FeatureProfile, Floats] | None:
        """By class, a last bin holds those that were learned since."""
        if (known := self.predictions) is None:
            return None
        if known.cuts is not None:
            shares, counts = known.shares, traffic.effective(traffic.predictions)
        else:
            later = sum(traffic.predicted[key] for key in traffic.predicted.keys() - set(known.classes))
            by_class = np.array([*(traffic.predicted.get(key, 0.0) for key in known.classes), later])
            shares, counts = (*known.shares, 0.0), traffic.effective(by_class)
        return (FeatureProfile(shares=shares, rows=known.rows), counts) if counts.any() else None

    def prediction_drift(self, traffic: Traffic) -> float | None:
        counted = self.prediction_counts(traffic)
        return None if counted is None else stability_index(*counted)


def class_profile(model: Model[Any], predicted: Sequence[float], rows: int) -> PredictionProfile:
    shares = tuple(count / sum(predicted) for count in predicted)
    return PredictionProfile(rows, shares, classes=tuple(map(class_key, model.target.labels)))


def _predicted_classes(model: Model[Any], held_out: HeldOut | None) -> PredictionProfile | None:
    """For a version that was imported, or trained before predictions were profiled."""
    classes = len(model.target.classes)
    if held_out is None or not classes or [*map(len, held_out.confusion_matrix)] != [classes] * classes:
        return None
    predicted = np.sum(held_out.confusion_matrix, axis=0)
    return class_profile(model, predicted.tolist(), held_out.rows) if predicted.sum() > 0 else None


def _miscalibrated(model: Model[Any], held_out: HeldOut | None) -> Notice | None:
    """Why the model's own probabilities cannot estimate its metrics."""
    curve = held_out and held_out.curves and held_out.curves.calibration
    if held_out and curve and len(curve.predicted) == len(curve.observed) == len(curve.rows):
        stated, real, rows = np.array([curve.predicted, curve.observed, curve.rows])
        if model.target.outputs == 1:
            stated, real = np.where(stated > 0.5, (stated, real), (1 - stated, 1 - real))
        said, was = (float(rows @ shares) / (rows.sum() or 1) for shares in (stated, real))
        chance = _STANDARD_ERRORS * (abs(was * (1 - was)) / held_out.rows) ** 0.5
        if abs(said - was) > max(_MOST_OVERCONFIDENCE, chance):
            cause = f"on held-out rows they promised an accuracy of {said:.0%}, and it was {was:.0%}"
            return _no_estimate(cause)
    if len(set(model.class_weights.values()) | {1.0}) > 1:
        return _no_estimate('"class_weight" makes them favour some classes')
    return None


def _no_estimate(cause: str) -> Notice:
    message = f"There are no estimated metrics. They rest on the model's probabilities, and {cause}."
    return Notice("not_calibrated", message)
