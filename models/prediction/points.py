"""A two-class score as points and, where each column has only a few values, as a card of whole numbers."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from models.arrays import Floats
from models.features.bucket_terms import BucketTerms
from models.features.category_terms import CategoryTerms
from models.features.effect_terms import EffectTerms
from models.features.encoder import Encoder
from models.features.part import Part
from models.features.rows import Rows
from models.model import Model
from models.prediction.decisions import log_odds_factor
from models.scores.linear import LinearScore
from models.scores.table import TableScore

# A score whose output is the points. So whatever can predict or export a score can add up a card.
Card = LinearScore | TableScore


def points_line(model: Model[Any]) -> tuple[float, float]:
    """The points at a score of 0, and for each unit of the score."""
    scale, factor = model.target.points, log_odds_factor(model)
    assert scale
    assert factor
    return scale.at_even_odds, scale.slope * factor


def points_of(model: Model[Any], rows: Rows, scores: Floats) -> Floats | None:
    if model.target.points is None:
        return None
    if card := card_of(model):
        return card.scores(rows)[:, 0]
    start, slope = points_line(model)
    return start + slope * scores


def card_of(model: Model[Any]) -> Card | None:
    """None unless the model has points, and each of its parts is a lookup."""
    if model.target.points is None:
        return None
    score, (start, slope) = model.fit.score, points_line(model)
    if isinstance(score, TableScore):
        return replace(
            score, table=np.rint(start + slope * score.table), unseen=np.rint(start + slope * score.unseen)
        )
    if not isinstance(score, LinearScore) or not all(map(_is_lookup, score.encoder.parts)):
        return None
    parts, weights = [], [score.weights[:0]]
    for part, span in score.encoder.spans:
        own = score.weights[span]
        if isinstance(part, CategoryTerms):
            # A term for each slot, measured from 0, so that the card's own numbers are what is added.
            own = part.slot_scores(own)[:-1]
            part = replace(part, drop_first=False, typical=np.zeros(len(own)))
        parts.append(part)
        weights.append(np.rint(slope * own))
    return LinearScore(Encoder((), tuple(parts)), np.vstack(weights), np.rint(start + slope * score.bias))


def _is_lookup(part: Part) -> bool:
    if isinstance(part, EffectTerms):
        return not any(axis.slopes for axis in part.axes)
    return isinstance(part, CategoryTerms | BucketTerms) or part.marks_gaps
