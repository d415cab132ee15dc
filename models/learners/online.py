"""A linear score made ready for rows that hold levels, words and gaps it has not seen."""

import numpy as np

from models.arrays import Ints
from models.features.growth import grow_encoder, places_in
from models.learners.learner import Feedback, require_memory
from models.model import Model, State
from models.scores.linear import LinearScore

# The weights are held as they were, in other units, and with any new classes.
_BYTES_A_WEIGHT = 5 * 8


def grown_score(model: Model[State], feedback: Feedback, weight_seen: float) -> LinearScore:
    return grown_terms(model, feedback, weight_seen)[0]


def grown_terms(model: Model[State], feedback: Feedback, weight_seen: float) -> tuple[LinearScore, Ints]:
    """A copy that gives the same scores, as a new term starts as no evidence; and the old terms' places."""
    score = model.fit.score
    assert isinstance(score, LinearScore)
    encoder = grow_encoder(score.encoder, model.features, feedback.examples, weight_seen)
    what = f"Weights for {encoder.width:,} terms and {len(feedback.target.classes):,} classes"
    way_out = "Send rows with fewer new words, levels or classes."
    require_memory(_BYTES_A_WEIGHT * encoder.width * feedback.target.outputs, feedback.memory, what, way_out)
    if encoder.width == score.encoder.width:
        return LinearScore(encoder, score.weights.copy(), score.bias, score.link), np.arange(encoder.width)
    places = places_in(score.encoder, encoder)
    weights, new = np.zeros((encoder.width, score.outputs)), np.ones(encoder.width, bool)
    weights[places], new[places] = score.weights, False
    for part, span in encoder.spans:
        if part.typical.any():
            weights[span][new[span]] = part.typical @ weights[span]
    return LinearScore(encoder, weights, score.bias, score.link), places
