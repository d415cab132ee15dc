"""Prints loans that do not exist, drawn from a logistic model whose truth is known."""

import csv
import sys

import numpy as np

COUNT = 5000
rng = np.random.default_rng(0)
income = (rng.lognormal(10.7, 0.45, COUNT) / 100).round().astype(int) * 100
debt_ratio = rng.beta(2, 5, COUNT).round(2)
late_payments = rng.poisson(0.5, COUNT)
years = rng.gamma(2, 3, COUNT).round().astype(int)
unknown = rng.random(COUNT) < 0.06
home = rng.choice(["rent", "mortgage", "own"], COUNT, p=[0.45, 0.4, 0.15])
age_band = rng.choice(["18-29", "30-49", "50+"], COUNT, p=[0.3, 0.45, 0.25])
log_odds = (
    -3.6
    - 1.1 * np.log(income / 45_000)
    + 3.5 * debt_ratio
    + 0.65 * late_payments
    + np.where(unknown, 0.3, -0.12 * years.clip(max=8))
    + 0.5 * (home == "rent")
)
defaulted = np.where(log_odds + rng.logistic(size=COUNT) > 0, "yes", "no")

columns = {
    "loan_id": [f"L{number:04}" for number in range(1, COUNT + 1)],
    "income": income,
    "debt_ratio": debt_ratio,
    "late_payments": late_payments,
    "years_employed": np.where(unknown, "", years.astype(str)),
    "home": home,
    "age_band": age_band,
    "defaulted": defaulted,
}
writer = csv.writer(sys.stdout, lineterminator="\n")
writer.writerow(columns)
writer.writerows(zip(*columns.values(), strict=True))
