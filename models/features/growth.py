"""An encoder that takes in the levels, words and gaps of new rows. What it knew is encoded as before."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from models.arrays import Ints
from models.cells.column import Column
from models.features.encoder import Encoder
from models.features.examples import Examples
from models.features.gap_terms import GapTerms
from models.features.survey import Survey


def grow_encoder(encoder: Encoder, columns: Sequence[Column], examples: Examples, weight: float) -> Encoder:
    """`weight` is that of the rows seen before, from which a new word gets its idf."""
    survey, by_name = Survey.of(columns, examples), {column.name: column for column in columns}
    place = {name: at for at, name in enumerate(by_name)}
    # In the order of `learn_encoder`. Training leaves no part for gaps where it had none.
    measured = [part for part in encoder.parts if part.measures]
    gaps = [part for part in encoder.parts if part.marks_gaps] or [GapTerms(())]
    others = [part for part in encoder.parts if not (part.measures or part.marks_gaps)]
    parts = [*measured, *gaps, *sorted(others, key=lambda part: place[part.columns[0]])]
    grown = [part.grown(by_name, survey, weight + survey.weight) for part in parts]
    return Encoder.of(grown, standardize=encoder.standardize)


def places_in(encoder: Encoder, other: Encoder) -> Ints:
    """Where each term of `encoder` stands among those of `other`, which has them all."""
    # A text's terms are found by their words alone: making a `Term` of each would be most of a `learn`.
    texts = {
        part.columns: (part.vocabulary, span) for part, span in other.spans if part.vocabulary is not None
    }
    rest = ((part.terms(), span) for part, span in other.spans if part.vocabulary is None)
    place = {term: at for terms, span in rest for at, term in enumerate(terms, span.start)}
    places: list[int] = []
    for part in encoder.parts:
        if part.vocabulary is None:
            places += map(place.__getitem__, part.terms())
        else:
            words, span = texts[part.columns]
            places += map(dict(zip(words, count(span.start))).__getitem__, part.vocabulary)
    return np.array(places, np.intp)
