"""The few columns that push a row's score up hardest."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from models.arrays import Floats, Ints
from models.learners.table import LEARNERS
from models.model import Model
from models.scores.explanation import Explanation, explain_prediction

MOST_REASONS = 100
NO_REASON = -1


def reason_columns(model: Model[Any]) -> list[str]:
    """In the order that breaks ties. An exposure says how much is covered, and not why the rate is high."""
    return [column.name for column in model.features if not column.is_exposure]


def least_reason(model: Model[Any]) -> float:
    """On the score's own scale. A smaller push is rounding, as of a gap that was filled with the mean."""
    return 1e-9 * (max(model.importance.values(), default=0) or 1)


def centres_reasons(model: Model[Any]) -> bool:
    """A log likelihood is below 0 for the class that wins too. Of two classes, the score is a difference."""
    return model.target.outputs > 1 and LEARNERS[model.algorithm].sums_likelihoods


@dataclass(frozen=True, slots=True)
class TopReasons:
    """rows × reasons, hardest first: places in `columns`, or `NO_REASON`, and their contributions."""

    columns: list[str]
    places: Ints
    contributions: Floats

    @classmethod
    def of(cls, model: Model[Any], explanation: Explanation, count: int) -> TopReasons:
        """`explanation` is on the score's own scale, and the contributions are in the target's units."""
        columns, nothing = reason_columns(model), np.zeros(len(explanation.base))
        pushes, shown = (
            np.array([own.by_column.get(name, nothing) for name in columns])
            .reshape(len(columns), len(nothing))
            .T
            for own in (explanation, explain_prediction(model.fit.score.link, explanation))
        )
        order = np.argsort(-pushes, axis=1, kind="stable")[:, :count]
        counts = np.take_along_axis(pushes, order, 1) > least_reason(model)
        return cls(columns, np.where(counts, order, NO_REASON), np.take_along_axis(shown, order, 1))
