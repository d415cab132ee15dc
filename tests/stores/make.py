"""Writes a small store and its answers: `python -m tests.stores.make NUMBER`.

Run it for a release that changes what is stored, under the next number. A released store is never rewritten.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from tests.support.processes import plainfit
from tests.support.service import Service, body_of

ADMIN_KEY = "the-key-that-wrote-this-store"
NO_TEXT = {"exclude": ["note", "amount"]}
MODELS = {
    "rate": ("won", "rate", {"features": ["shop"]}),
    "words": ("won", "naive_bayes", {"features": ["note"], "ngrams": 2}),
    "mixed": ("kind", "naive_bayes", {}),
    "buckets": ("won", "naive_bayes", {"params": {"numbers": "buckets", "smoothing": 0}}),
    "lda": ("kind", "gda", NO_TEXT),
    "qda": ("won", "gda", NO_TEXT | {"params": {"covariance": "per_class", "shrinkage": 0.2}}),
    "line": ("amount", "linear_regression", {"features": ["price", "shop"], "polynomial": 2}),
    "median": ("amount", "linear_regression", {"features": ["price"], "params": {"loss": "absolute"}}),
    "logistic": ("kind", "logistic_regression", {}),
    "perceptron": ("won", "perceptron", {}),
    "svm": ("won", "svm", {}),
    "kernel": ("kind", "svm", {"params": {"kernel": "rbf"}}),
    "curves": ("amount", "additive", {"exclude": ["won", "kind"], "params": {"pairs": [["price", "shop"]]}}),
    "card": ("won", "additive", NO_TEXT | {"params": {"shape": "steps"}, "points": {}, "threshold": 0.3}),
    "counts": (
        "kind",
        "glm",
        {"features": ["price", "shop"], "reference": {"shop": "Süd"}, "errors": "robust"},
    ),
    "lasso": ("amount", "linear_regression", {"params": {"l1": 2}}),
    "runs": ("kind", "logistic_regression", {"characters": True}),
}
ROWS = [
    {
        "price": "3,5",
        "shop": "NORTH",
        "day": "14/02/2024",
        "note": "very good",
        "amount": 1,
        "won": "no",
        "kind": 2,
    },
    {"price": None, "shop": "new", "day": None, "note": "late café", "amount": 2, "won": "yes", "kind": 1},
]


def table():
    rng = np.random.default_rng(0)
    price = rng.normal(3, 1, 60).round(2)
    amount = (price + rng.normal(size=60)).round(2)
    columns = {
        "price": np.where(rng.random(60) < 0.1, np.nan, price),
        "shop": rng.choice(["North", "Süd"], 60),
        "day": pd.date_range("2024-01-20", periods=60).strftime("%d/%m/%Y"),
        "note": rng.choice(["very good", "not good", "late and broken"], 60),
        "amount": amount,
        "won": np.where(amount + rng.normal(size=60) > 3, "yes", "no"),
        "kind": np.digitize(amount + rng.normal(size=60), [2, 4]),
    }
    return pd.DataFrame(columns).to_csv(index=False, sep=";", decimal=",")


def answers(service):
    """What every later release must give for this store."""
    models = [model["name"] for model in service.get("/v1/models")["items"]]
    return {
        "rows": service.get("/v1/datasets/sales/rows")["items"],
        "jobs": [job["model"] for job in service.get("/v1/jobs")["items"]],
        "predictions": {
            name: [
                {field: answer[field] for field in answer.keys() - {"warnings"}}
                for answer in service.predict(f"{name}@1", ROWS, coverage=0.8, explain=True)
            ]
            for name in models
        },
        "learned": service.predict("words@staging", ROWS)[1]["probabilities"],
        "patched": [one["probabilities"] for one in service.predict("runs", ROWS)]
        if "runs" in models
        else None,
        "outcomes": service.get("/v1/models/logistic/monitor", since="2020-01-01")["metrics"],
    }


def write_store(service, folder):
    dataset = service.upload(table(), "sales.csv", types="note:text")
    for name, (target, algorithm, fields) in MODELS.items():
        service.train(dataset, target, algorithm, name=name, **fields)
    service.http.put("/v1/models/words/aliases/staging", json={"version": 1}).raise_for_status()
    service.http.post("/v1/models/words@staging/learn", json={"rows": ROWS}).raise_for_status()
    service.http.post("/v1/models/runs/learn", json={"rows": ROWS[1:]}).raise_for_status()
    service.predict("logistic", ROWS, ids=["a", "b"])
    outcomes = [{"id": id, "actual": row["kind"]} for id, row in zip("ab", ROWS, strict=True)]
    service.http.post("/v1/models/logistic/outcomes", json={"outcomes": outcomes}).raise_for_status()
    key = body_of(service.http.post("/v1/keys", json={"name": "reader", "scope": "train"}), 201)["key"]
    plainfit("backup", folder / "data", data_dir=service.data_dir).check_returncode()
    (folder / "answers.json").write_text(
        json.dumps({"key": key, "answers": answers(service)}, sort_keys=True)
    )
    (folder / "export.json").write_bytes(service.http.get("/v1/models/words/export").content)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        started = Service(Path(scratch), api_key=ADMIN_KEY).start()
        try:
            write_store(started, Path(__file__).parent / sys.argv[1])
        finally:
            started.stop()
