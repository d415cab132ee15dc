"""A version's stored metrics, typed. An older version lacks some, and an import may hold anything."""

from typing import Any

import msgspec
from msgspec import Struct, field

from models.cells.column import Label


class Figures(Struct, kw_only=True):
    gini: float | None = None
    roc_auc: float | None = None
    ks: float | None = None
    average_precision: float | None = None
    log_loss: float | None = None
    brier: float | None = None
    cost: float | None = None
    accuracy: float | None = None
    balanced_accuracy: float | None = None
    macro_f1: float | None = None
    deviance: float | None = None
    rmse: float | None = None
    mae: float | None = None
    r2: float | None = None


class OfClass(Struct):
    label: Label = field(name="class")
    precision: float | None
    recall: float | None
    f1: float | None
    support: float


class Decile(Struct):
    decile: int
    rows: float
    positives: float
    lowest: float | None
    highest: float | None
    predicted: float | None
    observed: float | None
    lift: float | None
    captured: float | None


class Calibration(Struct):
    predicted: list[float | None]
    observed: list[float | None]
    rows: list[float]


class Roc(Struct):
    false_positive_rate: list[float]
    true_positive_rate: list[float]


class Residuals(Struct):
    edges: list[float]
    shares: list[float]


class Curves(Struct):
    roc: list[Roc] = []
    calibration: Calibration | None = None
    calibration_by_count: Calibration | None = None
    residuals: Residuals | None = None


class Measured(Figures, kw_only=True):
    rows: int
    baseline: Figures
    curves: Curves
    per_class: list[OfClass] = []
    confusion_matrix: list[list[float]] = []
    deciles: list[Decile] = []


def read_metrics(metrics: dict[str, Any] | None, classes: int) -> Measured | None:
    try:
        measured = msgspec.convert(metrics, Measured)
    except msgspec.ValidationError:
        return None
    is_square = [*map(len, measured.confusion_matrix)] == [classes] * classes
    return measured if is_square and len(measured.per_class) == classes else None
