"""Seeded tables, and answers read from a model, for the tests of the generative learners."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from models.cells.column import ColumnFacts
from models.features.encoder import Encoding
from models.learners.learner import Outline
from models.learners.table import LEARNERS
from tests.models.frames import columns_of, model_of, rows_of, training_of

WORDS = [f"w{number}" for number in range(60)]


def mixed_frame(rows=240, classes="abc", seed=0, gaps=0.0):
    """A column of every kind, each saying something of `y`, with rare words and a rare level."""
    rng = np.random.default_rng(seed)
    c = rng.integers(len(classes), size=rows)
    rarity = 1 / np.arange(1, len(WORDS) + 1) ** 1.5
    u = rng.normal(c, 1 + c / 2)
    frame = pd.DataFrame(
        {
            "u": u,
            "v": 1000 * (u + rng.normal(-c, 1)),
            "colour": np.where(
                rng.random(rows) < 0.02,
                "amber",
                np.array(["red", "green", "blue"])[rng.binomial(2, (c + 1) / 5)],
            ),
            "flag": rng.binomial(1, (c + 1) / 5).astype(float),
            "calls": rng.poisson(1 + c).astype(float),
            "mails": rng.poisson(2, rows).astype(float),
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(90, size=rows) + 9 * c, "D"),
            "note": [
                " ".join(rng.choice(WORDS, 1 + rng.poisson(4), p=np.roll(rarity, k) / rarity.sum()))
                for k in c
            ],
        }
    )
    return frame.mask(rng.random(frame.shape) < gaps).assign(y=np.array(list(classes))[c])


def fitted(algorithm, frame, params=None, **options):
    return model_of(LEARNERS[algorithm], training_of(frame, "y", text=["note"], **options), **(params or {}))


def rows_for(model, frame):
    return rows_of(frame, model.features, model.encoding.ngrams)


def chances(model, frame):
    scores = model.fit.score.scores(rows_for(model, frame))
    assert np.isfinite(scores).all()
    return softmax(
        scores * (np.arange(2) == model.target.positive) if scores.shape[1] == 1 else scores, axis=1
    )


def described(model):
    return LEARNERS[model.algorithm].describe(model)


def terms_of(model):
    return {each.term: each.coefficient for each in described(model)["terms"]}


def drawn(model, count, label=None, seed=0):
    return pd.DataFrame(LEARNERS[model.algorithm].sample(model, count, label, seed))


def check(algorithm, frame, params=None, memory=1 << 30, **encoding):
    def facts(column):
        cells = frame[column.name]
        extremes = {"minimum": cells.min(), "maximum": cells.max()} if column.type == "number" else {}
        return ColumnFacts(
            column=column, rows=len(cells), missing=cells.isna().sum(), distinct=cells.nunique(), **extremes
        )

    features = tuple(map(facts, columns_of(frame.drop(columns="y"), ["note"])))
    outline = Outline(features, len(frame), frame.y.nunique(), Encoding(**encoding), memory)
    LEARNERS[algorithm].check(outline, LEARNERS[algorithm].params(**(params or {})))
