"""A chain of patches gives back the learned model bit for bit, in bytes that follow the rows."""

import numpy as np
import pandas as pd
import pytest

from models.export.document import export_json
from models.feedback import revise
from models.packing import pack, unpack
from models.patches import apply_patches, make_patch
from tests.models.test_contract import fit, table
from tests.models.training.tables import trained
from tests.support.lines import records

CASES = [
    *(("rate", 2), ("naive Bayes", 3), ("naive Bayes, buckets", 2), ("gda, per class", 2), ("logistic", 3)),
    *(("logistic, MLE", 2), ("least squares", 0), ("ridge", 0), ("additive", 0), ("additive", 2)),
    *(("perceptron", 2), ("svm, words", 3)),
]


@pytest.mark.parametrize(("name", "classes"), CASES)
def test_a_chain_of_patches_gives_each_learned_model(name, classes):
    model = base = unpack(pack(fit(name, table(classes), validation="none")))
    later = table(classes, 12, seed=5).sample(frac=1, random_state=0, ignore_index=True)
    later["day"] = later.day.dt.strftime("%Y-%m-%d")
    # New words and levels, a first gap, a new spelling and a new class.
    later.loc[1, ["note", "shade"]], later.loc[4, "a"], later.loc[6, "shade"] = (
        ["aa w1 zz", "pink"],
        None,
        "RED",
    )
    if classes:
        later.loc[9, "y"] = "another"
    patches, stored = [], export_json(base)
    for rows in np.split(np.arange(12), [1, 2, 4, 5, 8, 10]):
        learned = revise(model, records(later.iloc[rows]), forget=False).model
        patches.append(make_patch(model, learned))
        assert export_json(apply_patches(model, patches[-1:])) == export_json(learned)
        model = learned
    assert export_json(apply_patches(base, patches)) == export_json(model)
    assert export_json(base) == stored


def tickets():
    rng = np.random.default_rng(0)
    notes = [" ".join(f"w{word}" for word in rng.integers(3000, size=8)) for _ in range(1000)]
    return pd.DataFrame({"note": notes, "y": rng.choice(list("abcdefgh"), 1000)})


def accounts():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {"user": [f"u{n % 5000}" for n in range(10_000)], "y": rng.choice(["a", "b"], 10_000)}
    )


def shops():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1500, 4))).add_prefix("x")
    return frame.assign(shop=rng.integers(200, size=1500).astype(str), y=rng.normal(size=1500))


@pytest.mark.parametrize(
    ("make", "algorithm", "params", "row"),
    [
        (tickets, "logistic_regression", {"l2": 1}, {"note": "w1 w2 new words w2999"}),
        (tickets, "naive_bayes", {}, {"note": "w1 w2 new words w2999"}),
        (tickets, "svm", {}, {"note": "w1 w2 new words w2999"}),
        (accounts, "rate", {}, {"user": "u25a"}),
        (accounts, "naive_bayes", {}, {"user": "u25a"}),
        (accounts, "logistic_regression", {"l2": 1}, {"user": "u25a"}),
        (shops, "linear_regression", {}, {"x0": 0.5, "shop": "7"}),
        (shops, "additive", {"pairs": 0}, {"x0": 0.5, "x1": -1, "x2": 2, "x3": 0, "shop": "7"}),
    ],
)
def test_one_row_takes_a_small_part_of_the_models_bytes(make, algorithm, params, row):
    frame = make()
    model = trained(frame, "y", algorithm, params=params, text=["note"], validation="none")
    packed, rows = pack(model), records(frame[:1].assign(**row))
    patch = make_patch(model, revise(model, rows, forget=False).model)
    assert len(patch) < (len(packed.document) + len(packed.arrays)) / (10 if make is shops else 50)
