"""Simulated customers whose true model is known, and short ways to predict them and report their outcomes."""

import numpy as np
import pandas as pd

from tests.support.lines import post, records
from tests.support.service import body_of, unique_name


def customers(count, seed, shift=0.0, slope=2.0):
    """Those who call more leave more, unless `slope` is negative. `plan` says nothing."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"calls": rng.normal(shift, 1, count), "plan": rng.choice(["basic", "plus"], count)})
    return frame.assign(left=np.where(slope * frame.calls + rng.logistic(size=count) > 0, "yes", "no"))


def churn_model(api, data=None, name=None, **fields):
    """The model's name."""
    name, fields = name or unique_name(), {"params": {"l2": 1}} | fields
    api.train(customers(600, 0) if data is None else data, "left", "logistic_regression", name, **fields)
    return name


def ids_of(frame, stem="c"):
    return [f"{stem}-{row}" for row in frame.index]


def predict_kept(api, ref, frame, stem="c", **options):
    return api.predict(ref, records(frame.drop(columns="left")), ids=ids_of(frame, stem), **options)


def report(api, name, actuals, **fields):
    """`actuals` is a dict by id, or pairs."""
    pairs = actuals.items() if isinstance(actuals, dict) else actuals
    return post(api, name, "outcomes", outcomes=[{"id": id, "actual": a} for id, a in pairs], **fields)


def settle(api, name, frame, stem="c", **fields):
    """Predicts the rows with ids, and reports their outcomes."""
    predict_kept(api, name, frame, stem)
    return body_of(report(api, name, zip(ids_of(frame, stem), frame.left, strict=True), **fields))


def monitor(api, name, **params):
    return api.get(f"/v1/models/{name}/monitor", **params)


def record(api, name, id):
    return api.get(f"/v1/models/{name}/records/{id}")
