"""Several chunks of examples as one."""

from collections.abc import Sequence

import numpy as np

from models.arrays import Ints
from models.features.examples import Examples, Targets
from models.features.levels import Levels
from models.features.rows import Rows
from models.features.words import Words


def join_examples(parts: Sequence[Examples]) -> Examples:
    """It drops the levels and words that no row holds."""
    rows = [part.rows for part in parts]
    return Examples(
        Rows(
            np.concatenate([part.numbers for part in rows]),
            rows[0].number_names,
            {name: _joined_levels([part.levels[name] for part in rows]) for name in rows[0].levels},
            {name: _joined_words([part.words[name] for part in rows]) for name in rows[0].words},
        ),
        Targets.joined([part.targets for part in parts]),
    )


def _joined_levels(parts: Sequence[Levels]) -> Levels:
    known: dict[str, int] = {}
    return Levels(np.concatenate([_recoded(part.codes, part.names, known) for part in parts]), list(known))


def _joined_words(parts: Sequence[Words]) -> Words:
    known: dict[str, int] = {}
    return Words(
        np.concatenate([[0], *(np.diff(part.starts) for part in parts)]).cumsum(),
        np.concatenate([_recoded(part.codes, part.vocabulary, known) for part in parts]),
        np.concatenate([part.counts for part in parts]),
        list(known),
        np.concatenate([part.missing for part in parts]),
    )


def _recoded(codes: Ints, names: Sequence[str], known: dict[str, int]) -> Ints:
    """Codes into `known`, which gains the names that are in use. A gap stays -1."""
    used = np.flatnonzero(np.bincount(codes + 1)[1:])
    recode = np.full(len(names) + 1, -1, np.int32)
    recode[used] = [known.setdefault(names[code], len(known)) for code in used.tolist()]
    return recode[codes]
