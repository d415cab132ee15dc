"""The row-by-row loop of stochastic gradient descent, compiled."""

import numpy as np

from models.arrays import Floats, Ints
from models.compiled import compiled

SQUARED, LOGISTIC, SOFTMAX = range(3)


@compiled()
def sweep(
    theta: Floats,
    dense: Floats,
    entries: tuple[Ints, Ints, Floats],
    target: Floats,
    steps: Floats,
    order: Ints,
    gains: Floats,
    kept: Floats,
    kind: int,
    max_curvature: float,
) -> None:
    """Step `theta` in place, once for each row in `order`.

    `gains` scale each term's step, and `kept` is what the penalty leaves of its weight at each row. A
    weight shrinks only when a row next uses it, so a row costs no more than its own entries.
    """
    starts, sparse_terms, sparse_values = entries
    split, outputs = 1 + dense.shape[1], theta.shape[1]
    terms, paid = np.zeros(len(theta), np.int64), np.zeros(len(theta), np.int64)
    values, slopes = np.zeros(len(theta)), np.zeros(outputs)
    for turn, row in enumerate(order):
        count = split + starts[row + 1] - starts[row]
        square = 0.0
        for output in range(outputs):
            slopes[output] = 0.0
        for place in range(count):
            if place < split:
                terms[place], values[place] = place, dense[row, place - 1] if place else 1.0
            else:
                entry = starts[row] + place - split
                terms[place], values[place] = split + sparse_terms[entry], sparse_values[entry]
            term = terms[place]
            shrink, paid[term] = kept[term] ** (turn - paid[term]), turn
            square += gains[term] * values[place] ** 2
            for output in range(outputs):
                theta[term, output] *= shrink
                slopes[output] += theta[term, output] * values[place]
        _scores_to_slopes(slopes, target[row], kind)
        # A row that is unusually long or heavy would overshoot its own target.
        step = min(steps[row], 1 / (max_curvature * square + 1e-300))
        for place in range(count):
            for output in range(outputs):
                theta[terms[place], output] -= step * gains[terms[place]] * values[place] * slopes[output]
    for term in range(len(theta)):
        for output in range(outputs):
            theta[term, output] *= kept[term] ** (len(order) - paid[term])


@compiled()
def _scores_to_slopes(scores: Floats, target: float, kind: int) -> None:
    if kind == SQUARED:
        scores[0] = 2 * (scores[0] - target)
    elif kind == LOGISTIC:
        scores[0] = 1 / (1 + np.exp(-scores[0])) - target
    else:
        top, total = scores.max(), 0.0
        for output in range(len(scores)):
            scores[output] = np.exp(scores[output] - top)
            total += scores[output]
        for output in range(len(scores)):
            scores[output] = scores[output] / total - (output == target)
