"""Any sequence of learn and forget gives the model that training on the remaining rows gives."""

import numpy as np
import pandas as pd
import pytest

from tests.support.lines import post, records
from tests.support.service import body_of, unique_name

FIRST_ROWS, ALL_ROWS, STEPS = 60, 180, 8
MIXED = ["u", "v", "shop", "day"]
CASES = {
    "rate": ("rate", "label", {"features": ["shop", "day"]}),
    "weighted rate": ("rate", "label", {"features": ["shop"], "weight": "w", "params": {"prior": 1.5}}),
    "naive_bayes": ("naive_bayes", "label", {"features": [*MIXED, "gappy", "note"], "ngrams": 2}),
    "bernoulli naive_bayes": (
        "naive_bayes",
        "label",
        {"features": ["note", "u"], "params": {"text": "bernoulli"}, "weight": "w", "class_weight": {"b": 3}},
    ),
    "gda": ("gda", "label", {"features": MIXED}),
    "quadratic gda": (
        "gda",
        "label",
        {"features": ["u", "gappy"], "params": {"covariance": "per_class"}, "missing": "drop", "weight": "w"},
    ),
    "least squares": ("linear_regression", "amount", {"features": MIXED, "polynomial": 2}),
    "ridge": (
        "linear_regression",
        "amount",
        {"features": [*MIXED, "gappy"], "params": {"l2": 3}, "missing": "drop", "weight": "w"},
    ),
}


def world(rng):
    """Later rows bring a class, levels and words that the first ones lack."""
    late = np.arange(ALL_ROWS) >= FIRST_ROWS
    label = np.where(late & (rng.random(ALL_ROWS) < 0.35), "a", rng.choice(["b", "c"], ALL_ROWS))
    lift = (label == "b") * 1.0 - (label == "a")
    frame = pd.DataFrame(
        {
            "u": rng.normal(lift).round(3),
            "v": rng.normal(1000 + 40 * lift, 50).round(1),
            "gappy": np.where(rng.random(ALL_ROWS) < 0.15, np.nan, rng.normal(lift).round(2)),
            "shop": [rng.choice(["north", "south", "east", "west"][: 2 + 2 * new]) for new in late],
            "day": rng.choice(["mon", "tue", "wed"], ALL_ROWS),
            "note": [" ".join(f"w{n}" for n in rng.integers(0, 10 + 30 * new, 5)) for new in late],
            "w": rng.choice([0, 0.5, 1, 2, 3], ALL_ROWS),
            "label": label,
        }
    )
    return frame.assign(amount=(frame.u + frame.v / 50 + (frame.shop == "east") + rng.normal(size=ALL_ROWS)))


def answers(api, ref, rows):
    found = api.predict(ref, records(rows))
    return pd.DataFrame([one.get("probabilities") or {"amount": one["prediction"]} for one in found])


@pytest.mark.parametrize("case", CASES)
def test_any_sequence_equals_a_refit(api, case, request):
    algorithm, target, fields = CASES[case]
    rng = np.random.default_rng([list(CASES).index(case), "postgres" in request.node.name])
    frame, name, held = world(rng), unique_name(), set(range(FIRST_ROWS))
    # A gap is filled with the mean of the first training, which a refit does not know.
    probe = frame.dropna() if fields.get("missing") == "drop" else frame

    def fit(rows, name=None):
        options = {"types": {"note": "text"}} if "note" in fields["features"] else {}
        return api.train(
            frame.loc[sorted(rows)], target, algorithm, name, validation="none", **fields, **options
        )

    def send(verb, rows):
        assert body_of(post(api, name, verb, rows=records(frame.loc[list(rows)])))["exact"] is True
        held.symmetric_difference_update(rows)

    def check():
        refit = fit(held)
        pd.testing.assert_frame_equal(
            answers(api, name, probe), answers(api, refit, probe), rtol=1e-9, atol=1e-9
        )
        ours, theirs = api.get(f"/v1/models/{name}"), api.get(f"/v1/models/{refit}")
        assert (ours["rows"], ours["classes"]) == (theirs["rows"], theirs["classes"])

    fit(held, name)
    for step in range(STEPS):
        if step and rng.random() < 0.45:
            send("forget", rng.choice(sorted(held), rng.integers(6, 12), replace=False).tolist())
        else:
            send(
                "learn",
                rng.choice(sorted(set(frame.index) - held), 15 if step else 45, replace=False).tolist(),
            )
        if step % 4 == 3:
            check()
    send("forget", [row for row in held if row >= FIRST_ROWS])
    check()
