"""Learning and forgetting in rate, naive Bayes and GDA."""

import json

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

from models.cells.column import Column
from models.feedback import revise
from models.notices import Refusal
from models.packing import pack, unpack
from tests.models.learners.class_frames import chances, described, fitted, mixed_frame

COUNTED = {"flag": "bernoulli", "calls": "multinomial", "mails": "multinomial"}
NOT_TEXT = ["u", "v", "colour", "flag", "calls", "when"]
CASES = {
    "bayes": ("naive_bayes", {"likelihoods": COUNTED}, None, {"ngrams": 2}),
    "linear bayes": ("naive_bayes", {"text": "bernoulli", "shared_variance": True}, None, {}),
    "unsmoothed bayes": (
        "naive_bayes",
        {"smoothing": 0, "text": "bernoulli", "likelihoods": COUNTED},
        None,
        {},
    ),
    "bayes with products": ("naive_bayes", {}, ["u", "v", "colour"], {"polynomial": 2}),
    "shared gda": ("gda", {}, NOT_TEXT, {}),
    "shrunk gda": ("gda", {"shrinkage": 0.2}, NOT_TEXT, {}),
    "per-class gda": ("gda", {"covariance": "per_class"}, ["u", "v", "colour"], {"polynomial": 2}),
    "rate": ("rate", {"prior": 1}, ["colour", "size"], {}),
}


def send(model, frame, *, forget=False):
    revision = revise(model, json.loads(frame.to_json(orient="records", date_format="iso")), forget=forget)
    assert revision.exact
    return unpack(pack(revision.model))


def weighted(algorithm, frame, params=None, **options):
    model = fitted(algorithm, frame.drop(columns="w"), params, weight=frame.w, **options)
    return replace(model, weight=Column(name="w", type="number"))


def names(model):
    fit = described(model)
    return [
        each.get("term") or each["group"]
        for key in ("likelihoods", "means", "groups")
        for each in fit.get(key, [])
    ]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("case", CASES)
def test_any_sequence_equals_a_refit(case, seed):
    algorithm, params, columns, options = CASES[case]
    rng = np.random.default_rng(seed)
    # GDA keeps its fill values, where a refit would find new ones.
    frame = mixed_frame(200, seed=seed, gaps=0 if algorithm == "gda" else 0.08).round({"u": 6, "v": 3})
    frame["colour"] = frame.colour.mask(rng.random(200) < 0.02)
    frame["size"] = rng.choice(["s", "m", "l"], 200, p=[0.6, 0.37, 0.03])
    frame = frame[[*(columns or frame.columns.drop("y")), "y"]].assign(w=rng.uniform(0.1, 3, 200).round(4))
    held = (frame.y != "a").to_numpy() & (rng.random(200) < 0.6)
    model = weighted(algorithm, frame[held], params, chunk_rows=25, **options)
    for step in range(8):
        forget = step % 2 == 1
        chosen = (held == forget) & (rng.random(200) < (0.3 if forget else 0.6))
        if step == 3:
            chosen = held & (frame.y == "b").to_numpy()
        if step == 5:
            chosen = (
                held & ((frame.colour == "amber") | frame.colour.isna() | (rng.random(200) < 0.1)).to_numpy()
            )
        model, held = send(model, frame[chosen], forget=forget), held ^ chosen
        refit = weighted(algorithm, frame[held], params, **options)
        assert (model.target, names(model)) == (refit.target, names(refit))
        assert chances(model, frame) == pytest.approx(chances(refit, frame), abs=1e-9)
        assert model.fit.warnings == refit.fit.warnings


def test_gaps_come_and_go_in_gda():
    frame = mixed_frame(gaps=0.05)[["u", "v", "when", "y"]].round({"u": 6, "v": 3})
    complete, rest = frame.dropna(), frame[frame.isna().any(axis=1)]
    model = fitted("gda", complete)
    learned = send(model, rest)
    assert chances(learned, frame) == pytest.approx(chances(fitted("gda", frame), frame), abs=1e-9)
    assert chances(send(learned, rest, forget=True), frame) == pytest.approx(chances(model, frame), abs=1e-9)


def test_bucket_edges_are_kept():
    frame = pd.DataFrame({"x": [1.0, 2, 3, 4], "y": list("aabb")})
    model = send(fitted("naive_bayes", frame, {"numbers": "buckets", "buckets": 2}), frame[3:].assign(x=90.0))
    counts = {each["term"]: each["count"] for each in described(model)["likelihoods"]}
    assert counts == {"x=[-inf, 2.5)": {"a": 2, "b": 0}, "x=[2.5, inf)": {"a": 0, "b": 3}}


@pytest.mark.parametrize(
    ("algorithm", "params"), [("naive_bayes", {}), ("gda", {}), ("gda", {"covariance": "per_class"})]
)
def test_a_wild_row_is_taken_back_without_a_trace(algorithm, params):
    frame = mixed_frame()[["u", "v", "y"]].round(4)
    wild = frame[:1].assign(u=1e9)
    model = send(fitted(algorithm, frame[:200], params), pd.concat([wild, frame[200:]]))
    model = send(model, wild, forget=True)
    assert chances(model, frame) == pytest.approx(chances(fitted(algorithm, frame, params), frame), abs=1e-9)
    assert not model.fit.warnings


@pytest.mark.parametrize("algorithm", ["naive_bayes", "gda"])
def test_a_wild_training_row_leaves_a_warning(algorithm):
    frame = mixed_frame()[["u", "v", "y"]].round(4)
    frame.loc[0, "u"] = 1e9
    warnings = send(fitted(algorithm, frame), frame[:1], forget=True).fit.warnings
    assert ("precision_lost", "u") in [(warning.code, warning.column) for warning in warnings]


@pytest.mark.parametrize("algorithm", ["naive_bayes", "gda"])
def test_a_column_that_becomes_constant_is_no_evidence(algorithm):
    frame = mixed_frame()[["u", "y"]].round(4).assign(rare=0.3, w=0.7)
    frame.loc[:20, "rare"] = 1.1
    model = send(weighted(algorithm, frame), frame[:21], forget=True)
    expected = chances(weighted(algorithm, frame[21:].drop(columns="rare")), frame)
    assert chances(model, frame) == pytest.approx(expected, abs=1e-9)


def test_a_level_is_forgotten_under_any_spelling_and_leaves_no_trace():
    frame = pd.DataFrame({"c": ["Secret", "x", "x"], "y": list("aab")})
    for algorithm in ("rate", "naive_bayes", "gda"):
        model = send(fitted(algorithm, frame), frame[:1].assign(c="SECRET"), forget=True)
        assert b"secret" not in pack(model).document.lower()


SMALL = pd.DataFrame(
    {
        "u": [1.0, 2, 3, 7, 9],
        "v": [1.0, 2, 3, 7, 9],
        "c": list("xxzzz"),
        "note": ["up", "up", "up down", "down", "left"],
        "y": list("aaabb"),
    }
)


@pytest.mark.parametrize(
    ("algorithm", "params", "rows", "cause"),
    [
        ("naive_bayes", {}, {"note": ["never"], "y": ["a"]}, 'the word "never"'),
        ("naive_bayes", {}, {"note": ["left left"], "y": ["b"]}, 'the word "left"'),
        ("naive_bayes", {}, {"note": ["down", "!"], "y": ["b", "b"]}, "still counted"),
        ("naive_bayes", {"text": "bernoulli"}, {"note": ["down"], "y": ["a"]}, "still counted"),
        ("naive_bayes", {}, {"note": [None], "y": ["a"]}, "is missing"),
        ("naive_bayes", {}, {"c": ["x"], "y": ["b"]}, '"c" is "x"'),
        ("naive_bayes", {}, {"u": [50.0], "y": ["a"]}, 'variance of "u"'),
        ("naive_bayes", {}, {"u": [np.nan], "y": ["a"]}, 'without "u"'),
        ("naive_bayes", {}, {"u": [8.0] * 3, "y": ["b"] * 3}, "fewer rows"),
        ("naive_bayes", {}, {"u": [7.0, 9], "y": ["b"] * 2}, "fewer than two classes"),
        ("gda", {}, {"u": [50.0], "y": ["a"]}, 'variance of "u"'),
        ("gda", {}, {"u": [1.5], "v": [2.5], "y": ["a"]}, "combination"),
        ("gda", {}, {"c": ["new"], "y": ["a"]}, '"c" is "new"'),
        ("rate", {}, {"c": ["x"], "y": ["b"]}, 'group "x"'),
    ],
)
def test_what_cannot_have_been_learned_is_not_forgotten(algorithm, params, rows, cause):
    model = fitted(algorithm, SMALL[list(rows)], params)
    before = pack(model)
    with pytest.raises(Refusal, match=cause):
        send(model, pd.DataFrame(rows), forget=True)
    assert pack(model).arrays == before.arrays


def test_an_outcome_that_the_prior_names_outlives_its_rows():
    model = fitted("rate", SMALL[["y"]], {"prior": {"a": 2, "b": 2}})
    assert chances(send(model, SMALL[["y"]][3:], forget=True), SMALL)[0] == pytest.approx([4 / 5, 1 / 5])


@pytest.mark.parametrize("algorithm", ["gda", "naive_bayes", "logistic_regression", "perceptron"])
def test_learning_more_terms_than_memory_allows_is_refused(algorithm):
    column = "colour" if algorithm == "gda" else "note"
    model = fitted(algorithm, mixed_frame(60)[[column, "y"]])
    rows = [{column: f"new{number}", "y": "a"} for number in range(1000)]
    assert revise(model, rows[:3], memory=50_000, forget=False).model.rows == 63
    with pytest.raises(Refusal, match="PLAINFIT_JOB_MEMORY_MB"):
        revise(model, rows, memory=50_000, forget=False)
