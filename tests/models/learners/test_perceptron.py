from dataclasses import replace

import msgspec
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import nnls
from sklearn.linear_model import Perceptron

from models.learners.learner import Feedback
from models.learners.perceptron import LEARNER
from models.model import Target
from models.notices import Unsupported
from tests.models.frames import model_of, training_of
from tests.models.margin_data import (
    design_of,
    messages,
    overlapping,
    rings,
    rows_for,
    scores_of,
    separable,
    signs_of,
)

TEXTBOOK = {"shuffle": False, "averaged": False}


def fitted(frame, params=(), memory=1 << 32, **training):
    training = replace(training_of(frame, "y", text=["note"], **training), memory=memory)
    return model_of(LEARNER, training, **dict(params))


def by_the_book(gram, signs, epochs):
    """The last scores, their mean over all visits, and the updates; `gram` includes the constant."""
    scores, history, updates = np.zeros(len(signs)), [], 0
    for _ in range(epochs):
        before = updates
        for row, sign in enumerate(signs):
            if sign * scores[row] <= 0:
                scores, updates = scores + sign * gram[row], updates + 1
            history.append(scores)
        if updates == before:
            break
    return scores, np.mean(history, axis=0), updates


def coefficients(model):
    return [term.coefficient for term in LEARNER.describe(model)["terms"]]


def test_the_rule_by_hand():
    # (w, b) goes (2, 1), (1, 0), (0, -1), (2, 0), (1, -1), (0, -2), (2, -1), (1, -2), (3, -1), (2, -2),
    # (1, -3), (3, -2), (2, -3).
    model = fitted(pd.DataFrame({"x": [2, 1], "y": ["b", "a"]}), TEXTBOOK, standardize=False)
    report = model.fit.diagnostics
    assert coefficients(model) == pytest.approx([-3, 2])
    assert (report["updates"], report["converged"], model.fit.warnings) == (13, True, ())
    assert [report[name] for name in ("radius", "best_margin", "mistake_bound", "cosine")] == pytest.approx(
        [5**0.5, 13**-0.5, 65, 1]
    )


def test_it_equals_scikit_learn_one_class_against_the_rest():
    frame = overlapping(200, classes=3)
    x = frame.drop(columns="y")
    peer = Perceptron(shuffle=False, max_iter=7, tol=None).fit(x, frame.y)
    model = fitted(frame, {**TEXTBOOK, "max_epochs": 7}, standardize=False)
    assert scores_of(model, frame) == pytest.approx(peer.decision_function(x))


@pytest.mark.parametrize("make", [overlapping, messages])
@pytest.mark.parametrize("params", [{}, {"kernel": "polynomial", "degree": 2, "gamma": 0.5}])
@pytest.mark.parametrize("averaged", [False, True])
def test_it_equals_a_plain_statement_of_the_rule(make, params, averaged):
    frame = make(600)
    model = fitted(frame, {"shuffle": False, "averaged": averaged, "max_epochs": 3, **params})
    x = design_of(model, frame)
    last, mean, updates = by_the_book(
        1 + ((0.5 * x @ x.T + 1) ** 2 if params else x @ x.T), signs_of(frame), 3
    )
    assert scores_of(model, frame)[:, 0] == pytest.approx(mean if averaged else last)
    assert model.fit.diagnostics["updates"] == updates


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_mistake_bound_holds_in_any_order(seed, kernel):
    rng = np.random.default_rng(seed)
    frame = (separable if kernel == "linear" else rings)(120, seed)
    along = frame.sort_values("x0")
    for order in (frame, frame.sort_values("y"), along, frame.sample(frac=1, random_state=seed)):
        weight = rng.uniform(0.3, 3, len(frame)) if order is along else None
        params = {"kernel": kernel, "shuffle": order is frame}
        model = fitted(order, params, weight=weight, standardize=False, seed=seed)
        report = model.fit.diagnostics
        assert report["converged"]
        assert 0 < report["updates"] <= report["mistake_bound"]
        assert (signs_of(frame) * scores_of(model, frame)[:, 0] > 0).all()


@pytest.mark.parametrize(
    ("frame", "kernel"), [(separable(80), "linear"), (messages(400), "linear"), (rings(80), "rbf")]
)
def test_the_best_margin_is_the_distance_to_the_hull_of_the_signed_rows(frame, kernel):
    model = fitted(frame, {"kernel": kernel})
    x, signs, report = design_of(model, frame), signs_of(frame), model.fit.diagnostics
    gram = (
        x @ x.T
        if kernel == "linear"
        else np.exp(-model.fit.params["gamma"] * ((x[:, None] - x) ** 2).sum(axis=2))
    )
    values, vectors = np.linalg.eigh(gram + 1)
    features = (vectors * np.sqrt(values.clip(0)))[:, values > 1e-10]
    mixture, _ = nnls(np.vstack([features.T * signs, np.ones(len(x))]), np.eye(features.shape[1] + 1)[-1])
    nearest = mixture * signs @ features / mixture.sum()
    weights = np.linalg.lstsq(features, scores_of(model, frame)[:, 0])[0]
    assert report["best_margin"] == pytest.approx(np.linalg.norm(nearest), rel=1e-5)
    assert report["radius"] == pytest.approx(np.sqrt(gram.diagonal().max() + 1))
    assert report["cosine"] == pytest.approx(
        weights @ nearest / np.linalg.norm(weights) / np.linalg.norm(nearest), rel=1e-4
    )


def test_inseparable_rows_end_with_a_warning_and_no_bound():
    fit = fitted(overlapping(200)).fit
    assert (fit.diagnostics["converged"], fit.diagnostics["mistake_bound"]) == (False, None)
    assert "may not be separable" in fit.warnings[0].message
    assert len(fit.diagnostics["loss_curve"]) == 100


def test_too_few_passes_are_told_from_inseparable_rows():
    fit = fitted(separable(200, gap=0.01), {"max_epochs": 1}).fit
    assert "max_epochs" in fit.warnings[0].message
    assert fit.diagnostics["updates"] <= fit.diagnostics["mistake_bound"]


def test_a_deadline_ends_the_fit_with_a_warning():
    fit = model_of(LEARNER, replace(training_of(overlapping(200), "y"), deadline=0)).fit
    assert fit.diagnostics["iterations"] == 1
    assert "time limit" in fit.warnings[0].message


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("frame", [messages(150, classes=3), overlapping(150).round(0)])
def test_shuffled_it_depends_on_the_seed_and_the_weighted_rows_alone(kernel, frame):
    params = {"kernel": kernel, "max_epochs": 20}
    weight = 1 + (frame.index < 30)
    expected = scores_of(fitted(frame, params, weight=weight), frame)
    repeated = pd.concat([frame, frame[:30]]).sample(frac=1, random_state=0)[frame.columns[::-1]]
    assert scores_of(fitted(repeated, params, chunk_rows=17), frame) == pytest.approx(expected, abs=1e-8)
    assert scores_of(fitted(frame, params, weight=weight, seed=1), frame) != pytest.approx(expected)


def test_in_order_a_weight_equals_a_row_repeated_in_place():
    frame, params = overlapping(100), {"shuffle": False, "max_epochs": 5}
    weight = 1 + frame.index % 3
    repeated = fitted(frame.loc[frame.index.repeat(weight)], params)
    assert coefficients(fitted(frame, params, weight=weight)) == pytest.approx(coefficients(repeated))


@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_extreme_weights_count_relative_to_their_mean(factor):
    frame, params = overlapping(100), {"max_epochs": 5}
    scaled = fitted(frame, params, weight=np.full(100, factor))
    assert coefficients(scaled) == pytest.approx(coefficients(fitted(frame, params)))


def test_rows_beyond_memory_give_the_same_textbook_result():
    frame, params = overlapping(3000, classes=3), {"shuffle": False, "max_epochs": 4}
    streamed = fitted(frame, params, memory=300_000, chunk_rows=400)
    assert coefficients(streamed) == pytest.approx(coefficients(fitted(frame, params)))


def test_shuffled_rows_beyond_memory_may_be_sorted_by_class():
    frame = separable(6000).sort_values("y")
    first, second = (fitted(frame, memory=300_000, chunk_rows=rows) for rows in (400, 1700))
    assert first.fit.diagnostics["converged"]
    assert (signs_of(frame) * scores_of(first, frame)[:, 0] > 0).all()
    assert coefficients(first) == pytest.approx(coefficients(second))


def feedback_of(model, frame, classes=("a", "b"), forget=False, weight=1.0):
    (examples,) = training_of(frame, "y", text=["note"], weight=np.full(len(frame), weight)).examples
    targets = replace(examples.targets, target=np.array([float(classes.index(label)) for label in frame.y]))
    target = Target(model.target.column, classes, 1 if len(classes) == 2 else None)
    moved = np.array([classes.index(label) for label in model.target.classes])
    return Feedback(replace(examples, targets=targets), forget, target, moved)


def learned(model, frame, **feedback):
    updated = LEARNER.update(model, feedback_of(model, frame, **feedback))
    assert not updated.exact
    return msgspec.structs.replace(model, fit=updated.fit, target=updated.target)


@pytest.mark.parametrize("make", [overlapping, messages])
def test_learning_the_training_rows_is_one_more_pass(make):
    frame = make(150)
    once, twice = (fitted(frame, {**TEXTBOOK, "max_epochs": epochs}) for epochs in (1, 2))
    assert scores_of(learned(once, frame), frame) == pytest.approx(scores_of(twice, frame))


def test_learning_a_weighted_row_equals_learning_it_again():
    frame = separable(100)
    model, wrong = fitted(frame), frame[frame.y == "a"][:1].assign(y="b")
    assert coefficients(learned(model, wrong, weight=3)) == pytest.approx(
        coefficients(learned(model, pd.concat([wrong] * 3)))
    )


def test_learning_takes_in_a_new_class():
    frame = pd.DataFrame({"u": [1, -1], "v": [0, 0], "y": ["c", "a"]})
    new = pd.DataFrame({"u": [0], "v": [3], "y": ["b"]})
    model = learned(fitted(frame, standardize=False), new, classes=("a", "b", "c"))
    assert scores_of(model, pd.concat([new, frame.assign(v=-1)])).argmax(axis=1).tolist() == [1, 2, 0]


def test_learning_takes_in_new_words():
    model = fitted(pd.DataFrame({"note": ["lunch at noon", "win cash"], "y": ["a", "b"]}))
    new = pd.DataFrame({"note": ["minutes attached", "crypto giveaway"], "y": ["a", "b"]})
    assert np.sign(scores_of(learned(model, pd.concat([new, new])), new)[:, 0]).tolist() == [-1, 1]


def test_what_it_cannot_do_names_those_that_can():
    frame = separable(30)
    linear = fitted(frame)
    with pytest.raises(Unsupported, match="naive_bayes"):
        learned(linear, frame, forget=True)
    with pytest.raises(Unsupported, match="naive_bayes"):
        learned(fitted(frame, {"kernel": "rbf"}), frame)
    with pytest.raises(Unsupported, match="svm"):
        LEARNER.influence(linear, rows_for(linear, frame[:1]), 3, None)
