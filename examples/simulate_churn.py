"""Prints churn.csv: customers who do not exist, drawn from a logistic model whose truth is known."""

import csv
import sys

import numpy as np

COUNT = 2000
rng = np.random.default_rng(0)
plan = rng.choice(["monthly", "one year", "two years"], COUNT, p=[0.55, 0.25, 0.2])
months = rng.integers(1, 73, COUNT)
fee = rng.uniform(20, 110, COUNT).round(2)
tickets = rng.poisson(1.2, COUNT)
region = rng.choice(["north", "south", "east", "west"], COUNT)
log_odds = (
    -1
    - 0.04 * months
    + 0.015 * fee
    + 0.5 * tickets
    - 1.2 * (plan == "one year")
    - 2.2 * (plan == "two years")
)
churned = np.where(log_odds + rng.logistic(size=COUNT) > 0, "yes", "no")

writer = csv.writer(sys.stdout, lineterminator="\n")
writer.writerow(["customer_id", "plan", "months", "monthly_fee", "support_tickets", "region", "churned"])
ids = (f"C{number:04}" for number in range(1, COUNT + 1))
writer.writerows(zip(ids, plan, months, fee, tickets, region, churned, strict=True))
