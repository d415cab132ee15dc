"""Margins to probabilities, by factors above 0: the top score stays on top, and 0 stays even odds."""

import numpy as np
import scipy

from models.arrays import Floats
from models.evaluation.problem import Scored
from models.model import Target
from models.prediction.decisions import positive_of, probabilities_of

# In units of one over the scores' typical size.
_LEAST, _MOST = 1e-4, 1e6
# The prior's standard deviation for the logarithm of a slope, and the bound on that logarithm.
_SLOPE_SPREAD, _STEEPEST = 1.0, 7.0


def fit_calibration(target: Target, held_out: Scored) -> float:
    """The factor of least log loss. As in Platt's method the labels are smoothed by one row's worth, which
    keeps the factor finite when no row is misplaced. The loss is convex, so Newton's steps are only
    kept inside a bracket."""
    scores, targets = (known := held_out.knowable()).scores, known.targets
    if not len(scores):
        return 1.0
    weight = targets.weight / targets.weight.sum()
    by_class, possible = _by_class(target, scores)
    size = float(weight @ np.abs(by_class).max(axis=1))
    if not size > 0:
        return 1.0
    by_class /= size
    doubt = 2 / (len(scores) + 2)
    of_truth = by_class[np.arange(len(scores)), targets.classes]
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


def fit_slopes(target: Target, held_out: Scored, factor: float) -> Floats | None:
    """Past two classes, how much faster than `factor` says each class's odds fall as it trails the top one.

    Against the rest, a rare class scores about -1 on every row, and so does a common one that only just
    loses. One factor gives them the same probability. The slopes are those of least log loss, under a
    prior that holds them near 1 where the rows say little."""
    scores, targets = (known := held_out.knowable()).scores, known.targets
    if target.outputs == 1 or not len(scores):
        return None
    # Class by class, because NumPy is slow to reduce a short last axis.
    behind = np.ascontiguousarray(scores.T - scores.max(axis=1)) * factor
    possible = np.isfinite(behind)
    behind[~possible] = 0
    weight, doubt = targets.weight / targets.weight.mean(), 2 / (len(scores) + 2)
    wanted = possible * (doubt / possible.sum(axis=0))
    wanted[targets.classes, np.arange(len(scores))] += 1 - doubt
    aim = (wanted * behind) @ weight
    # In these units the loss curves about equally along each slope, which saves most of the steps.
    unit = (np.bincount(targets.classes, weight, len(behind)) / 4 + _SLOPE_SPREAD**-2) ** -0.5

    def loss(point: Floats) -> tuple[float, Floats]:
        slopes = np.exp(logs := point * unit)
        odds = np.exp(behind * slopes[:, None]) * possible
        total, pull = odds.sum(axis=0), logs / _SLOPE_SPREAD**2
        gradient = slopes * ((odds * behind) @ (weight / total) - aim) + pull
        return float(weight @ np.log(total) - aim @ slopes + logs @ pull / 2), gradient * unit

    bounds = np.outer(_STEEPEST / unit, [-1, 1])
    found = scipy.optimize.minimize(loss, np.zeros(len(unit)), jac=True, method="L-BFGS-B", bounds=bounds)
    slopes: Floats = np.exp(found.x * unit)
    return slopes


def slopes_by_class(target: Target, held_out: Scored, factor: float) -> dict[str, float]:
    """As a version stores them."""
    slopes = fit_slopes(target, held_out, factor)
    return {} if slopes is None else dict(zip(target.classes, slopes.tolist(), strict=True))


def _by_class(target: Target, scores: Floats) -> tuple[Floats, Floats]:
    """A score for each class, 0 for those that the fit lacked; and how many each row's fit had."""
    if target.outputs == 1:
        scores = scores * (np.arange(2) == positive_of(target))
    possible = np.isfinite(scores)
    return np.where(possible, scores, 0.0), possible.sum(axis=1).astype(float)
