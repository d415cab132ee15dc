"""How much each column moves a score."""

import numpy as np

from models.features.examples import Examples
from models.scores.kernel import KernelScore
from models.scores.shapes import Score

_MOST_ROWS, _FEWEST_ROWS = 5000, 20
# Limits on the work: in scores explained, fewer where each is a sum over support vectors, and in terms.
_MOST_SCORES, _MOST_KERNEL_SCORES, _MOST_TERMS = 20_000, 500, 2_000_000


def column_importance(score: Score, sample: Examples, terms: int) -> dict[str, float]:
    """The standard deviation of each column's contribution over the rows, weightiest first.

    Past two classes it is the root mean square over them, of contributions less their mean over the classes.
    """
    outputs, total = score.outputs, len(sample.rows)
    scores = _MOST_KERNEL_SCORES if isinstance(score, KernelScore) else _MOST_SCORES
    count = min(
        total, int(np.clip(min(scores, _MOST_TERMS // (terms + 1)) // outputs, _FEWEST_ROWS, _MOST_ROWS))
    )
    if not count:
        return {}
    chosen = np.arange(count) * total // count
    weight, importance = sample.targets.weight[chosen], {}
    with np.errstate(all="ignore"):
        explanation = score.explain(sample.rows.take(chosen.repeat(outputs)), np.tile(range(outputs), count))
        for column, contributions in explanation.by_column.items():
            own = contributions.reshape(count, outputs)
            own = own - own.mean(axis=1, keepdims=True) if outputs > 1 else own
            own = own - np.average(own, axis=0, weights=weight)
            importance[column] = float(np.sqrt(np.average(np.square(own).mean(axis=1), weights=weight)))
    return dict(sorted(((c, size) for c, size in importance.items() if size < np.inf), key=lambda it: -it[1]))
