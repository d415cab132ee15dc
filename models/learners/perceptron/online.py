"""Learning from feedback by the perceptron's own step."""

import numpy as np
from msgspec.structs import replace

from models.arrays import Floats
from models.features.design import Design
from models.learners.learner import Feedback, Updated
from models.learners.margins.outputs import favoured_classes
from models.learners.margins.support import Support
from models.learners.online import grown_score
from models.learners.perceptron.runs import TIE
from models.model import Model
from models.notices import Unsupported
from models.scores.linear import LinearScore

_BLOCK_ROWS = 1024


def update(model: Model[Support | None], feedback: Feedback) -> Updated[Support | None]:
    score = model.fit.score
    if feedback.forget or not isinstance(score, LinearScore):
        cause = (
            "A perceptron cannot forget a row"
            if feedback.forget
            else "A kernel perceptron cannot learn a row"
        )
        message = (
            f"{cause}. Train it again, or use rate, naive_bayes, gda or linear_regression,"
            " which learn and forget exactly."
        )
        raise Unsupported("unsupported", message)
    score = grown_score(model, feedback, model.rows)
    encoder = score.encoder
    standardized = np.vstack(
        [score.weights * encoder.scale[:, None], score.intercept + encoder.shift @ score.weights]
    )
    weights, favoured = (
        _with_new_classes(standardized, model, feedback),
        np.array(favoured_classes(feedback.target)),
    )
    count = len(feedback.examples.rows)
    for start in range(0, count, _BLOCK_ROWS):
        block = feedback.examples.take(np.arange(start, min(start + _BLOCK_ROWS, count)))
        signs = np.where(block.answers.classes[:, None] == favoured, 1.0, -1.0)
        _step_through(encoder.standardized(block.rows), signs, block.answers.weight, weights)
    learned = LinearScore.of_standardized(encoder, weights[:-1], weights[-1])
    return Updated(replace(model.fit, score=learned), feedback.target, exact=False)


def _with_new_classes(weights: Floats, model: Model[Support | None], feedback: Feedback) -> Floats:
    """A new class starts from w = 0. Of two classes, the other one's score is minus the positive one's."""
    by_class = np.zeros((len(weights), len(feedback.target.classes)))
    if model.target.outputs == 1:
        weights = weights * np.where(np.arange(2) == favoured_classes(model.target)[0], 1.0, -1.0)
    by_class[:, feedback.moved] = weights
    return by_class[:, favoured_classes(feedback.target)]


def _step_through(design: Design, signs: Floats, weight: Floats, weights: Floats) -> None:
    """A row of weight k is visited k times running, so it steps until it is right or k runs out."""
    split, sparse = design.dense.shape[1], design.sparse
    for row in range(len(design)):
        terms, values = np.append(np.arange(split), -1), np.append(design.dense[row], 1.0)
        if sparse is not None:
            entries = slice(sparse.indptr[row], sparse.indptr[row + 1])
            terms, values = (
                np.append(terms, sparse.indices[entries] + split),
                np.append(values, sparse.data[entries]),
            )
        needed = np.floor((TIE - signs[row] * (values @ weights[terms])) / (values @ values)) + 1
        weights[terms] += np.outer(values, signs[row] * needed.clip(0, weight[row]))
