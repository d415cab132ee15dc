"""Small seeded tables for the perceptron's and the SVM's tests."""

import numpy as np
import pandas as pd

from tests.models.frames import rows_of


def overlapping(rows, seed=0, classes=2, terms=3):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, terms))
    odds = 2 * x @ rng.normal(size=(terms, classes)) + rng.gumbel(size=(rows, classes)) + np.arange(classes)
    return pd.DataFrame(x).add_prefix("x").assign(y=np.array(list("abcde"))[odds.argmax(axis=1)])


def separable(rows, seed=0, gap=0.1):
    rng = np.random.default_rng(seed)
    x, direction = rng.normal(size=(rows, 3)), rng.normal(size=3)
    side = x @ direction / np.linalg.norm(direction) + rng.uniform(-0.5, 0.5)
    return pd.DataFrame(x).add_prefix("x").assign(y=np.where(side > 0, "b", "a"))[abs(side) > gap]


def rings(rows, seed=0):
    x = np.random.default_rng(seed).uniform(-2, 2, (rows, 2))
    radius = np.hypot(*x.T)
    return pd.DataFrame(x).add_prefix("x").assign(y=np.where(radius < 1.4, "a", "b"))[abs(radius - 1.4) > 0.1]


def messages(rows, seed=0, classes=2):
    """Text beside a number with gaps and a category; the last class is rare."""
    rng = np.random.default_rng(seed)
    y = rng.choice(classes, rows, p=np.arange(classes, 0, -1) ** 2 / (np.arange(classes + 1) ** 2).sum())
    words = (rng.zipf(1.3, (rows, 8)) + 7 * y[:, None] * (rng.random((rows, 8)) < 0.3)) % 900
    return pd.DataFrame(
        {
            "note": [" ".join(f"w{word}" for word in row) for row in words],
            "size": np.where(rng.random(rows) < 0.1, np.nan, 100 + 10 * y + 20 * rng.normal(size=rows)),
            "town": rng.choice(["p", "q", "r"], rows),
            "y": np.array(list("abcde"))[y],
        }
    )


def rows_for(model, frame):
    return rows_of(frame, model.features)


def scores_of(model, frame):
    return model.fit.score.scores(rows_for(model, frame))


def design_of(model, frame):
    return model.fit.score.encoder.standardized(rows_for(model, frame)).to_dense()


def signs_of(frame, label="b"):
    return np.where(frame.y == label, 1.0, -1.0)
