"""The threshold of least cost, and its mistakes on rows that had no part in choosing it."""

from collections.abc import Sequence
from functools import partial, reduce
from operator import add

import numpy as np
from msgspec.structs import replace

from models.arrays import Floats
from models.chunks import Chunks
from models.evaluation.classification import confusion_of, rank_classes
from models.evaluation.problem import Scored
from models.evaluation.ranking import Ranking, log_odds, probabilities_at
from models.evaluation.shuffling import scramble
from models.model import Costs, Target
from models.prediction.decisions import decide, probabilities_of

_PARTS = 5


def cheapest_threshold(ranking: Ranking, costs: Costs) -> float:
    """A round number between two scores. Of equally cheap ones, the nearest to Bayes' threshold, which
    is the cheapest if the probabilities are right."""
    bayes = costs.false_positive / (costs.false_positive + costs.false_negative)
    if not ranking.is_defined:
        return bayes
    missed = np.append(0, ranking.hits.cumsum())
    false_alarms = np.append(ranking.misses[::-1].cumsum()[::-1], 0)
    cost = costs.false_negative * missed + costs.false_positive * false_alarms
    ideal = float(log_odds(np.array(bayes)))
    edges = np.r_[min(ranking.scores[0], ideal) - 1, ranking.scores, max(ranking.scores[-1], ideal) + 1]
    cheapest = np.flatnonzero(cost <= cost.min() * (1 + 1e-12))
    at = cheapest[np.abs(np.clip(ideal, edges[cheapest], edges[cheapest + 1]) - ideal).argmin()]
    low, high = probabilities_at(edges[at : at + 2]).tolist()
    wanted = bayes if low < bayes < high else (low + high) / 2
    # Well inside the gap, so that rounding moves no row across.
    rounded = (float(f"{wanted:.{digits}g}") for digits in range(3, 18))
    return next((own for own in rounded if abs(own - wanted) < min(wanted - low, high - wanted) / 2), high)


def confusion_at(target: Target, held_out: Sequence[Chunks[Scored]]) -> Floats:
    """Under `costs`, each part of the rows is cut where the other parts cost least."""
    if target.costs is None:
        return _confusion(target, held_out)
    parts = _parts(held_out)
    rank = partial(_ranking, target)
    rankings = [
        reduce(Ranking.merge, (fold.map_reduce(rank, Ranking.merge) for fold in own)) for own in parts
    ]
    others = (reduce(Ranking.merge, rankings[:at] + rankings[at + 1 :]) for at in range(len(parts)))
    cuts = [replace(target, threshold=cheapest_threshold(ranking, target.costs)) for ranking in others]
    return np.asarray(sum(map(_confusion, cuts, parts)))


def _parts(held_out: Sequence[Chunks[Scored]]) -> list[Sequence[Chunks[Scored]]]:
    """Whole folds where there are several, since those keep a group's rows together."""
    if len(held_out) > 1:
        return [held_out[start::_PARTS] for start in range(min(_PARTS, len(held_out)))]
    return [[held_out[0].map(partial(_in_part, part))] for part in range(_PARTS)]


def _in_part(part: int, scored: Scored) -> Scored:
    return scored.take(np.flatnonzero(scramble(scored.targets.index, -4) % _PARTS == part))


def _ranking(target: Target, scored: Scored) -> Ranking:
    return rank_classes(target, scored.scores, probabilities_of(scored.scores, target), scored.targets)[0]


def _confusion(target: Target, folds: Sequence[Chunks[Scored]]) -> Floats:
    each: list[Floats] = [fold.map_reduce(partial(_chunk_confusion, target), add) for fold in folds]
    return np.asarray(sum(each))


def _chunk_confusion(target: Target, scored: Scored) -> Floats:
    chosen = decide(scored.scores, probabilities_of(scored.scores, target), target)
    return confusion_of(target, chosen, scored.targets)
