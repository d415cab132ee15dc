"""A fitted model: plain data that holds everything a prediction needs."""

from __future__ import annotations

import math
from typing import Any, Generic, Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from models.arrays import Floats, Ints
from models.cells.column import Column, Folding, Label
from models.cells.values import label_of
from models.drivers import Drivers
from models.features.encoder import Encoding
from models.features.extents import Extent
from models.features.levels import LevelIndex, index_levels
from models.notices import Notice, Refusal
from models.scores.shapes import Score

Task = Literal["classification", "regression"]
State = TypeVar("State")


class Costs(Struct, frozen=True):
    false_positive: float
    false_negative: float


class PointScale(Struct, frozen=True):
    """`score` points at `odds` to 1 against the positive class, and `double` more each time they double."""

    score: float
    odds: float
    double: float

    def __post_init__(self) -> None:
        if not (abs(self.score) <= 1e6 and self.odds > 0 and 0 < self.double <= 1e6):
            raise ValueError("points are out of range")

    @property
    def slope(self) -> float:
        """The points for one unit of the positive class's log odds."""
        return -self.double / math.log(2)

    @property
    def at_even_odds(self) -> float:
        return self.score + self.slope * math.log(self.odds)


class Target(Struct, frozen=True):
    """What is predicted. `classes` are sorted levels, and empty for a regression."""

    column: Column
    classes: tuple[str, ...] = ()
    # Of two classes, the position of the one that the score speaks for.
    positive: int | None = None
    # The class that training was asked to take as that one. It is kept while feedback brings a third.
    asked_positive: str | None = None
    # Under a log link: the power of the mean that the variance follows, by which deviance is measured.
    power: float | None = None
    # Of two classes: the least probability at which the positive one is predicted, and what chose it.
    threshold: float | None = None
    costs: Costs | None = None
    points: PointScale | None = None

    def with_classes(self, classes: tuple[str, ...]) -> Target:
        """Of two, the positive one is that which was asked for, or else that which sorts last."""
        if self.threshold is not None or self.points:
            if classes == self.classes:
                return self
            message = (
                f"This version has {'points' if self.points else 'a threshold'} for its two classes, so "
                f'"{self.column.name}" can neither gain nor lose one. Check the labels, or train again.'
            )
            raise Refusal("needs_two_classes", message, self.column.name)
        first_asked = index_levels(classes, self.column.folding).find(self.asked_positive or "") == 0
        positive = None if len(classes) != 2 else 0 if first_asked else 1
        return replace(self, classes=classes, positive=positive)

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"

    @property
    def outputs(self) -> int:
        return len(self.classes) if len(self.classes) > 2 else 1

    @property
    def index(self) -> LevelIndex:
        return index_levels(self.classes, self.column.folding)

    @property
    def labels(self) -> list[Label]:
        return [label_of(self.column, level) for level in self.classes]


class Fit(Struct, Generic[State], frozen=True):
    """What a learner returns. `params` are as resolved, and valid as a request's. `state` is what
    that learner alone needs later: sufficient statistics, or a covariance for intervals."""

    params: dict[str, Any]
    score: Score
    state: State
    diagnostics: dict[str, Any] = {}
    warnings: tuple[Notice, ...] = ()


class Assessment(Struct, frozen=True, kw_only=True):
    """What held-out rows showed."""

    # How they were chosen, in the form of a request's `validation`.
    validation: dict[str, Any] | None = None
    metrics: dict[str, Any] | None = None
    leaderboard: list[dict[str, Any]] | None = None
    learning_curve: list[dict[str, Any]] | None = None
    # A margin classifier's probabilities are those of its scores times this, which is above 0.
    calibration: float | None = None
    # Held-out errors in rising order: |y - prediction|, which under a log link is divided by the prediction,
    # or 1 - P(the true class).
    nonconformity: Floats | None = None
    # Past two classes, what multiplies `calibration` for a class that trails the top one. Absent, it is 1.
    slopes: dict[str, float] = {}


class FeatureProfile(Struct, frozen=True, kw_only=True):
    """How a feature was spread in training, for drift and for made-up example rows.

    For numbers and dates, `shares` has an entry for each bin between `cuts`, or `edges` without those.
    For levels and words it has one for each of the commonest `levels`, `buckets` for the others and, with
    `known`, one for those never seen. In both cases the last is for missing cells.
    """

    edges: tuple[float, ...] = ()
    median: float | None = None
    levels: tuple[str, ...] = ()
    shares: tuple[float, ...] = ()
    folding: Folding = 1
    rows: int = 0
    cuts: tuple[float, ...] = ()
    buckets: int = 1
    # The checksums of all levels or words, rising, and the `shares` to be expected of new rows like these.
    known: Ints | None = None
    fresh: tuple[float, ...] = ()
    # The mean weight of one word, which sets how far a bin moves by chance.
    word_weight: float = 0.0


class Model(Struct, Generic[State], frozen=True, kw_only=True):
    algorithm: str
    target: Target
    features: tuple[Column, ...]
    encoding: Encoding
    fit: Fit[State]
    rows: int
    # The dataset's other columns, which a request may hold without a warning.
    unused: tuple[str, ...] = ()
    # How rows were chosen and weighed, so that feedback is treated as training was.
    drop_missing: bool = False
    weight: Column | None = None
    class_weights: dict[str, float] = {}
    assessment: Assessment = Assessment()
    profiles: dict[str, FeatureProfile] = {}
    # About the data and the validation. Those about the fit are in `fit`.
    warnings: tuple[Notice, ...] = ()
    # Of all the rows learned, where `profiles` are of a sample of training's.
    extents: dict[str, Extent] = {}
    # 2 widens `plausible` on little evidence, and centres naive Bayes' explanations past two classes.
    answer_rules: Literal[1, 2] = 1
    # By column, weightiest first, as training measured it.
    importance: dict[str, float] = {}
    drivers: Drivers | None = None
    # No row that it learned had a target below 0, and so no interval goes there.
    never_negative: bool = False

    @property
    def exposure(self) -> str | None:
        return next((column.name for column in self.features if column.is_exposure), None)
