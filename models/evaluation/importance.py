"""How much each column moves a score."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from models.arrays import Floats
from models.features.rows import Rows
from models.scores.kernel import KernelScore
from models.scores.shapes import Score
from models.scores.table import TableScore, find_groups

_MOST_ROWS, _FEWEST_ROWS = 5000, 20
# Limits on the work: in scores explained, fewer where each is a sum over support vectors, and in terms.
_MOST_SCORES, _MOST_KERNEL_SCORES, _MOST_TERMS = 20_000, 500, 2_000_000
_SWEEPS = 10


def rows_to_explain(score: Score, terms: int) -> int:
    scores = _MOST_KERNEL_SCORES if isinstance(score, KernelScore) else _MOST_SCORES
    return int(np.clip(min(scores, _MOST_TERMS // (terms + 1)) // score.outputs, _FEWEST_ROWS, _MOST_ROWS))


@dataclass(frozen=True)
class Contributions:
    """Some rows' scores, and each column's part in them. Each is rows × outputs."""

    scores: Floats
    by_column: dict[str, Floats]

    @classmethod
    def of(cls, score: Score, rows: Rows) -> Contributions:
        if isinstance(score, TableScore):
            return cls._backfitted(score, rows)
        count, outputs = len(rows), score.outputs
        repeated = rows if outputs == 1 else rows.take(np.arange(count).repeat(outputs))
        explanation = score.explain(repeated, np.tile(np.arange(outputs), count))
        return cls(
            sum(explanation.by_column.values(), explanation.base).reshape(count, outputs),
            {name: own.reshape(count, outputs) for name, own in explanation.by_column.items()},
        )

    @classmethod
    def _backfitted(cls, score: TableScore, rows: Rows) -> Contributions:
        """A table's own explanation gives its columns equal shares. These are the nearest main effects."""
        scores, places = score.scores(rows), {name: find_groups(rows, [name])[1] for name in score.columns}
        left, by_column = scores - scores.mean(axis=0), {name: np.zeros_like(scores) for name in places}
        for name, own in [*places.items()] * _SWEEPS:
            step = (np.array([np.bincount(own, output) for output in left.T]) / np.bincount(own)).T[own]
            by_column[name] += step
            left -= step
        return cls(scores, by_column)

    def centred(self, column: str) -> Floats:
        """Past two classes, only the differences between them count."""
        own = self.by_column[column]
        return own - own.mean(axis=1, keepdims=True) if own.shape[1] > 1 else own

    def spread(self, column: str, weight: Floats) -> float:
        """Its standard deviation over the rows. Past two classes, the root mean square over them."""
        own, shares = self.centred(column), weight / weight.sum()
        return float(np.sqrt((shares @ np.square(own - shares @ own)).mean()))
