import numpy as np
import pandas as pd
import pytest

from tests.support.service import Service

AWKWARD = 'say "x"; -- ?'
PAIRS = [["size", AWKWARD], ["place", "size"], ["tier", "member"]]
MODELS = {
    "least squares": ("amount", "linear_regression", {"polynomial": 2}),
    "logistic": ("kind", "logistic_regression", {"params": {"l2": 1}}),
    "logistic, first class positive": ("won", "logistic_regression", {"params": {"l2": 0}, "positive": "no"}),
    "number labels": ("grade", "logistic_regression", {"params": {"l2": 1}}),
    "naive Bayes": ("kind", "naive_bayes", {"polynomial": 2}),
    "buckets": ("won", "naive_bayes", {"params": {"numbers": "buckets"}}),
    "no smoothing": (
        "kind",
        "naive_bayes",
        {"params": {"numbers": "buckets", "buckets": 40, "smoothing": 0}},
    ),
    "shared variance": ("won", "naive_bayes", {"params": {"shared_variance": True}}),
    "gda": ("kind", "gda", {}),
    "quadratic gda": ("won", "gda", {"params": {"covariance": "per_class", "shrinkage": 0.1}}),
    "perceptron": ("won", "perceptron", {}),
    "calibrated svm": ("kind", "svm", {"validation": {"folds": 2}}),
    "additive": ("won", "additive", {"params": {"pairs": PAIRS}}),
    "additive steps": ("kind", "additive", {"params": {"pairs": PAIRS, "shape": "steps"}}),
    "additive, log link": ("cost", "additive", {"params": {"pairs": PAIRS[:1], "family": "gamma"}}),
    "rate": ("kind", "rate", {"features": ["place", "tier", "member"]}),
}


def table(seed, count):
    rng = np.random.default_rng(seed)
    features = pd.DataFrame(
        {
            "size": rng.normal(50, 10, count).round(2),
            AWKWARD: rng.normal(0, 0.01, count),
            "prediction": rng.integers(1990, 2020, count).astype(float),
            "place": rng.choice(["O'Hare", "Île du Rêve", "a\\b %s", "North"], count),
            "tier": rng.choice([1.0, 2.0, 3.5], count),
            "member": pd.Series(rng.random(count) < 0.5, dtype=object),
        }
    )
    signal = (features["size"] - 50) / 10 + (features.place == "North") + rng.normal(size=count)
    return features.mask(rng.random(features.shape) < 0.08), signal


@pytest.fixture(scope="session")
def probe():
    """Rows with gaps, unseen levels, other cases and outer spaces."""
    rows, _ = table(1, 80)
    rows.loc[:6, "place"] = ["new", "NORTH", " north ", "ÎLE DU RÊVE", "île du rêve", "o'hare", ""]
    rows.loc[5:8, "tier"] = 9
    rows.loc[9, "size"] = 5000
    return rows


@pytest.fixture(scope="session")
def exporter(tmp_path_factory):
    service = Service(tmp_path_factory.mktemp("exports")).start()
    yield service
    service.kill()


@pytest.fixture(scope="session")
def trained(exporter):
    """Trains one of MODELS, once."""
    features, signal = table(0, 300)
    dataset = exporter.upload(
        features.assign(
            amount=signal * 100,
            cost=np.exp(signal / 2),
            kind=pd.cut(signal, [-9, -0.5, 0.8, 9], labels=["low", "it's mid", "high"]),
            won=np.where(signal > 0, "yes", "no"),
            grade=signal.clip(-1, 1).round(),
        )
    )
    refs = {}

    def train(name):
        target, algorithm, fields = MODELS[name]
        request = {"features": list(features), "types": {"tier": "category"}, "validation": "none"} | fields
        return refs.get(name) or refs.setdefault(name, exporter.train(dataset, target, algorithm, **request))

    return train


@pytest.fixture(params=MODELS)
def ref(request, trained):
    return trained(request.param)
