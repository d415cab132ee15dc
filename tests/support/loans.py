"""Loans and policies that do not exist."""

import numpy as np
import pandas as pd

POINTS = {"score": 600, "odds": 50, "double": 20}
COSTS = {"costs": {"false_positive": 1, "false_negative": 6}}
FEATURES = ["income", "debt", "home", "branch"]


def loans(count=1200, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "income": rng.lognormal(3.7, 0.4, count).round(1),
            "debt": rng.beta(2, 5, count).round(3),
            "home": rng.choice(["rent", "own", "=1+1"], count),
            "branch": rng.choice(["<b>east</b>", "west"], count),
        }
    )
    log_odds = 2 - 1.4 * np.log(frame.income) + 4 * frame.debt + 0.8 * (frame.home == "rent")
    frame = frame.mask(rng.random(frame.shape) < [0.05, 0, 0.05, 0])
    return frame.assign(bad=np.where(log_odds + rng.logistic(size=count) > 0, "yes", "no"))


def policies(count=2000):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 80, count),
            "power": rng.gamma(4, 20, count).round(),
            "zone": rng.choice(["city", "town", "rural"], count),
            "years": rng.uniform(0.1, 3, count).round(2),
        }
    )
    rate = np.exp(-0.8 - 0.02 * frame.age + 0.004 * frame.power + 0.5 * (frame.zone == "city"))
    return frame.assign(claims=rng.poisson(frame.years * rate))
