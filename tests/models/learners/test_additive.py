"""The additive model against scikit-learn on the same terms, and against truths that are known."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.linalg import block_diag, fractional_matrix_power
from scipy.optimize import lsq_linear
from scipy.special import expit, softmax
from sklearn.linear_model import GammaRegressor, LogisticRegression, Ridge

from models.feedback import revise
from models.learners.additive import LEARNER, sampling
from models.notices import Refusal
from models.packing import pack, unpack
from models.prediction.predictions import Options
from models.prediction.predictor import Predictor
from models.prediction.reading import RowReader
from models.scores.shapes import responses
from tests.models.frames import model_of, rows_of, training_of
from tests.models.training.tables import planned, predictions, trained
from tests.support.lines import records


def table(rows=600, seed=0, kind="number", pair=0.0):
    """A wave, a bend, a category and noise. `truth` is the score."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(-2, 2, (rows, 3)).round(3), columns=["wave", "bend", "noise"])
    frame["shop"] = rng.choice(["east", "north", "west"], rows)
    truth = np.sin(2 * frame.wave) + frame.bend.abs() + (frame.shop == "west") - 1.3
    truth += pair * frame.bend * frame.noise
    y = {
        "number": truth + rng.normal(0, 0.3, rows),
        "amount": np.exp(truth) * rng.gamma(9, 1 / 9, rows),
        "two": np.where(2 * truth + rng.logistic(size=rows) > 0, "yes", "no"),
        "three": np.array(list("abc"))[(np.outer(truth, [2, 0, -2]) + rng.gumbel(size=(rows, 3))).argmax(1)],
    }[kind]
    return frame.assign(y=y), truth.to_numpy()


def fit(frame, text=(), weight=None, **params):
    return unpack(pack(model_of(LEARNER, training_of(frame, "y", text=text, weight=weight), **params)))


@cache
def fitted(kind, pair=0.0, **params):
    return fit(table(2000 if pair else 600, kind=kind, pair=pair)[0], **params)


def said(model, frame):
    return responses(model.fit.score, rows_of(frame, model.features))


def effects(model):
    return {"*".join(sorted(effect["columns"])): effect for effect in LEARNER.describe(model)["effects"]}


def by_hand(model, frame):
    """The terms of a model without pairs or gaps, and its penalty matrix, as the manual states them."""
    terms, blocks = [], []
    for part, penalty in zip(model.fit.score.encoder.parts, model.fit.state.penalties, strict=True):
        cells = frame[part.columns[0]]
        if hasattr(part, "levels"):
            terms += [cells == level for level in part.levels]
            blocks.append(penalty * np.eye(part.width))
            continue
        knots = part.axes[0].knots
        unit, m = np.eye(len(knots) + 1), len(knots)
        terms += [np.interp(cells, knots, own[:m]) for own in unit]
        steps, gap = np.diff(unit[:m], axis=0), unit[m] - unit[m // 2]
        blocks.append(penalty * ((m - 1) / 4 * steps.T @ steps + np.outer(gap, gap) + 0.01 / m * unit))
    return np.column_stack(terms).astype(float), block_diag(*blocks)


def whitened(model, frame):
    """In these terms the penalty is ½‖θ‖²."""
    terms, penalty = by_hand(model, frame)
    return terms @ fractional_matrix_power(penalty, -0.5).real


@pytest.mark.parametrize("kind", ["number", "amount", "two", "three"])
def test_at_its_own_penalties_it_equals_scikit_learn(kind):
    (frame, _), (later, _), model = table(kind=kind), table(50, 1), fitted(kind, pairs=0)
    peer = {
        "number": Ridge(0.5),
        "amount": GammaRegressor(alpha=1 / len(frame), tol=1e-12, solver="newton-cholesky"),
    }.get(kind, LogisticRegression(C=1, tol=1e-12, solver="newton-cholesky"))
    peer.fit(whitened(model, frame), frame.y)
    expected = getattr(peer, "decision_function", peer.predict)(whitened(model, later))
    assert said(model, later) == approx(expected.reshape(50, -1), abs=2e-5)
    assert model.fit.params.get("family") == {"number": "gaussian", "amount": "gamma"}.get(kind)
    assert model.fit.diagnostics["converged"]


@pytest.mark.parametrize(("kind", "most"), [("number", 0.1), ("amount", 0.11), ("two", 0.35)])
def test_the_penalties_find_the_curves_and_flatten_the_noise(kind, most):
    (later, truth), model = table(500, 1), fitted(kind)
    scores = model.fit.score.scores(rows_of(later, model.features))[:, 0] / (2 if kind == "two" else 1)
    assert np.sqrt(np.mean((scores - truth) ** 2)) < most
    found = effects(model)
    assert list(found)[2:] == ["shop", "noise"]
    assert found["noise"]["importance"] < 0.5 * most * (2 if kind == "two" else 1)


def test_effects_are_centred_and_their_bands_are_the_posteriors():
    (frame, _), model = table(), fitted("number", pairs=0)
    terms, penalty = by_hand(model, frame)
    design = np.column_stack([np.ones(len(frame)), terms])
    covariance = np.linalg.inv(2 * design.T @ design + block_diag(0, penalty))
    freedom = np.trace(covariance @ (2 * design.T @ design))
    noise = np.sum((frame.y - said(model, frame)[:, 0]) ** 2) / (len(frame) - freedom)
    wave = effects(model)["wave"]
    own = slice(1, 1 + len(wave["x"]))
    centring = np.eye(len(wave["x"])) - design[:, own].mean(axis=0)
    errors = np.sqrt(2 * noise * np.diag(centring @ covariance[own, own] @ centring.T))
    assert np.subtract(wave["high"], wave["y"]) == approx(1.96 * errors, rel=1e-4)
    assert model.fit.diagnostics["degrees_of_freedom"] == approx(freedom)
    on_rows = np.interp(frame.wave, wave["x"], wave["y"])
    assert (on_rows.mean(), on_rows.std()) == approx((0, wave["importance"]), abs=1e-9)
    assert wave["rows"] == approx(design[:, own].sum(axis=0))


def test_a_pair_is_found_and_holds_nothing_that_its_columns_could():
    (later, truth), model = table(500, 1, pair=0.7), fitted("number", pair=0.7)
    assert model.fit.params["pairs"] == [["bend", "noise"]]
    assert np.std(said(model, later)[:, 0] - truth) < 0.15
    pair = effects(model)["bend*noise"]
    weighed = np.multiply(pair["grid"], pair["rows"])
    assert np.append(weighed.sum(axis=0), weighed.sum(axis=1)) == approx(0, abs=1e-8)
    assert effects(model)["noise"]["importance"] < 0.1 < pair["importance"]


@pytest.mark.parametrize("seed", range(3))
def test_neither_noise_nor_a_few_outliers_make_a_pair(seed):
    frame = table(1000, seed)[0]
    frame.loc[(frame.wave + frame.noise).nlargest(2).index, "y"] += 8
    assert fit(frame).fit.params["pairs"] == 0


def test_a_pairs_part_is_split_evenly_between_its_columns():
    model, row = (
        fitted("number", pair=0.7),
        pd.DataFrame({"wave": [0.0], "bend": 1.5, "noise": -1.0, "shop": "east"}),
    )
    why, found = predictions(model, row, explain=True).explanation.by_column, effects(model)
    bend, noise = (
        why[name][0] - np.interp(row[name], found[name]["x"], found[name]["y"]) for name in ("bend", "noise")
    )
    assert bend == approx(noise)
    assert bend + noise == approx(-0.7 * 1.5, abs=0.2)


def test_a_named_pair_is_kept_whatever_the_evidence():
    model = fit(table()[0], pairs=[["shop", "wave"]])
    pair = effects(model)["shop*wave"]
    assert (pair["shapes"], model.fit.params["pairs"]) == (["line", "levels"], [["wave", "shop"]])


def test_monotone_is_the_constrained_optimum():
    frame = table()[0]
    model = fit(frame, monotone={"wave": "decreasing"}, pairs=0)
    terms, penalty = by_hand(model, frame)
    # In terms of the steps between the wave's knots, the constraints are bounds.
    knots, totals = len(effects(model)["wave"]["x"]), np.eye(1 + len(penalty))
    totals[1 : 1 + knots, 1 : 1 + knots] = np.tri(knots)
    design = np.column_stack([np.ones(len(frame)), terms]) @ totals
    root = block_diag(0, np.linalg.cholesky(penalty / 2).T) @ totals
    most = np.where((np.arange(len(totals)) > 1) & (np.arange(len(totals)) <= knots), 0, np.inf)
    best = lsq_linear(
        np.vstack([design, root]), np.append(frame.y, np.zeros(len(root))), (-np.inf, most), "bvls"
    )
    assert said(model, frame)[:, 0] == approx(design @ best.x, abs=1e-6)
    assert np.diff(effects(model)["wave"]["y"]).max() <= 0


@pytest.mark.parametrize("shape", ["lines", "steps"])
def test_monotone_holds_beside_text_and_after_contrary_feedback(shape):
    frame = table(kind="two", pair=1)[0].assign(note=lambda frame: "from the " + frame.shop)
    model = fit(frame, text=["note"], monotone={"bend": "increasing"}, shape=shape)
    rows = [{"wave": 0, "bend": 1.9, "noise": 0, "shop": "east", "note": "the", "y": "no"}] * 200
    for each in (model, revise(model, rows, forget=False).model):
        line = pd.DataFrame(rows[:41]).assign(bend=np.linspace(-3, 3, 41), noise=-1.5)
        assert np.diff(said(each, line)[:, 0]).min() >= 0
    assert model.fit.diagnostics["converged"]


def test_steps_are_few_round_and_where_the_truth_steps():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"age": rng.integers(20, 35, 2000), "pay": rng.uniform(1e4, 9e4, 2000), "none": rng.random(2000)}
    )
    found = effects(
        fit(frame.assign(y=3 * (frame.age >= 25) + frame.pay / 1e4 + rng.normal(size=2000)), shape="steps")
    )
    assert found["age"]["x"] == ["[-inf, 25)", "[25, inf)"]
    assert np.diff(found["age"]["y"]) == approx(3, abs=0.15)
    edges = [float(step[1:].split(",")[0]) for step in found["pay"]["x"][1:]]
    assert len(edges) == 7
    assert all(edge % 100 == 0 for edge in edges)
    assert found["none"]["x"] == ["[-inf, inf)"]


def test_a_gap_has_its_own_effect_or_else_is_no_evidence():
    frame = table(pair=0.7)[0]
    frame.loc[::4, ["wave", "y"]] = frame.assign(wave=np.nan, y=frame.y - np.sin(2 * frame.wave) + 2)
    model = fit(frame)
    wave = effects(model)["wave"]
    assert wave["missing"]["y"] - np.average(wave["y"], weights=wave["rows"]) == approx(2, abs=0.15)
    why = predictions(model, frame[:1].assign(bend=np.nan, shop="unseen"), explain=True).explanation.by_column
    assert (why["bend"][0], why["shop"][0]) == (0, 0)


def test_a_dates_hour_and_weekday_act_together():
    when = pd.Series(pd.date_range("2024-01-01", periods=3000, freq="h"))
    busy = when.dt.hour.between(8, 17) & (when.dt.day_of_week < 5)
    frame = pd.DataFrame({"when": when, "y": 10 * busy + np.random.default_rng(0).normal(size=3000)})
    model = fit(frame)
    assert ["weekday", "hour"] in [effect.get("calendar") for effect in LEARNER.describe(model)["effects"]]
    assert np.std(said(model, frame)[:, 0] - 10 * busy) < 1.2


def test_text_and_a_category_of_many_levels_stay_linear():
    frame, rng = table(3000)[0], np.random.default_rng(1)
    frame["user"], frame["note"] = (
        rng.integers(1500, size=3000).astype(str),
        rng.choice(["so good", "so bad"], 3000),
    )
    frame["y"] += (frame.note == "so good") + frame.user.astype(int) % 2
    model = fit(frame, text=["note"])
    terms = {term.term: term.coefficient for term in LEARNER.describe(model)["terms"]}
    assert terms["note:good"] > 0.3 > -0.3 > terms["note:bad"]
    odd, even = (
        [terms[f"user={user}"] for user in set(frame.user) if int(user) % 2 == side] for side in (1, 0)
    )
    assert np.mean(odd) - np.mean(even) == approx(0.8, abs=0.15)
    assert model.fit.diagnostics["converged"]
    assert not revise(model, frame[:1].to_dict("records"), forget=False).exact


def test_a_wide_table_gets_fewer_knots():
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.normal(size=(400, 350))).rename(columns=str)
    model = fit(wide[:300].assign(y=3 * wide["0"] - 2 * wide["349"] + rng.normal(size=400)), pairs=0)
    assert {len(effect["x"]) for effect in effects(model).values()} == {3}
    assert np.std(said(model, wide[300:])[:, 0] - (3 * wide["0"] - 2 * wide["349"])[300:]) < 1


def test_weights_that_count_no_rows_add_no_evidence():
    frame = table(kind="two")[0]
    assert said(fit(frame, weight=np.full(600, 1234.5)), frame) == approx(
        said(fitted("two"), frame), abs=1e-5
    )
    rare = frame.drop(frame.index[frame.y == "yes"][25:])
    balanced, plain = (
        trained(rare, "y", "additive", validation="none", class_weight=w) for w in ("balanced", None)
    )
    assert balanced.fit.diagnostics["degrees_of_freedom"] < 1.5 * plain.fit.diagnostics["degrees_of_freedom"]


@pytest.mark.parametrize("kind", ["number", "two"])
def test_past_its_sample_it_still_fits_every_row(monkeypatch, kind):
    frame = table(6000, kind=kind)[0]
    frame = frame.drop(frame.index[frame.y == "yes"][300:]).reset_index(drop=True)
    monkeypatch.setattr(sampling, "MOST_ROWS", 1000)
    model = model_of(LEARNER, training_of(frame, "y", chunk_rows=700), pairs=0)
    peer = Ridge(0.5) if kind == "number" else LogisticRegression(tol=1e-12, solver="newton-cholesky")
    peer.fit(terms := whitened(model, frame), frame.y)
    assert said(model, frame)[:, 0] == approx(
        getattr(peer, "decision_function", peer.predict)(terms), abs=2e-3
    )


def test_a_skewed_target_whose_effects_add_up_keeps_the_identity():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.uniform(0, 1, 1000), "b": rng.uniform(0, 1, 1000)})
    assert (
        fit(frame.assign(y=1 + 9 * frame.a**9 + 9 * frame.b**9 + rng.normal(0, 0.1, 1000))).fit.params[
            "family"
        ]
        == "gaussian"
    )


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"x": [1.0, 2.0], "y": [1.0, 3.0]}),
        pd.DataFrame({"x": range(30), "y": 7.0}),
        pd.DataFrame({"x": np.nan, "z": [0, 1] * 10, "y": list("ab") * 10}),
        pd.DataFrame({"x": 1e9 + np.arange(40), "z": np.arange(40) % 3 * 1e-9, "y": 1e12 + np.arange(40)}),
        pd.DataFrame({"x": range(40), "y": ["a"] * 20 + ["b"] * 20}),
    ],
    ids=["two rows", "constant", "empty column", "far from zero", "separable"],
)
def test_degenerate_tables_are_fitted(frame):
    model = fit(frame)
    scores = said(model, frame)[:, 0]
    if model.target.classes:
        assert ((scores > 0) == (frame.y == "b")).all()
    else:
        assert scores == approx(frame.y, rel=0, abs=np.ptp(frame.y) / (2 if len(frame) == 2 else 100) + 1e-9)
    assert np.isfinite(model.fit.state.errors).all()


def test_learning_and_forgetting_equal_a_refit_at_the_same_penalties():
    frame, model = table()[0], fitted("number", pairs=0)
    new = table(40, 2)[0].assign(y=lambda frame: frame.y + 2, shop=["south", "east"] * 20)
    learned = revise(model, records(new), forget=False)
    forgotten = revise(unpack(pack(learned.model)), records(frame[:100]), forget=True)
    for revision, rows in ((learned, pd.concat([frame, new])), (forgotten, pd.concat([frame[100:], new]))):
        terms = whitened(revision.model, rows)
        assert said(revision.model, rows)[:, 0] == approx(
            Ridge(0.5).fit(terms, rows.y).predict(terms), abs=1e-8
        )
        assert revision.exact


@pytest.mark.parametrize("kind", ["number", "amount", "two", "three"])
def test_forgetting_undoes_learning_and_erases_the_level(kind):
    (later, _), model = table(50, 1), fitted(kind, pair=1.5)
    new = table(8, 3, kind)[0].assign(shop=["secret", None] * 4, bend=[np.nan, 0.5] * 4)
    learned = revise(model, records(new), forget=False)
    assert np.abs(said(learned.model, later) - said(model, later)).max() > 1e-3
    back = revise(unpack(pack(learned.model)), records(new), forget=True)
    assert said(back.model, later) == approx(said(model, later), rel=1e-5, abs=1e-5)
    assert (learned.exact, back.exact) == (kind == "number",) * 2
    assert b"secret" in pack(learned.model).document
    assert b"secret" not in pack(back.model).document


def test_learning_many_rows_comes_close_to_a_refit():
    frame, (later, truth) = table(3000, kind="two")[0], table(500, 1)
    model = revise(fitted("two"), records(frame[600:]), forget=False).model
    before, after = (
        np.abs(expit(said(each, later)[:, 0]) - expit(2 * truth)).mean() for each in (fitted("two"), model)
    )
    assert after < 0.7 * before


@pytest.mark.parametrize("kind", ["two", "three"])
def test_a_new_class_is_taken_in(kind):
    new, (later, _), model = table(30, 2)[0].assign(shop="south", y="new"), table(100, 1), fitted(kind)
    after = revise(model, records(new), forget=False).model
    assert set(np.array(after.target.classes)[said(after, new).argmax(axis=1)]) == {"new"}
    kept = [after.target.classes.index(label) for label in model.target.classes]
    assert softmax(said(after, later), axis=1)[:, kept] == approx(
        predictions(model, later).probabilities, abs=0.15
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"shop": "south"}, "shop=south"),
        ({"wave": np.nan}, "wave is missing"),
        ({"y": 1e4}, "negative variance"),
    ],
)
def test_what_was_never_learned_cannot_be_forgotten(change, cause):
    with pytest.raises(Refusal, match=cause):
        revise(fitted("number"), records(table()[0][:1].assign(**change)), forget=True)


def test_the_gamma_family_takes_no_zero():
    frame = table(kind="amount")[0]
    with pytest.raises(Refusal, match='Row 2, column "y"'):
        revise(fitted("amount"), records(frame[:2].assign(y=[1, 0])), forget=False)
    with pytest.raises(Refusal, match="falls to 0"):
        fit(frame.assign(y=frame.y.round()), family="gamma")


@pytest.mark.parametrize(("kind", "error"), [("number", 1e-8), ("amount", 1e-6)])
def test_influence_is_the_slope_of_a_prediction_in_each_target(kind, error):
    frame, model = table(kind=kind)[0], fitted(kind, pairs=0)
    training = training_of(frame, "y", chunk_rows=250)
    found = LEARNER.influence(model, rows_of(frame[:1], model.features), 600, lambda: training.examples)
    assert sum(row.contribution for row in found) == approx(said(model, frame[:1]).item(), rel=error)
    learned = revise(
        model, records(frame.iloc[[found[0].index] * 2].assign(y=lambda f: f.y * [1, 1.1])), forget=False
    )
    moved = said(learned.model, frame[:1]) - said(
        revise(model, records(frame.iloc[[found[0].index] * 2]), forget=False).model, frame[:1]
    )
    assert moved.item() == approx(0.1 * found[0].contribution, rel=0.25)


def test_a_deadline_ends_the_search_with_a_warning():
    training = replace(training_of(table(pair=1)[0], "y"), deadline=0)
    assert {notice.code for notice in LEARNER.fit(training, LEARNER.params()).warnings} == {
        "time_limit",
        "not_converged",
    }


@pytest.mark.parametrize(
    ("kind", "request_", "cause"),
    [
        ("three", {"params": {"monotone": {"wave": "increasing"}}}, "3 classes each"),
        ("two", {"params": {"family": "gamma"}}, "holds labels"),
        ("two", {"params": {"family": "gamma"}, "task": "classification"}, "for a regression"),
        ("two", {"params": {"monotone": {"shop": "increasing"}}}, "a category column"),
        ("two", {"params": {"monotone": {"y": "increasing"}}}, "not a feature"),
        ("two", {"params": {"pairs": [["wave", "wave"]]}}, "with itself"),
        ("two", {"params": {"pairs": [["wave", "bend"]], "monotone": {"bend": "increasing"}}}, "could undo"),
        ("two", {"polynomial": 2}, "its own curves"),
        ("number", {"task": "classification", "types": {"y": "category"}}, "classes|different"),
    ],
)
def test_what_cannot_hold_is_refused_before_any_work(kind, request_, cause):
    frame = table(kind=kind)[0]
    with pytest.raises(Refusal, match=cause):
        planned(frame.assign(y=frame.index % 21) if kind == "number" else frame, "y", "additive", **request_)


@pytest.mark.parametrize(
    ("params", "least"), [({"shape": "steps"}, 0.75), ({"pairs": [["x", "z"], ["z", "x"]]}, 0.95)]
)
def test_a_pair_without_effects_of_its_own_columns_survives(params, least):
    frame = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (600, 2)), columns=["x", "z"])
    model = fit(frame[:400].assign(y=frame.x * frame.z), **params)
    truth = (frame.x * frame.z)[400:]
    assert 1 - np.var(said(model, frame[400:])[:, 0] - truth) / np.var(truth) > least


def test_past_the_end_of_a_curve_that_was_still_moving_it_warns():
    model = trained(table()[0], "y", "additive", validation={"folds": 2})
    rows = [
        {"wave": 0, "bend": bend, "noise": noise, "shop": "east"}
        for bend, noise in [(2.3, 0), (2.5, 0), (0, 3)]
    ]
    answers = next(Predictor(model).answers(RowReader.of(model).read(rows), Options()))
    assert [[(w.code, w.column) for w in each.warnings] for each in answers] == [
        [],
        [("out_of_range", "bend")],
        [],
    ]
    assert Predictor(model).scorer.answer([0, 2.5, 0, "east"]) is None
    told = revise(model, [row | {"y": 1} for row in rows], forget=False).warnings
    assert [(notice.code, notice.column) for notice in told] == [("out_of_range", "bend")]


def test_under_the_log_link_a_typo_is_mostly_forgotten_after_later_rows_and_only_if_it_was_learned():
    model, good = fitted("amount"), records(table(100, 4, "amount")[0])
    typo = [{"wave": 0, "bend": 0, "noise": 0, "shop": "east", "y": 300}]
    both = revise(revise(model, typo, forget=False).model, good, forget=False).model
    forgotten, clean = revise(both, typo, forget=True), revise(model, good, forget=False).model
    off = [
        abs(np.log(said(it, pd.DataFrame(typo)) / said(clean, pd.DataFrame(typo))))
        for it in (forgotten.model, both)
    ]
    assert off[0] < off[1] / 2
    assert [notice.code for notice in forgotten.warnings] == ["not_exact"]
    with pytest.raises(Refusal, match="cannot have learned"):
        revise(model, typo, forget=True)


@pytest.mark.parametrize("kind", ["two", "three"])
def test_a_class_goes_with_its_last_row(kind):
    (frame, _), model = table(kind=kind), fitted(kind)
    typo = records(frame[:1].assign(y="yse"))
    back = revise(revise(model, typo, forget=False).model, typo, forget=True).model
    assert back.target == model.target
    assert predictions(back, frame).probabilities == approx(predictions(model, frame).probabilities, abs=0.05)
