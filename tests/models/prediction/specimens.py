"""Small fitted models of every kind that prediction treats differently."""

from functools import cache

import numpy as np
import pandas as pd
from msgspec.structs import replace

from models.learners.table import LEARNERS
from models.model import Assessment
from tests.models.frames import model_of, training_of

WORDS = ["free", "prize", "lunch", "see", "you", "now", "größe", "很喜欢"]
LEVELS = ["red", "Green", "blue", "01"]


def table(count=150, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=count),
            "far": 1e9 + rng.normal(size=count).round(3),
            "gappy": np.where(rng.random(count) < 0.1, np.nan, rng.normal(size=count) * 1000),
            "colour": rng.choice(LEVELS, count),
            "code": [f"c{code}" for code in rng.permutation(count) % 120],
            "note": [" ".join(rng.choice(WORDS, rng.integers(1, 7))) for _ in range(count)],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, count), unit="D"),
        }
    )
    signal = frame.x + (frame.colour == "red") + frame.note.str.count("free") + rng.normal(size=count)
    return frame.assign(
        amount=signal,
        price=np.exp(signal / 2),
        verdict=np.where(signal > 0.7, "yes", "no"),
        grade=np.array(["a", 'b"', "c"])[np.digitize(signal, [0, 1.2])],
    )


def fitted(algorithm, target, features, params=None, **encoding):
    training = training_of(table()[[*features, target]], target, text=["note"], **encoding)
    return model_of(LEARNERS[algorithm], training, **(params or {}))


def positive_first(model):
    return replace(model, target=replace(model.target, positive=0))


def calibrated(model, factor):
    return replace(model, assessment=Assessment(calibration=factor))


NUMBERS, MIXED = ["x", "far", "gappy"], ["colour", "x", "note", "gappy", "code"]
RIDGE = {"l2": 1}
PAIRS = [["x", "gappy"], ["colour", "x"], ["colour", "code"]]
# Those that a RowScorer takes.
LINEAR = {
    "numbers": lambda: fitted("logistic_regression", "verdict", NUMBERS, RIDGE),
    "positive first": lambda: positive_first(specimen("numbers")),
    "regression": lambda: fitted("linear_regression", "amount", NUMBERS),
    "first level dropped": lambda: fitted("linear_regression", "amount", ["colour", "x"]),
    "mixed, three classes": lambda: fitted("logistic_regression", "grade", MIXED, RIDGE),
    "word pairs": lambda: fitted("logistic_regression", "verdict", ["note"], RIDGE, ngrams=2),
    "word counts": lambda: fitted("naive_bayes", "verdict", ["note", "colour"]),
    "word presence": lambda: fitted("naive_bayes", "grade", ["note"], {"text": "bernoulli"}),
    "word presence, two classes": lambda: fitted("naive_bayes", "verdict", ["note"], {"text": "bernoulli"}),
    "characters": lambda: fitted("logistic_regression", "grade", ["note"], RIDGE, ngrams=2, characters=True),
    "character counts": lambda: fitted("naive_bayes", "verdict", ["note"], characters=True),
    "additive": lambda: fitted("additive", "verdict", MIXED, {"pairs": PAIRS}),
    "additive steps": lambda: fitted("additive", "grade", MIXED, {"pairs": PAIRS, "shape": "steps"}),
    "additive, log link": lambda: fitted("additive", "price", NUMBERS, {"family": "gamma"}),
    "gaussian": lambda: fitted("naive_bayes", "grade", ["x", "colour", "gappy"]),
    "gaussian, two classes": lambda: fitted("naive_bayes", "verdict", ["colour", *NUMBERS]),
    "gaussian and words": lambda: fitted("naive_bayes", "verdict", ["x", "note"]),
    "not centred": lambda: replace(specimen("gaussian"), answer_rules=1),
    "shared covariance": lambda: fitted("gda", "grade", ["x", "gappy"], {"covariance": "shared"}),
    "words, log link": lambda: fitted("glm", "price", ["x", "note", "colour"], {"family": "gamma", "l2": 1}),
    "margin": lambda: fitted("svm", "verdict", NUMBERS),
    "calibrated margin": lambda: calibrated(specimen("margin"), 1.7),
    "calibrated margins": lambda: calibrated(fitted("svm", "grade", ["x", "colour"]), 0.6),
}
OTHERS = {
    "polynomial": lambda: fitted("linear_regression", "amount", ["x", "gappy"], polynomial=2),
    "dates": lambda: fitted("linear_regression", "amount", ["day", "x"], RIDGE),
    "full Gaussians": lambda: fitted("gda", "grade", ["x", "gappy"], {"covariance": "per_class"}),
    "table": lambda: fitted("rate", "verdict", ["colour"]),
    "kernel": lambda: fitted("svm", "verdict", ["x", "gappy"], {"kernel": "rbf"}),
}
SPECIMENS = LINEAR | OTHERS


@cache
def specimen(name):
    return SPECIMENS[name]()


def complete_records(model, count, seed=1):
    """Rows that get no warning."""
    frame = table(150, seed)[[column.name for column in model.features]].dropna()[:count]
    if "day" in frame:
        frame["day"] = frame.day.dt.strftime("%Y-%m-%d")
    return frame.to_dict("records")
