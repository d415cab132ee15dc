"""A linear margin classifier after some further rows, each of which takes one step along itself."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from models.arrays import Floats
from models.features.design import Design
from models.learners.learner import Feedback
from models.learners.margins.outputs import favoured_classes
from models.learners.online import grown_score
from models.model import Model
from models.scores.linear import LinearScore

# How far a row steps for each output, from its margins, its squared length and its weight.
StepRule = Callable[[Floats, float, float], Floats]
_BLOCK_ROWS = 1024


def stepped(model: Model[Any], feedback: Feedback, rule: StepRule) -> LinearScore:
    """The steps are in the standardised terms, with a constant 1. Only a row's own terms change."""
    score = _with_new_classes(grown_score(model, feedback, model.rows), model, feedback)
    encoder, weights, favoured = score.encoder, score.weights, np.array(favoured_classes(feedback.target))
    offsets = encoder.shift - encoder.typical
    measured, count = np.flatnonzero(offsets), len(feedback.examples.rows)
    intercept = score.bias + offsets[measured] @ weights[measured]
    for start in range(0, count, _BLOCK_ROWS):
        block = feedback.examples.take(np.arange(start, min(start + _BLOCK_ROWS, count)))
        design: Design = encoder.standardized(block.rows)
        matrix, signs = design.to_sparse(), np.where(block.targets.classes[:, None] == favoured, 1.0, -1.0)
        for row, weight in enumerate(block.targets.weight.tolist()):
            entries = slice(matrix.indptr[row], matrix.indptr[row + 1])
            terms, values = matrix.indices[entries], matrix.data[entries]
            margins = signs[row] * (intercept + (values * encoder.scale[terms]) @ weights[terms])
            step = signs[row] * rule(margins, 1 + values @ values, weight)
            weights[terms] += np.outer(values / encoder.scale[terms], step)
            intercept += step
    return LinearScore(encoder, weights, intercept - offsets[measured] @ weights[measured])


def _with_new_classes(score: LinearScore, model: Model[Any], feedback: Feedback) -> LinearScore:
    """A new class starts from w = 0. Of two classes, the other one's score is minus the positive one's."""
    if len(feedback.target.classes) == len(model.target.classes):
        return score
    theta = np.vstack([score.bias, score.weights])
    by_class = np.zeros((len(theta), len(feedback.target.classes)))
    if model.target.outputs == 1:
        theta = theta * np.where(np.arange(2) == favoured_classes(model.target)[0], 1.0, -1.0)
    by_class[:, feedback.moved] = theta
    return LinearScore(score.encoder, by_class[1:], by_class[0])
