"""Traffic is simulated and counted in this process, so that a month takes a moment."""

from functools import cache, reduce

import numpy as np
import pandas as pd
import pytest

from models.monitoring.alerts import judge_canary, quality_alerts, traffic_alerts
from models.monitoring.profiling import profile_predictions
from models.monitoring.quality import Observed, Quality, pack_probabilities
from models.monitoring.reference import Reference
from models.monitoring.traffic import Traffic, TrafficCounter
from models.prediction.predictions import predict
from models.prediction.reading import RowReader
from models.training.plan import plan
from models.training.request import TrainingRequest
from models.training.train import train_with_evidence
from tests.models.training.tables import facts_of, frames_of

WORDS = np.array([f"w{rank}" for rank in range(1, 3001)])
ZIPF = (weights := 1 / np.arange(1, 3001) ** 1.1) / weights.sum()


def world(count, seed):
    """Thirty columns: bell-shaped, skewed, tied, gappy, with rare levels, and a text with rare words."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({f"x{at}": rng.normal(size=count) for at in range(24)})
    frame["income"] = rng.lognormal(10, 1, count)
    frame["visits"] = rng.poisson(1.5, count).astype(float)
    frame["age"] = np.where(rng.random(count) < 0.1, np.nan, rng.uniform(18, 80, count))
    frame["plan"] = rng.choice(["basic", "plus", "gold"], count, p=[0.7, 0.29, 0.01])
    frame["town"] = rng.choice(WORDS[:300], count, p=ZIPF[:300] / ZIPF[:300].sum())
    frame["note"] = [" ".join(words) for words in rng.choice(WORDS, (count, 8), p=ZIPF)]
    return frame.assign(y=np.where(2 * frame.x0 + rng.logistic(size=count) > 0, "yes", "no"))


class Deployed:
    def __init__(self, frame, algorithm="logistic_regression", params=None, **fields):
        request = TrainingRequest(target="y", algorithm=algorithm, params=params or {"l2": 20}, **fields)
        facts = facts_of(frame, ["note"] if "note" in frame else [])
        trained = train_with_evidence(plan(request, facts, 2**30), frames_of(frame), lambda *_: None)
        self.model, profile = trained.model, profile_predictions(trained)
        self.reference, self.counter = (
            Reference(self.model, profile),
            TrafficCounter(self.model, profile.cuts),
        )

    def sums(self, frame):
        cells = frame.astype(object).where(frame.notna(), None).to_dict("list")
        rows = RowReader.of(self.model).by_column(cells, len(frame)).rows
        said, labels = predict(self.model, rows), self.model.target.labels
        if labels:
            packed = pack_probabilities(self.counter.keys, said.probabilities)
            observed = map(Observed, [labels[at] for at in said.classes], frame.y, packed)
        else:
            observed = map(Observed, said.score, frame.y, [None] * len(frame))
        return self.counter.count(rows, said), Quality.of(list(observed), classes=bool(labels))

    def alerts(self, traffic, quality):
        found = [*traffic_alerts(self.reference, traffic), *quality_alerts(self.reference, quality)]
        return {(alert.code, alert.column): alert.message for alert in found}


@cache
def deployed(rows):
    return Deployed(world(rows, 0))


@pytest.mark.parametrize("training_rows", [150, 3000])
def test_a_month_of_unchanged_traffic_raises_no_alert(training_rows):
    model, days = deployed(training_rows), []
    for day, rows in enumerate([1, 3, 10, 30, 100, 1000] * 5, 1):
        days.append(model.sums(world(rows, day)))
        traffic, quality = zip(*days, strict=True)
        assert model.alerts(*days[-1]) == {}
        assert model.alerts(reduce(Traffic.merge, traffic), reduce(Quality.merge, quality)) == {}


@pytest.mark.parametrize(
    ("change", "code", "column", "says"),
    [
        (lambda f: f.assign(x5=f.x5 + 1), "drift", "x5", "or more"),
        (lambda f: f.assign(income=f.income / 100), "drift", "income", "below"),
        (lambda f: f.assign(visits=3.0), "drift", "visits", "that are 3: 100% now"),
        (lambda f: f.assign(plan="plus"), "drift", "plan", '"plus": 100% now, against 30%'),
        (lambda f: f.assign(note="w9 w9 " + f.note), "drift", "note", '"w9"'),
        (lambda f: f.assign(x7=f.x7.mask(f.index < 15)), "more_gaps", "x7", "5.0% of the rows, where 0%"),
        (lambda f: f.assign(age=np.nan), "more_gaps", "age", "100% of the rows"),
        (lambda f: f.assign(plan=f.plan.mask(f.index < 30, "trial")), "unseen_levels", "plan", "10%"),
        (lambda f: f.assign(note="ganz andere worte hier"), "unknown_words", "note", "100%"),
        (lambda f: f.assign(y=f.y.to_numpy()[::-1]), "worse_than_validated", "y", "accuracy is"),
    ],
)
def test_an_alert_names_the_column_and_what_moved(change, code, column, says):
    model = deployed(3000)
    alerts = model.alerts(*model.sums(change(world(300, 99))))
    assert list(alerts) == [(code, column)]
    assert says in alerts[code, column]


def test_predictions_drift_with_the_feature_that_decides_them():
    model, frame = deployed(3000), world(300, 99)
    traffic, _ = model.sums(frame.assign(x0=frame.x0 + 1.5))
    alerts = model.alerts(traffic, Quality())
    assert list(alerts) == [("drift", "x0"), ("prediction_drift", "y")]
    assert 'probability of "yes"' in alerts["prediction_drift", "y"]


def test_a_shift_that_is_certain_but_slight_is_no_alert():
    model, frame = deployed(3000), world(6000, 99)
    assert model.alerts(*model.sums(frame.assign(x5=frame.x5 + 0.25))) == {}


def shops(count, seed, noise=1):
    rng = np.random.default_rng(seed)
    shop = rng.integers(4, size=count)
    return pd.DataFrame({"shop": np.array([*"abcd"])[shop], "y": shop + rng.normal(0, noise, count)})


def test_a_regression_of_few_values_drifts_only_when_they_do_and_is_judged_by_its_errors():
    model = Deployed(shops(1000, 0), "linear_regression")
    traffic, quality = model.sums(shops(1000, 1))
    assert model.reference.prediction_drift(traffic) < 0.05
    assert model.alerts(traffic, quality) == {}
    assert model.reference.prediction_drift(model.sums(shops(1000, 1).assign(shop="a"))[0]) > 1
    noisier = model.sums(shops(300, 1, noise=2))
    assert "mae is" in model.alerts(*noisier)["worse_than_validated", "y"]
    others = (model.sums(shops(rows, 2))[1] for rows in (300, 10))
    assert [judge_canary(other, noisier[1]) for other in others] == [("better", "mae"), ("undecided", "mae")]
    assert judge_canary(model.sums(shops(300, 3))[1], quality) == ("undecided", "mae")


def test_an_overfitted_model_s_predictions_are_held_against_held_out_ones():
    model = Deployed(world(300, 0), params={"l2": 0.01})
    assert model.reference.prediction_drift(model.sums(world(1000, 1))[0]) < 0.15
    assert model.reference.miscalibrated.code == "not_calibrated"
    assert deployed(3000).reference.miscalibrated is None
