import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from pytest import approx
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn.linear_model import Ridge

from models.features.examples import Examples, Targets
from models.learners import linear_regression, logistic_regression
from models.learners.learner import Feedback
from models.model import Target
from models.notices import Refusal, Unsupported
from models.packing import pack, unpack
from tests.models.frames import model_of, rows_of, training_of

LINEAR, LOGISTIC = linear_regression.LEARNER, logistic_regression.LEARNER


def updated(learner, model, frame, *, forget=False):
    """The model as it is read back, and whether the update was exact."""
    target, y = model.target, frame.y.to_numpy()
    if target.classes:
        classes = tuple(sorted({*target.classes, *y}))
        target, y = Target(target.column, classes, 1 if len(classes) == 2 else None), map(classes.index, y)
    index, weight = np.arange(len(frame)), np.asarray(frame.get("weight", np.ones(len(frame))), float)
    examples = Examples(
        rows_of(frame, model.features), Targets(np.fromiter(y, float), weight, index, 0 * index)
    )
    moved = np.array([target.classes.index(label) for label in model.target.classes], int)
    result = learner.update(model, Feedback(examples, forget, target, moved))
    return unpack(pack(replace(model, fit=result.fit, target=result.target))), result.exact


def scores(model, frame):
    return model.fit.score.scores(rows_of(frame, model.features))


def linear(frame, params=(), **options):
    training = training_of(
        frame.drop(columns="weight", errors="ignore"), "y", weight=frame.get("weight"), **options
    )
    return model_of(LINEAR, training, **dict(params))


def sales(rows, seed):
    """Later rows bring rare levels that sort first, missing levels and dates, and other months."""
    rng = np.random.default_rng(seed)
    late = np.arange(rows) >= 60
    shop = np.where(late & (rng.random(rows) < 0.15), rng.choice(["Ayr", "Bude", None], rows), "Hull")
    day = pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(0, np.where(late, 90, 28)), "D")
    x = rng.normal(1e4, 5, rows)
    frame = pd.DataFrame({"x": x, "shop": np.where(rng.random(rows) < 0.4, "York", shop), "day": day})
    return frame.assign(y=3 * x + rng.normal(size=rows), weight=rng.uniform(0.5, 2, rows))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("params", [{}, {"l2": 3}, {"l2": 3, "intercept": False}])
def test_any_sequence_of_learn_and_forget_equals_a_refit(params, seed):
    frame, rng = sales(140, seed), np.random.default_rng(seed)
    held, model = np.arange(140) < 60, linear(frame[:60], params)
    for forget in rng.random(10) < 0.45:
        chosen = rng.choice(np.flatnonzero(held == forget), min(12, (held == forget).sum()), replace=False)
        held[chosen] = not forget
        model, exact = updated(LINEAR, model, frame.iloc[chosen], forget=forget)
        refit = linear(frame[held], params)
        assert exact
        assert scores(model, frame) == approx(scores(refit, frame), rel=1e-12, abs=1e-9)
        ours, theirs = (LINEAR.describe(fit)["terms"] for fit in (model, refit))
        assert [term.term for term in ours] == [term.term for term in theirs]
        for field in ["coefficient"] if params else ["coefficient", "std_error"]:
            assert [getattr(t, field) for t in ours] == approx([getattr(t, field) for t in theirs], rel=1e-9)


def test_gaps_come_and_go_as_in_a_refit():
    frame = sales(140, 0)
    frame.loc[100:105, "x"], frame.loc[110:115, "day"] = np.nan, pd.NaT
    before = linear(frame[:100])
    model, _ = updated(LINEAR, before, frame[100:])
    assert scores(model, frame) == approx(scores(linear(frame), frame), rel=1e-12)
    model, _ = updated(LINEAR, model, frame[100:], forget=True)
    assert scores(model, frame) == approx(scores(before, frame), rel=1e-12)


def test_new_words_are_taken_in_under_the_idf_already_learned():
    frame = pd.DataFrame({"note": ["good tea", "bad tea", "good cake", "stale cake bad"], "y": [5, 1, 4, 0]})
    before = linear(frame[:3], {"l2": 0.1}, text=["note"])
    model, _ = updated(LINEAR, before, frame[3:])
    x = model.fit.score.encoder.encode(rows_of(frame, model.features)).to_dense()
    assert model.fit.score.weights[:, 0] == approx(Ridge(alpha=0.1).fit(x, frame.y).coef_, abs=1e-12)
    assert "note:stale" in [term.name for term in model.fit.score.encoder.terms()]
    model, _ = updated(LINEAR, model, frame[3:], forget=True)
    assert model.fit.score.weights == approx(before.fit.score.weights, abs=1e-12)


@pytest.mark.parametrize("in_training", [False, True])
def test_a_wild_mistake_is_taken_back_without_a_trace(in_training):
    frame = sales(60, 0)[["x", "y"]]
    mistake = pd.DataFrame({"x": [3e9], "y": [-7e9]})
    model = linear(pd.concat([frame, mistake])) if in_training else updated(LINEAR, linear(frame), mistake)[0]
    model, exact = updated(LINEAR, model, mistake, forget=True)
    assert scores(model, frame) == approx(scores(linear(frame), frame), rel=1e-12)
    assert exact


def test_digits_that_are_lost_are_owned_up_to():
    mistake = pd.DataFrame({"x": [1e4], "y": [1e19]})
    model, _ = updated(LINEAR, linear(sales(60, 0)[["x", "y"]]), mistake)
    model, exact = updated(LINEAR, model, mistake, forget=True)
    assert not exact
    assert model.fit.warnings[0].code == "precision_lost"


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ({"x": [1], "c": ["z"], "y": [1]}, "c=z"),
        ({"x": [4, 4], "c": ["b", "b"], "y": [9, 9]}, "c=b"),
        ({"x": [100], "c": ["a"], "y": [1]}, "negative variance"),
        ({"x": [2], "c": ["a"], "y": [50]}, "negative variance"),
        ({"x": [1, 2, 3, 4], "c": list("aaab"), "y": [1, 3, 2, 9]}, "none"),
    ],
)
def test_forgetting_what_was_never_learned_is_refused(rows, cause):
    model = linear(pd.DataFrame({"x": [1, 2, 3, 4], "c": list("aaab"), "y": [1, 3, 2, 9]}))
    with pytest.raises(Refusal, match=cause):
        updated(LINEAR, model, pd.DataFrame(rows), forget=True)


def test_models_without_statistics_say_so():
    frame = pd.DataFrame({"shop": [f"s{at}" for at in range(1100)], "y": np.arange(1100.0)})
    with pytest.raises(Unsupported, match="1,000 terms"):
        updated(LINEAR, linear(frame, {"l2": 1}), frame[:1])
    with pytest.raises(Unsupported, match="absolute"):
        updated(LINEAR, linear(frame[:5], {"loss": "absolute"}), frame[:1])


@pytest.fixture
def inbox():
    notes = ["win cash now", "lunch at noon", "cash prize", "see you at lunch"]
    frame = pd.DataFrame({"note": notes, "size": [1, 5, 2, 4], "via": list("abab"), "y": ["spam", "ham"] * 2})
    return frame, model_of(LOGISTIC, training_of(frame, "y", text=["note"]), l2=0.05)


def test_the_online_step_follows_its_formula():
    frame = pd.DataFrame({"x": [-1.0, -1, 1, 1, -1, 1], "y": list("aabbba")})
    model = model_of(LOGISTIC, training_of(frame, "y"), l2=0)
    row = pd.DataFrame({"x": [2.0], "y": ["a"]})
    after, exact = updated(LOGISTIC, model, row)
    # Each of the six rows has the curvature 1/3 · 2/3, and the weight has a prior of variance 1 besides.
    curvatures, values = np.array([4 / 3 + 1e-3, 4 / 3 + 1]), np.array([1, 2])
    before = np.append(model.fit.score.intercept, model.fit.score.weights)
    found = minimize(lambda d: np.logaddexp(0, values @ (before + d)) + curvatures @ d**2, [0, 0], tol=1e-12)
    assert np.append(after.fit.score.intercept, after.fit.score.weights) == approx(before + found.x, abs=1e-6)
    chance = expit(values @ (before + found.x))
    assert after.fit.state.curvature[:, 0] == approx(curvatures + values**2 * chance * (1 - chance))
    assert not exact
    assert {term.std_error for term in LOGISTIC.describe(after)["terms"]} == {None}


def test_a_marked_message_with_new_words_levels_and_gaps_is_known_next_time(inbox):
    frame, model = inbox
    row = pd.DataFrame({"note": ["crypto lunch"], "size": [np.nan], "via": ["c"], "y": ["spam"]})
    chances = [expit(scores(model, row)[0, 0])]
    for _ in range(3):
        model, _ = updated(LOGISTIC, model, row)
        chances.append(expit(scores(model, row)[0, 0]))
    assert chances == sorted(chances)
    assert chances[0] < 0.5 < chances[-1]
    assert (scores(model, frame)[:, 0] > 0).tolist() == [True, False] * 2


def test_a_new_class_is_taken_in(inbox):
    frame, model = inbox
    row = pd.DataFrame({"note": ["invoice due"], "size": [3], "via": ["c"], "y": ["bill"]})
    for _ in range(4):
        model, _ = updated(LOGISTIC, model, row)
    assert softmax(scores(model, pd.concat([row, frame])), axis=1).argmax(axis=1).tolist() == [0, 2, 1, 2, 1]


def test_logistic_regression_cannot_forget(inbox):
    frame, model = inbox
    with pytest.raises(Unsupported, match="naive_bayes"):
        updated(LOGISTIC, model, frame, forget=True)
