"""A model's parameters cut down to its weightiest terms: those that move the training rows' scores most."""

from __future__ import annotations

from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from models.arrays import Bools, Floats
from models.features.category_terms import CategoryTerms
from models.features.encoder import Encoder
from models.features.part import Part
from models.features.word_terms import WordTerms
from models.features.words import is_run
from models.learners.table import LEARNERS
from models.model import Model
from models.scores.gaussian import GaussianScore
from models.scores.linear import LinearScore
from models.solvers.descent import MOST_UNKNOWNS

# A row's runs of characters outnumber its words, so each has a smaller value.
_RUN_SIZE = 0.3


def describe_weightiest(model: Model[Any], top: int) -> dict[str, Any]:
    """Intercepts stay. Past two classes a term also has `centred`: its coefficient less the classes' mean."""
    learner, whole = LEARNERS[model.algorithm], model.fit.score
    score = whole.linear if isinstance(whole, GaussianScore) else whole
    if not isinstance(score, LinearScore):
        return learner.describe(model)
    is_whole, score = score is whole, score.fitted
    centred = score.weights - score.weights.mean(axis=1, keepdims=True) * (score.outputs > 1)
    sizes = np.concatenate([np.empty(0), *(_sizes(model, part) for part in score.encoder.parts)])
    ranked = np.argsort(-np.abs(centred.T) * sizes, axis=1, kind="stable")[:, :top]
    kept, terms = np.isin(np.arange(len(sizes)), ranked), score.encoder.terms()
    # No fit this wide has standard errors, which go by a term's place.
    if is_whole and len(sizes) > MOST_UNKNOWNS:
        model = replace(model, fit=replace(model.fit, score=_with_words(score, kept)))
    described = learner.describe(model)
    labels = model.target.labels if model.target.outputs > 1 else [None] * score.outputs
    places = {
        (label, terms[at].name, terms[at].columns): (output, rank, at)
        for output, label in enumerate(labels)
        for rank, at in enumerate(ranked[output].tolist())
    }
    for field in described.keys() & {"terms", "contrasts"}:
        found = ((places.get((it.label, it.term, it.columns)), it) for it in described[field])
        listed = [
            (place or (labels.index(it.label), -1, 0), it) for place, it in found if place or not it.columns
        ]
        described[field] = [
            msgspec.to_builtins(it)
            | ({"centred": centred[at, output]} if it.label is not None and rank >= 0 else {})
            for (output, rank, at), it in sorted(listed, key=lambda pair: pair[0])
        ]
    if "likelihoods" in described:
        texts = {column.name for column in model.features if column.type == "text"}
        names = {name for _, name, _ in places}
        described["likelihoods"] = [
            row for row in described["likelihoods"] if row["term"] in names or row["columns"][0] not in texts
        ]
    return described


def _sizes(model: Model[Any], part: Part) -> Floats:
    """About each term's standard deviation over the training rows."""
    if (shares := LEARNERS[model.algorithm].term_shares(model, part)) is not None:
        return np.sqrt(np.abs(shares))
    if isinstance(part, CategoryTerms) and part.typical.any():
        return np.sqrt(np.abs(part.typical * (1 - part.typical)))
    if isinstance(part, WordTerms) and part.idf is not None:
        return np.where(list(map(is_run, part.words)), _RUN_SIZE, 1) * np.exp((1 - part.idf) / 2)
    return part.spread


def _with_words(score: LinearScore, kept: Bools) -> LinearScore:
    kept, parts = kept.copy(), []
    for part, span in score.encoder.spans:
        kept[span] |= part.vocabulary is None
        parts.append(part if part.vocabulary is None else part.subset(kept[span]))
    count = len(score.encoder.dense)
    encoder = Encoder(tuple(parts[:count]), tuple(parts[count:]), score.encoder.standardize)
    return LinearScore(encoder, score.weights[kept], score.bias, score.link)
