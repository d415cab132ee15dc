"""Margins to probabilities, by one factor above 0: the top score stays on top, and 0 stays even odds."""

import numpy as np

from models.arrays import Floats
from models.evaluation.problem import Scored
from models.model import Target
from models.prediction.decisions import positive_of, probabilities_of

# In units of one over the scores' typical size.
_LEAST, _MOST = 1e-4, 1e6


def fit_calibration(target: Target, held_out: Scored) -> float:
    """The factor of least log loss. As in Platt's method each label is doubted by one row's worth, which
    keeps the factor finite when no row is misplaced. The loss is convex, so Newton's steps are only
    kept inside a bracket."""
    scores, answers = (known := held_out.knowable()).scores, known.answers
    if not len(scores):
        return 1.0
    weight = answers.weight / answers.weight.sum()
    by_class, possible = _by_class(target, scores)
    size = float(weight @ np.abs(by_class).max(axis=1))
    if not size > 0:
        return 1.0
    by_class /= size
    doubt = 2 / (len(scores) + 2)
    of_truth = by_class[np.arange(len(scores)), answers.classes]
    aim = weight @ ((1 - doubt) * of_truth + doubt * by_class.sum(axis=1) / possible)
    low, high, factor = _LEAST, _MOST, 1.0
    for _ in range(60):
        probabilities = probabilities_of(scores * (factor / size), target)
        expected = np.einsum("ij,ij->i", probabilities, by_class)
        slope = weight @ expected - aim
        curvature = weight @ (np.einsum("ij,ij,ij->i", probabilities, by_class, by_class) - expected**2)
        low, high = (low, factor) if slope > 0 else (factor, high)
        if abs(slope) < 1e-12 or high < low * (1 + 1e-9):
            break
        stepped = factor - slope / max(curvature, 1e-100)
        factor = stepped if low < stepped < high else (low * high) ** 0.5
    return float(factor / size)


def _by_class(target: Target, scores: Floats) -> tuple[Floats, Floats]:
    """A score for each class, 0 for those that the fit lacked; and how many each row's fit had."""
    if target.outputs == 1:
        scores = scores * (np.arange(2) == positive_of(target))
    possible = np.isfinite(scores)
    return np.where(possible, scores, 0.0), possible.sum(axis=1).astype(float)
