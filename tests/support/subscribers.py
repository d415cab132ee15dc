"""Subscribers whose columns overlap as a phone company's do, and messages with a rare word."""

import numpy as np
import pandas as pd


def subscribers(count=800):
    """A higher bill keeps a customer on the same line, but fibre, which costs more, loses many."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"line": random.choice(["fibre", "dsl", "none"], count, p=[0.45, 0.35, 0.2])})
    for extra in ("backup", "films"):
        frame[extra] = np.where(frame.line == "none", "no line", random.choice(["no", "yes"], count))
    frame["bill"] = (frame.line.map({"fibre": 90, "dsl": 55, "none": 20}) + random.normal(0, 8, count)).round(
        2
    )
    frame["contract"] = random.choice(["month", "year"], count, p=[0.6, 0.4])
    frame["shoe"] = random.integers(36, 47, count)
    score = frame.line.map({"fibre": 6, "dsl": 2.5, "none": -1}) - 0.06 * frame.bill
    score -= 2 * (frame.contract == "year")
    return frame.assign(left=np.where(score + random.logistic(size=count) > 0, "yes", "no"))


def messages():
    """ "free" is in both classes, so the number that one spam repeats has the larger weight."""
    spam = [f"free {word}" for word in ("entry", "tones", "cash", "gift")] * 10 + ["0871 0871"]
    ham = [f"see you at {hour}" for hour in range(60)] + [f"free at {hour}" for hour in range(12)]
    return pd.DataFrame({"text": spam + ham, "kind": ["spam"] * len(spam) + ["ham"] * len(ham)})
