"""Learning a row at a time, by an implicit step under the diagonal of the objective's curvature, H.

A row's change minimises its own loss + Σ H Δw², and its curvature then joins H. Only its own terms move.
"""

from __future__ import annotations

import operator
from functools import partial

import numpy as np
import scipy

from models.arrays import Floats, Ints, require_shape
from models.features.design import Design
from models.features.encoder import Encoder
from models.features.examples import Encoded
from models.features.word_terms import WordTerms, rows_with
from models.learners.learner import Feedback, Updated
from models.learners.logistic_regression.mle import LogisticRegressionState
from models.learners.online import grown_terms
from models.learners.penalised import GlmProblem, number_moments
from models.model import Fit, Model, Target
from models.notices import Refusal, Unsupported
from models.scores.linear import LinearScore
from models.solvers.families import Family, Logistic, Softmax
from models.solvers.objective import blocks_of, scores_of
from models.solvers.quasi_newton import backtrack
from models.summaries.products import squared

# The least prior precision of a weight, so that one which no row has touched moves only so far.
_LEAST_PRECISION = 1e-3
# For a version stored without H: a row's usual curvature, over all classes, and a word's squared value.
_USUAL_CURVATURE, _USUAL_SQUARE = 0.1, 0.1


def family_of(target: Target) -> Family:
    return Softmax(target.outputs) if target.positive is None else Logistic(target.positive)


def curvature_at(problem: GlmProblem, theta: Floats, l2: float) -> Floats:
    """H, over the constant and the terms, with the numbers standardised. Single precision is ample."""
    objective, (mean, spread) = problem.objective, number_moments(problem.encoder)
    origin = mean - (problem.centre - objective.origin)
    summarise = partial(_curvature, objective.loss, objective.origin, theta, origin)
    of_rows = objective.chunks.map_reduce(summarise, operator.add) / np.append(1, spread**2)[:, None]
    return _single(of_rows + _prior(problem.encoder, l2)[:, None])


def _curvature(loss: Family, origin: Floats, theta: Floats, mean: Floats, chunk: Encoded) -> Floats:
    total = np.zeros(theta.shape)
    for design, targets in blocks_of(chunk, loss):
        curvatures = loss.curvatures(scores_of(design, origin, theta)) * targets.weight
        centred = Design(design.dense - mean[: design.dense.shape[1]], design.sparse)
        total[0] += curvatures.sum(axis=1)
        total[1:] += squared(centred).transposed_times(curvatures.T)
    return total


def _prior(encoder: Encoder, l2: float) -> Floats:
    precisions: Floats = 2 * (l2 or 0.5) * (encoder.scale / number_moments(encoder)[1]) ** 2
    return np.append(0, precisions).clip(min=_LEAST_PRECISION)


def _single(curvature: Floats) -> Floats:
    return np.asarray(np.clip(curvature, 1e-30, 1e30), np.float32)


def _usual_curvature(score: LinearScore, weight: float, l2: float) -> Floats:
    squares = np.ones(1 + score.encoder.width)
    for part, span in score.encoder.spans:
        if isinstance(part, WordTerms) and part.idf is not None:
            squares[1:][span] = _USUAL_SQUARE * rows_with(part.idf, weight) / weight
        elif not part.measures:
            squares[1:][span] = part.typical
    usual = weight * _USUAL_CURVATURE / score.outputs * squares + _prior(score.encoder, l2)
    return _single(usual[:, None].repeat(score.outputs, axis=1))


def update(model: Model[LogisticRegressionState], feedback: Feedback) -> Updated[LogisticRegressionState]:
    if feedback.forget:
        from models.learners.table import who_can  # The table imports this module.

        message = "A logistic regression cannot take a row back: train it again without the row."
        raise Unsupported("unsupported", f"{message} {who_can(forget=True)}")
    state, before, l2 = model.fit.state, model.fit.score, float(model.fit.params["l2"])
    assert isinstance(before, LinearScore)
    score, places = grown_terms(model, feedback, state.weight)
    curvature = _usual_curvature(before, state.weight, l2) if state.curvature is None else state.curvature
    require_shape("curvature", curvature, 1 + before.encoder.width, before.outputs)
    prior, known = _prior(score.encoder, l2), np.append(0, 1 + places)
    curvature = _placed(curvature, known, prior)
    if len(feedback.target.classes) > len(model.target.classes):
        score, curvature = _with_new_classes(score, curvature, prior, model, feedback)
    encoder, weights, bias = score.encoder, score.weights, score.bias.copy()
    mean, spread = number_moments(encoder)
    design, split = encoder.encode(feedback.examples.rows), sum(part.width for part in encoder.dense)
    rows = Design(
        np.column_stack([np.ones(len(design)), (design.dense - mean[:split]) / spread[:split]]), design.sparse
    )
    matrix, family, targets = rows.to_sparse(), family_of(feedback.target), feedback.examples.targets
    # The score of a row whose numbers are at their means, and whose other terms are 0.
    offsets = mean - encoder.typical
    measured = np.flatnonzero(offsets)
    constant = bias + offsets[measured] @ weights[measured]
    with np.errstate(all="ignore"):
        for row, (label, weight) in enumerate(zip(targets.target, targets.weight, strict=True)):
            entries = slice(matrix.indptr[row], matrix.indptr[row + 1])
            terms, values = matrix.indices[entries], matrix.data[entries, None]
            own, units = terms[1:] - 1, spread[terms[1:] - 1, None]
            scores, reach = (
                constant + (values[1:] * units * weights[own]).sum(axis=0),
                values / (2 * curvature[terms]),
            )
            variance = (values * reach).sum(axis=0)
            moved = _implicit_step(family, scores, variance, label, weight)
            step = reach * (moved / variance)
            constant, weights[own] = constant + step[0], weights[own] + step[1:] / units
            gained = weight * values**2 * family.curvatures((scores + moved)[:, None])[:, 0]
            curvature[terms] = _single(curvature[terms] + gained)
            if not np.isfinite(step).all():
                raise Refusal(
                    "overflow", "These rows hold numbers too large to learn from. Check their units."
                )
    score = LinearScore(encoder, weights, constant - offsets[measured] @ weights[measured])
    state = LogisticRegressionState(state.weight + float(targets.weight.sum()), curvature=curvature)
    return Updated(Fit(model.fit.params, score, state), feedback.target, exact=False)


def _placed(curvature: Floats, known: Ints, prior: Floats) -> Floats:
    """A copy, in which each new term has its prior's."""
    if len(known) == len(prior):
        return curvature.astype(np.float32)
    grown = _single(prior)[:, None].repeat(curvature.shape[1], axis=1)
    grown[known] = curvature
    return grown


def _implicit_step(family: Family, scores: Floats, variance: Floats, label: float, weight: float) -> Floats:
    """The change u of a row's scores that minimises weight · loss(scores + u) + ½ Σ u² / variance."""
    labels, weights = np.array([label]), np.array([weight])

    def evaluate(moved: Floats) -> tuple[float, Floats]:
        loss, slopes = family.evaluate((scores + moved)[:, None], labels, weights)
        return loss + float(moved @ (moved / variance)) / 2, slopes[:, 0] + moved / variance

    moved = np.zeros(len(scores))
    value, gradient = evaluate(moved)
    for _ in range(50):
        if isinstance(family, Softmax):
            # The Hessian is a diagonal less weight · ppᵀ, which Sherman and Morrison's formula inverts.
            p = scipy.special.softmax(scores + moved)
            inverse = 1 / (weight * p + 1 / variance)
            step = inverse * (gradient + weight * p * (p @ (inverse * gradient)) / (p @ (inverse / variance)))
        else:
            step = gradient / (weight * family.curvatures(scores + moved) + 1 / variance)
        decrement = float(gradient @ step)
        if (
            not decrement > 1e-10 * value
            or (found := backtrack(evaluate, moved, value, step, decrement)) is None
        ):
            return np.asarray(moved - step)
        moved, value, gradient = found
    return moved


def _with_new_classes(
    score: LinearScore,
    curvature: Floats,
    prior: Floats,
    model: Model[LogisticRegressionState],
    feedback: Feedback,
) -> tuple[LinearScore, Floats]:
    """A new class starts as the average of the others, made as rare as its rows are."""
    classes, targets, weight = len(feedback.target.classes), feedback.examples.targets, model.fit.state.weight
    theta = np.vstack([score.bias, score.weights])
    if model.target.outputs == 1:
        theta = theta * np.where(np.arange(2) == model.target.positive, 0.5, -0.5)
    counts = np.bincount(targets.classes, targets.weight, classes)
    grown = np.zeros((len(theta), classes))
    grown[0] = scipy.special.logsumexp(theta[0]) + np.log(np.maximum(counts, 1e-12) / weight)
    grown[:, feedback.moved] = theta
    of_rows = np.maximum(curvature - prior[:, None], 0).sum(axis=1)
    curvatures = prior[:, None] + np.outer(of_rows / max(of_rows[0], 1e-30), counts)
    curvatures[0], curvatures[:, feedback.moved] = np.maximum(counts, _LEAST_PRECISION), curvature
    return LinearScore(score.encoder, grown[1:], grown[0]), _single(curvatures)
