import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn import metrics as peer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.models.training.tables import overlapping, predictions, splits_of, trained, warned

ABC = list("abc")


def test_each_fold_learns_its_own_scaling():
    frame = overlapping(200, classes=3)
    request = {"algorithm": "logistic_regression", "params": {"l2": 5}, "features": ABC, "seed": 3}
    pipeline = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, tol=1e-10))
    cv = splits_of(frame, "y", **request)
    probability_metrics = cross_val_predict(pipeline, frame[ABC], frame.y, cv=cv, method="predict_proba")
    found = trained(frame, "y", **request).assessment.metrics
    assert found["log_loss"] == approx(peer.log_loss(frame.y, probability_metrics), rel=1e-5)
    assert found["roc_auc"] == approx(
        peer.roc_auc_score(frame.y, probability_metrics, multi_class="ovr"), rel=1e-4
    )


def test_each_fold_learns_its_own_fill_values():
    frame = overlapping(200).assign(a=lambda frame: frame.a.where(frame.index % 7 > 0))
    request = {"algorithm": "linear_regression", "params": {"l2": 9}, "features": ABC, "standardize": False}
    pipeline = make_pipeline(SimpleImputer(add_indicator=True), Ridge(9))
    predicted = cross_val_predict(
        pipeline, frame[ABC], frame.amount, cv=splits_of(frame, "amount", **request)
    )
    measured = trained(frame, "amount", **request).assessment
    assert measured.metrics["r2"] == approx(peer.r2_score(frame.amount, predicted), rel=1e-9)
    assert measured.nonconformity == approx(np.sort(abs(frame.amount - predicted)))


def test_each_fold_learns_its_own_vocabulary():
    rng = np.random.default_rng(0)
    notes = [" ".join(f"w{word + row % 2}" for word in rng.zipf(1.3, 6)) for row in range(150)]
    frame = pd.DataFrame({"note": notes, "y": ["a", "b"] * 75})
    request = {"algorithm": "naive_bayes", "text": ["note"], "chunk_rows": 40}
    pipeline, cv = make_pipeline(CountVectorizer(), MultinomialNB()), splits_of(frame, "y", **request)
    probability_metrics = cross_val_predict(pipeline, frame.note, frame.y, cv=cv, method="predict_proba")
    assert trained(frame, "y", **request).assessment.metrics["log_loss"] == approx(
        peer.log_loss(frame.y, probability_metrics)
    )


def test_groups_take_away_a_score_that_came_from_knowing_the_person():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(60), 5)
    frame = pd.DataFrame(
        {"person": person, "device": [f"d{n}" for n in person], "y": rng.choice(ABC, 60)[person]}
    )
    shuffled = trained(frame, "y", "naive_bayes", features=["device"])
    grouped = trained(frame, "y", "naive_bayes", validation={"group": "person"})
    assert shuffled.assessment.metrics["accuracy"] > 0.95 > 0.5 > grouped.assessment.metrics["accuracy"]
    assert "no_better_than_baseline" in warned(grouped).keys() - warned(shuffled).keys()


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("algorithm", ["svm", "perceptron"])
def test_calibrated_margins_are_as_sure_as_they_are_right(algorithm, classes):
    params = {"max_epochs": 5} if algorithm == "perceptron" else {}
    model = trained(overlapping(1500, classes=classes), "y", algorithm, exclude=["amount"], params=params)
    fresh = overlapping(3000, seed=1, classes=classes)
    said = predictions(model, fresh)
    assert (said.probabilities.argmax(axis=1) == said.classes).all()
    accuracy = (np.array(model.target.classes)[said.classes] == fresh.y).mean()
    assert said.probabilities.max(axis=1).mean() == approx(accuracy, abs=0.04)
    assert model.assessment.metrics["log_loss"] == approx(
        peer.log_loss(fresh.y, said.probabilities), abs=0.05
    )


def test_calibration_is_finite_on_separable_rows_and_positive_on_noise():
    apart = pd.DataFrame({"x": [*range(10), *range(50, 60)], "y": ["a"] * 10 + ["b"] * 10})
    assert 0.9 < predictions(trained(apart, "y", "svm"), apart).probabilities.max() < 0.999
    assert trained(apart.assign(y=["a", "b"] * 10), "y", "svm").assessment.calibration > 0


def test_conformal_intervals_cover_and_are_bounded_in_size():
    model = trained(overlapping(12_000), "amount", "linear_regression", features=ABC, params={"l2": 1})
    fresh = overlapping(4000, seed=1)
    low, high = predictions(model, fresh, coverage=0.9).intervals.T
    assert ((low <= fresh.amount) & (fresh.amount <= high)).mean() == approx(0.9, abs=0.02)
    assert len(model.assessment.nonconformity) == 5000


def test_plausible_classes_cover():
    model = trained(overlapping(2000, classes=4), "y", "naive_bayes", features=ABC)
    fresh = overlapping(4000, seed=1, classes=4)
    plausible = predictions(model, fresh, coverage=0.9).plausible
    assert plausible[fresh.index, fresh.y.map(model.target.classes.index)].mean() == approx(0.9, abs=0.025)


@pytest.mark.parametrize("target", ["amount", "y"])
def test_coverage_counts_rows_by_their_weight(target):
    def table(seed):
        """The heavy rows are the hard ones."""
        frame, rng = overlapping(4000, seed, classes=4), np.random.default_rng(seed + 9)
        hard = rng.random(4000) < 0.1
        return frame.assign(a=frame.a + hard * rng.normal(0, 2, 4000), w=np.where(hard, 20, 1))

    algorithm = "linear_regression" if target == "amount" else "logistic_regression"
    model = trained(table(0), target, algorithm, features=ABC, weight="w", params={"l2": 1})
    said = predictions(model, fresh := table(1), coverage=0.9)
    if target == "amount":
        covered = fresh.amount.between(*said.intervals.T)
    else:
        covered = said.plausible[fresh.index, fresh.y.map(model.target.classes.index)]
    assert np.average(covered, weights=fresh.w) == approx(0.9, abs=0.03)


@pytest.mark.parametrize("algorithm", ["naive_bayes", "svm"])
def test_a_class_of_one_row_does_not_hide_a_good_model(algorithm):
    frame = overlapping(200).assign(y=lambda frame: frame.y.where(frame.index > 0, "odd"))
    model = trained(frame, "y", algorithm, features=ABC)
    assert set(warned(model)) == {"rare_class"}
    assert model.assessment.metrics["roc_auc"] > 0.8


def test_a_class_is_ranked_only_by_the_fits_that_saw_it():
    frame = overlapping(200, classes=3).assign(day=np.arange(200))
    frame.loc[(frame.day < 90) & (frame.y == "p"), "y"] = "o"
    request = {"params": {"smoothing": 0}, "features": ABC, "validation": {"order_by": "day", "folds": 4}}
    probability_metrics = []
    for training, held_out in splits_of(frame, "y", "naive_bayes", **request):
        fit = GaussianNB(var_smoothing=0).fit(frame.loc[training, ABC], frame.y[training])
        probability_metrics.append(
            pd.DataFrame(fit.predict_proba(frame.loc[held_out, ABC]), held_out, fit.classes_)
        )
    known = {label: column.dropna() for label, column in pd.concat(probability_metrics).items()}
    assert len(known["p"]) < len(known["o"])
    areas = [peer.roc_auc_score(frame.y[column.index] == label, column) for label, column in known.items()]
    assert trained(frame, "y", "naive_bayes", **request).assessment.metrics["roc_auc"] == approx(
        np.mean(areas)
    )


def test_a_learning_curve_ends_at_the_validated_score():
    frame = overlapping(640)
    measured = trained(frame, "amount", "linear_regression", features=ABC, learning_curve=True).assessment
    (curve,) = measured.learning_curve
    first, *_, last = curve["points"]
    assert [point["rows"] for point in curve["points"]] == [8, 16, 32, 64, 128, 256, 512]
    assert first["training_score"] < last["score"] == approx(measured.metrics["rmse"])
    assert first["score"] > last["score"]
