"""What a model was asked and what it answered, as counts that add up. No row can be read back from them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from models.arrays import Floats
from models.cells.column import Label
from models.evaluation.drift import Binner
from models.evaluation.metrics import log_losses, ratio
from models.features.levels import Levels
from models.features.rows import Rows
from models.features.words import Words
from models.model import Model
from models.monitoring.figures import RankedRows, added, label_figures, per_class
from models.prediction.answers import class_key
from models.prediction.decisions import positive_of
from models.prediction.predictions import Predictions

_RANK_STEPS = 16
_STORED = np.dtype("<f8")


class Traffic(Struct, frozen=True, omit_defaults=True):
    """`rows` is exact. Where only a sample of them was binned, each of its rows stands for several."""

    rows: int = 0
    # The sum of the squares of those weights.
    squares: float = 0
    abstained: float = 0
    # As doubles: the rows in each bin of the features' profiles, and of the predictions' profile.
    features: bytes = b""
    predictions: bytes = b""
    # By class: the rows that were given it. By the model's own probabilities, how many of those are
    # right, and how many of all rows are of it.
    predicted: dict[str, float] = {}
    hits: dict[str, float] = {}
    support: dict[str, float] = {}
    # The rows that had probabilities, and the log loss to be expected of them.
    rated: float = 0
    entropy: float = 0
    # Each row is shared between the classes as its probabilities say.
    ranking: RankedRows = RankedRows()

    def merge(self, other: Traffic) -> Traffic:
        """The bins must be those of one training."""
        return Traffic(
            self.rows + other.rows,
            self.squares + other.squares,
            self.abstained + other.abstained,
            _summed(self.features, other.features),
            _summed(self.predictions, other.predictions),
            added(self.predicted, other.predicted),
            added(self.hits, other.hits),
            added(self.support, other.support),
            self.rated + other.rated,
            self.entropy + other.entropy,
            self.ranking.merge(other.ranking),
        )

    def without_bins(self) -> Traffic:
        return replace(self, features=b"", predictions=b"")

    def effective(self, counts: bytes | Floats) -> Floats:
        """Scaled to Kish's effective sample size, by which chance must be judged."""
        values = np.frombuffer(counts, _STORED) if isinstance(counts, bytes) else counts
        return values * (self.rows / self.squares if self.squares else 0.0)

    def estimate(self, labels: Sequence[Label] | None = None) -> dict[str, Any] | None:
        """The metrics to be expected if the probabilities are right. With `labels`, also by class."""
        if not self.rows or self.rated < self.rows * (1 - 1e-9):
            return None
        counts = {
            key: (self.predicted.get(key, 0), self.hits.get(key, 0), self.support.get(key, 0))
            for key in self.predicted.keys() | self.support.keys()
        }
        return {
            "rows": self.rows,
            **label_figures(counts),
            "log_loss": ratio(self.entropy, self.rated),
            "roc_auc": self.ranking.area(self.rows),
            **({"per_class": per_class(counts, labels)} if labels else {}),
        }


def _summed(left: bytes, right: bytes) -> bytes:
    if not left or not right:
        return left or right
    return _stored(np.frombuffer(left, _STORED) + np.frombuffer(right, _STORED))


def _stored(counts: np.ndarray[Any, Any]) -> bytes:
    return counts.astype(_STORED, copy=False).tobytes()


class TrafficCounter:
    """For one version. `cuts` are those of its predictions' profile."""

    def __init__(self, model: Model[Any], cuts: Sequence[float] | None) -> None:
        self._binner, self._target = Binner(model.features, model.profiles), model.target
        self._cuts = None if cuts is None else np.array(cuts, float)
        self.keys = [class_key(label) for label in model.target.labels]

    def count(self, rows: Rows, said: Predictions, stand_for: int | None = None) -> Traffic:
        """`stand_for` is the number of rows that these are a sample of."""
        total = len(rows) if stand_for is None else stand_for
        if not len(rows):
            return Traffic()
        weight, binned, classes = total / len(rows), b"", {}
        values = profiled_values(self._target.outputs, positive_of(self._target), said)
        if self._cuts is not None and values is not None:
            places = self._cuts.searchsorted(values, "right")
            binned = _stored(weight * np.bincount(places, minlength=len(self._cuts) + 1))
        if said.classes is not None:
            classes = self._classes(said.classes, said.probabilities, weight)
        abstained = 0 if said.unsure is None else weight * int(said.unsure.sum())
        features = _stored(weight * self._binner.count(rows))
        return Traffic(total, weight * total, abstained, features, binned, **classes)

    def _classes(self, chosen: Any, probabilities: Floats | None, weight: float) -> dict[str, Any]:
        def by_class(sums: Any) -> dict[str, float]:
            return {key: weight * own for key, own in zip(self.keys, sums.tolist(), strict=False) if own}

        sums: dict[str, Any] = {"predicted": by_class(np.bincount(chosen))}
        if probabilities is None:
            return sums
        sums["hits"] = by_class(np.bincount(chosen, probabilities[np.arange(len(chosen)), chosen]))
        sums["support"], sums["rated"] = by_class(probabilities.sum(axis=0)), weight * len(chosen)
        sums["entropy"] = weight * float((probabilities * log_losses(probabilities)).sum())
        if len(self.keys) == 2:
            first = probabilities[:, int(self.keys[1] < self.keys[0])]
            sums["ranking"] = RankedRows.of(first, weight * first, weight * (1 - first), _RANK_STEPS)
        return sums


def profiled_values(outputs: int, positive: int, said: Predictions) -> Floats | None:
    """A regression's predictions, or the probability of `positive`. None past two classes."""
    if said.classes is None:
        return said.score
    return None if outputs > 1 or said.probabilities is None else said.probabilities[:, positive]


def join_rows(parts: Sequence[Rows]) -> Rows:
    """For counting alone: to be quick on many small parts, it lists a level or a word once for each."""
    first = parts[0]
    if len(parts) == 1:
        return first
    return Rows(
        np.concatenate([part.numbers for part in parts]),
        first.number_names,
        {name: _join_levels([part.levels[name] for part in parts]) for name in first.levels},
        {name: _join_words([part.words[name] for part in parts]) for name in first.words},
    )


def _join_levels(parts: Sequence[Levels]) -> Levels:
    codes, names = _renumbered([part.codes for part in parts], [part.names for part in parts])
    return Levels(codes, names)


def _join_words(parts: Sequence[Words]) -> Words:
    codes, vocabulary = _renumbered([part.codes for part in parts], [part.vocabulary for part in parts])
    starts = np.concatenate([[0], *(part.starts[1:] - part.starts[:-1] for part in parts)]).cumsum()
    counts = np.concatenate([part.counts for part in parts])
    return Words(starts, codes, counts, vocabulary, np.concatenate([part.missing for part in parts]))


def _renumbered(codes: Sequence[Any], names: Sequence[Sequence[str]]) -> tuple[Any, list[str]]:
    firsts = np.cumsum([0, *map(len, names[:-1])]).repeat([*map(len, codes)])
    joined = np.concatenate(codes)
    return np.where(joined < 0, -1, joined + firsts), [name for own in names for name in own]
