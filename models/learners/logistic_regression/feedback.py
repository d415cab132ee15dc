"""Learn rows by the online step, w += a · ((1 - P(y | x, w)) · y · x - 2λw / n)."""

from __future__ import annotations

import numpy as np
import scipy

from models.arrays import Floats
from models.features.design import Design
from models.learners.learner import Feedback, Updated
from models.learners.logistic_regression.params import LogisticRegressionParams
from models.learners.logistic_regression.state import LogisticRegressionState
from models.learners.online import grown_score
from models.learners.penalised import number_moments
from models.model import Fit, Model, Target
from models.notices import Refusal, Unsupported
from models.scores.linear import LinearScore

# How far a row of usual weight moves its own log odds, when the model was sure and wrong; and any row.
_REACH, _MOST_REACH = 1.0, 4.0


def update(model: Model[LogisticRegressionState], feedback: Feedback) -> Updated[LogisticRegressionState]:
    if feedback.forget:
        message = (
            "A logistic regression cannot take a row back: train it again without the row."
            " rate, naive_bayes, gda and linear_regression can forget."
        )
        raise Unsupported("unsupported", message)
    state, answers = model.fit.state, feedback.examples.answers
    score = grown_score(model, feedback, state.weight)
    encoder, weight = score.encoder, state.weight + float(answers.weight.sum())
    mean, spread = number_moments(encoder)
    theta = np.vstack(
        [score.bias + (mean - encoder.typical) @ score.weights, score.weights * spread[:, None]]
    )
    theta = _with_new_classes(theta, model.target, feedback, state.weight)
    design, l2 = encoder.encode(feedback.examples.rows), LogisticRegressionParams(**model.fit.params).penalty
    split = design.dense.shape[1]
    dense = np.column_stack([np.ones(len(design)), (design.dense - mean[:split]) / spread[:split]])
    decay = np.append(0, 2 * (l2 or 0.0) * (encoder.scale / spread) ** 2 / weight)
    with np.errstate(all="ignore"):
        _step_through(theta, Design(dense, design.sparse), feedback, decay, state.weight / max(model.rows, 1))
    if not np.isfinite(theta).all():
        raise Refusal("overflow", "These rows hold numbers too large to learn from. Check their units.")
    weights = theta[1:] / spread[:, None]
    score = LinearScore(encoder, weights, theta[0] + (encoder.typical - mean) @ weights)
    return Updated(
        Fit(model.fit.params, score, LogisticRegressionState(weight)), feedback.target, exact=False
    )


def _with_new_classes(theta: Floats, before: Target, feedback: Feedback, weight_seen: float) -> Floats:
    """A new class starts as the average of the others, made as rare as its rows are."""
    classes, answers = len(feedback.target.classes), feedback.examples.answers
    if classes == len(before.classes):
        return theta
    if before.outputs == 1:
        theta = theta * np.where(np.arange(2) == before.positive, 0.5, -0.5)
    grown = np.zeros((len(theta), classes))
    counts = np.bincount(answers.classes, answers.weight, classes)
    grown[0] = scipy.special.logsumexp(theta[0]) + np.log(np.maximum(counts, 1e-12) / weight_seen)
    grown[:, feedback.moved] = theta
    return grown


def _step_through(
    theta: Floats, design: Design, feedback: Feedback, decay: Floats, usual_weight: float
) -> None:
    """A row's step is sized by its own length. The penalty's part of all the steps is taken at the end."""
    answers, rows, target = feedback.examples.answers, design.to_sparse(), feedback.target
    reaches = np.minimum(_REACH * answers.weight / usual_weight, _MOST_REACH)
    steps = reaches / rows.power(2).sum(axis=1)
    for row, label in enumerate(answers.classes.tolist()):
        entries = slice(rows.indptr[row], rows.indptr[row + 1])
        terms, values = rows.indices[entries], rows.data[entries]
        scores = values @ theta[terms]
        if target.outputs == 1:
            surprise = (label == target.positive) - scipy.special.expit(scores)
        else:
            surprise = (np.arange(target.outputs) == label) - scipy.special.softmax(scores)
        theta[terms] += steps[row] * np.outer(values, surprise)
    theta *= np.exp(-steps.sum() * usual_weight * decay)[:, None]
