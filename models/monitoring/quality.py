"""How predictions met their outcomes, as sums from which any one can be taken out again.

The sums are exact. In floating point, a mistyped outcome of 1e30 would spoil them even once corrected.
"""

from __future__ import annotations

import decimal
import math
import struct
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from models.arrays import Floats
from models.cells.column import Label
from models.evaluation.classification import entropy
from models.evaluation.metrics import figure, log_losses
from models.evaluation.shuffling import checksums
from models.monitoring.figures import ClassCounts, RankedRows, added, label_figures, per_class
from models.prediction.answers import class_key

_EXACT = decimal.Context(prec=decimal.MAX_PREC)
_RANK_STEPS = 256
# A class's checksum, and its probability.
_ENTRY = np.dtype([("class", "<u4"), ("probability", "<f8")])
_entries = struct.Struct("<Id").iter_unpack


class Observed(NamedTuple):
    prediction: Label
    actual: Label
    # As `pack_probabilities` gives them.
    probabilities: bytes | None


class Mean(NamedTuple):
    value: float
    variance: float
    rows: int


def pack_probabilities(keys: Sequence[str], probabilities: Floats) -> list[bytes]:
    """Each row's, in the order of the keys. They name their classes, since their version may be deleted."""
    order = sorted(range(len(keys)), key=keys.__getitem__)
    entries = np.empty(probabilities.shape, _ENTRY)
    entries["class"], entries["probability"] = checksums(keys)[order], probabilities[:, order]
    return [row.tobytes() for row in entries]


@lru_cache(maxsize=4096)
def _checksum(key: str) -> int:
    return int(checksums([key])[0])


class Quality(Struct, frozen=True, omit_defaults=True):
    rows: int = 0
    # By the actual class and the predicted one.
    confusion: dict[tuple[str, str], int] = {}
    ranking: RankedRows = RankedRows()
    # For each measure of a row, under 0, 1 and 2: the rows that have it, its sum and that of its squares.
    sums: dict[tuple[str, int], Decimal] = {}

    @classmethod
    def of(cls, observed: Sequence[Observed], *, classes: bool) -> Quality:
        if not classes:
            actual = [float(one.actual) for one in observed]
            errors = [abs(float(one.actual) - float(one.prediction)) for one in observed]
            return cls(len(observed), sums=_powers(actual=actual, error=errors))
        pairs = [(class_key(one.actual), class_key(one.prediction)) for one in observed]
        of_truth, misses, firsts, is_first = [], [], [], []
        for (truth, said), one in zip(pairs, observed, strict=True):
            if one.probabilities is None:
                misses.append(truth != said)
                continue
            chances = dict(_entries(one.probabilities))
            of_truth.append(chances.get(_checksum(truth), 0.0))
            # By the likeliest class, as in validation, whatever threshold the request had.
            misses.append(max(chances, key=chances.__getitem__) != _checksum(truth))
            if len(chances) == 2:
                first, chance = next(iter(chances.items()))
                firsts.append(chance)
                is_first.append(first == _checksum(truth))
        hits = np.array(is_first, float)
        ranking = RankedRows.of(np.array(firsts), hits, 1 - hits, _RANK_STEPS)
        sums = _powers(loss=log_losses(np.array(of_truth)).tolist(), miss=misses)
        return cls(len(observed), dict(Counter(pairs)), ranking, sums)

    def merge(self, other: Quality) -> Quality:
        with decimal.localcontext(_EXACT):
            sums = added(self.sums, other.sums)
        confusion, ranking = added(self.confusion, other.confusion), self.ranking.merge(other.ranking)
        return Quality(self.rows + other.rows, confusion, ranking, sums)

    def negated(self) -> Quality:
        return Quality(
            -self.rows,
            {key: -count for key, count in self.confusion.items()},
            self.ranking.negated(),
            {key: total.copy_negate() for key, total in self.sums.items()},
        )

    def mean(self, measure: str) -> Mean | None:
        """Of `loss`, `miss`, `error` or `actual`. None unless every row has it."""
        rows, total, squares = (self.sums.get((measure, power), Decimal(0)) for power in range(3))
        if self.rows <= 0 or rows != self.rows:
            return None
        with decimal.localcontext(_EXACT):
            spread = rows * squares - total * total
        return Mean(float(total / rows), max(0.0, float(spread / (rows * rows))), self.rows)

    def mistakes(self) -> Mean:
        """Of the predictions as they were given, where `miss` goes by the likeliest class."""
        share = sum(rows for (actual, said), rows in self.confusion.items() if actual != said) / self.rows
        return Mean(share, share * (1 - share), self.rows)

    def report(self, labels: Sequence[Label] | None = None) -> dict[str, Any] | None:
        """Under the names that validation gives them. With `labels`, also by class."""
        if self.rows <= 0:
            return None
        return {"rows": self.rows, **(self._of_classes(labels) if self.confusion else self._of_numbers())}

    def _of_numbers(self) -> dict[str, Any]:
        error, actual = self.mean("error"), self.mean("actual")
        assert error
        assert actual
        squared = error.value * error.value + error.variance
        return {
            "rmse": figure(math.sqrt(squared)),
            "mae": figure(error.value),
            "r2": figure(1 - squared / actual.variance) if actual.variance else None,
            "baseline": {"rmse": figure(math.sqrt(actual.variance)), "r2": 0.0 if actual.variance else None},
        }

    def _of_classes(self, labels: Sequence[Label] | None) -> dict[str, Any]:
        counts, loss = self._by_class(), self.mean("loss")
        support = np.array([actual for _, _, actual in counts.values()], float)
        figures = {
            **label_figures(counts),
            "log_loss": loss and loss.value,
            "roc_auc": self.ranking.area(self.rows),
            "baseline": {"accuracy": float(support.max()) / self.rows, "log_loss": entropy(support)},
        }
        if not labels:
            return figures
        keys = [*map(class_key, labels)]
        matrix = [[self.confusion.get((actual, said), 0) for said in keys] for actual in keys]
        return figures | {"per_class": per_class(counts, labels), "confusion_matrix": matrix}

    def _by_class(self) -> ClassCounts:
        counts: defaultdict[str, list[int]] = defaultdict(lambda: [0, 0, 0])
        for (actual, said), rows in self.confusion.items():
            counts[said][0] += rows
            counts[said][1] += rows * (actual == said)
            counts[actual][2] += rows
        return dict(counts)


def _powers(**measures: Iterable[float]) -> dict[tuple[str, int], Decimal]:
    sums: dict[tuple[str, int], Decimal] = {}
    with decimal.localcontext(_EXACT):
        for measure, values in measures.items():
            exact = list(map(Decimal, values))
            totals = Decimal(len(exact)), sum(exact, Decimal(0)), sum((v * v for v in exact), Decimal(0))
            sums |= {(measure, power): total for power, total in enumerate(totals) if total}
    return sums
