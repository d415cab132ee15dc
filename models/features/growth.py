"""An encoder that takes in the levels, words and gaps of new rows. What it knew is encoded as before."""

from collections.abc import Sequence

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
    place = {term: position for position, term in enumerate(other.terms())}
    return np.array([place[term] for term in encoder.terms()], np.intp)
