import numpy as np
import pandas as pd
import pytest
from pytest import approx

from models.learners.table import LEARNERS
from models.notices import Refusal
from models.packing import pack, unpack
from models.training.replay import columns_read, training_examples
from tests.models.training.tables import facts_of, frames_of, overlapping, predictions, trained, warned

TABLE = overlapping().drop(columns="amount")
FIXED = {"algorithm": "logistic_regression", "params": {"l2": 1}}
SEPARATED = pd.DataFrame({"x": [1, 2, 3, 7, 8, 9]})


def chances(model, frame=TABLE):
    return predictions(model, frame).probabilities


def test_labels_merge_under_their_commonest_spelling_across_chunks():
    model = trained(SEPARATED.assign(y=["no", "No", "No", "Yes", "YES", "Yes"]), "y", chunk_rows=2, **FIXED)
    assert (model.target.classes, model.target.positive) == (("No", "Yes"), 1)


@pytest.mark.parametrize("missing", ["fill", "drop"])
def test_a_table_too_large_to_hold_is_read_twice_to_the_same_model(missing):
    frame = TABLE.assign(a=TABLE.a.mask(TABLE.index % 7 == 0))
    fields = {"algorithm": "naive_bayes", "missing": missing, "chunk_rows": 150}
    held, read_twice = (trained(frame, "y", memory=memory, **fields) for memory in (4 << 30, 150_000))
    assert pack(read_twice).document == pack(held).document
    assert held.rows == (400 if missing == "fill" else frame.a.count())
    assert held.extents["a"].trained.high == frame.a.max()


def test_a_number_column_as_classes_sorts_by_value():
    model = trained(SEPARATED.assign(y=[9, 9, 9, 10, 10, 10]), "y", **FIXED)
    assert model.target.labels == [9, 10]


@pytest.mark.parametrize("positive", [9, 9.0, "9", " 9.0"])
def test_positive_turns_the_score_and_not_the_probabilities(positive):
    frame = SEPARATED.assign(y=[9, 9, 9, 10, 10, 10])
    usual, turned = trained(frame, "y", **FIXED), trained(frame, "y", positive=positive, **FIXED)
    assert predictions(turned, frame).score == approx(-predictions(usual, frame).score)
    assert chances(turned, frame) == approx(chances(usual, frame))
    assert turned.assessment.metrics["curves"]["roc"][0]["class"] == 9


@pytest.mark.parametrize("fields", [{"positive": "maybe"}, {"class_weight": {"maybe": 2}}])
def test_a_label_that_is_no_class(fields):
    with pytest.raises(Refusal, match=r'"maybe".*"0", "1"'):
        trained(SEPARATED.assign(y=[0, 1] * 3), "y", **FIXED, **fields)


def test_rows_without_a_target_a_weight_or_a_feature_are_counted_once_and_left_out():
    frame = TABLE.assign(w=1.0)
    frame.loc[:2, "y"], frame.loc[2:6, "w"], frame.loc[7, "w"], frame.loc[7:8, "a"] = None, 0, None, None
    model = trained(frame, "y", weight="w", missing="drop", chunk_rows=4, **FIXED)
    counts = {code: notice.message.split()[0] for code, notice in warned(model).items()}
    assert (model.rows, counts) == (391, {"missing_target": "3", "no_weight": "5", "incomplete_rows": "1"})
    assert chances(model) == approx(chances(trained(TABLE[9:], "y", **FIXED)))


def test_nothing_left_to_train_on():
    with pytest.raises(Refusal, match=r"No rows are left.*weight of 0"):
        trained(TABLE.assign(w=0), "y", weight="w", **FIXED)


def test_one_class_after_rows_are_left_out():
    with pytest.raises(Refusal, match=r"only one class.*weight of 0"):
        trained(TABLE.assign(w=(TABLE.y == "n") * 1), "y", weight="w", **FIXED)


def test_numbers_too_close_to_square_are_named():
    frame = overlapping(60).assign(a=lambda frame: frame.a * 1e-200)
    assert warned(trained(frame, "y", **FIXED))["underflow"].column == "a"
    with pytest.raises(Refusal, match='"a" differ by amounts too small to square'):
        trained(frame, "a", "linear_regression")


def test_just_above_that_size_a_column_counts_in_full():
    small = TABLE.assign(a=TABLE.a * 1e-150)
    model = trained(small, "y", **FIXED)
    assert warned(model) == {}
    assert chances(model, small) == approx(chances(trained(TABLE, "y", **FIXED)))


COUNTS = pd.DataFrame({"ad": list("aabbcc"), "y": ["yes", "no"] * 3, "n": [30, 970, 55, 945, 9, 991]})


@pytest.mark.parametrize(
    ("frame", "fields", "warns"),
    [
        (COUNTS, {"algorithm": "rate"}, True),
        (COUNTS, {"validation": "none"}, True),
        (
            COUNTS.assign(ad=[1, 1, 2, 2, None, None]),
            {"algorithm": "logistic_regression", "validation": "none"},
            True,
        ),
        (COUNTS, {"algorithm": "rate", "validation": "none"}, False),
        (pd.concat([COUNTS] * 5), {"algorithm": "rate"}, False),
        (TABLE.assign(n=9), FIXED, False),
    ],
)
def test_a_table_of_counts_is_noticed_wherever_its_rows_are_held_out(frame, fields, warns):
    assert ("table_of_counts" in warned(trained(frame, "y", weight="n", **fields))) == warns


def test_a_cell_that_its_new_type_cannot_hold_names_its_row():
    frame = SEPARATED.assign(size=["1", "2", "3", "4", "big", "6"], y=list("aaabbb"))
    with pytest.raises(Refusal, match='Row 5, column "size": "big" is not a number'):
        trained(frame, "y", types={"size": "number"}, chunk_rows=3, **FIXED)


def test_class_weights_act_as_row_weights_in_the_fit_alone():
    frame = TABLE[(TABLE.y == "n") | (TABLE.index % 4 == 0)]
    balance = len(frame) / (2 * frame.y.map(frame.y.value_counts()))
    by_class = trained(frame, "y", class_weight="balanced", **FIXED)
    assert chances(by_class) == approx(chances(trained(frame.assign(w=balance), "y", weight="w", **FIXED)))
    assert np.sum(by_class.assessment.metrics["confusion_matrix"], axis=1).tolist() == [
        *frame.y.value_counts()
    ]


def test_a_class_with_one_row_is_kept_and_counts_as_missed():
    model = trained(pd.DataFrame({"x": [1, 2, 3, 7, 8, 9, 20], "y": list("aaabbbc")}), "y", "naive_bayes")
    assert model.target.labels == ["a", "b", "c"]
    assert '"c"' in warned(model)["rare_class"].message
    assert model.assessment.metrics["confusion_matrix"] == [[3, 0, 0], [0, 3, 0], [0, 1, 0]]


@pytest.mark.parametrize(
    ("validation", "rare"),
    [({"folds": 4}, True), ({"folds": 3}, False), ({"holdout": 0.2}, True), ({"holdout": 0.4}, False)],
)
def test_a_class_is_rare_where_held_out_rows_may_lack_it(validation, rare):
    frame = TABLE.assign(y=TABLE.y.where(TABLE.index > 2, "odd"))
    assert ("rare_class" in warned(trained(frame, "y", "naive_bayes", validation=validation))) == rare


@pytest.mark.parametrize("algorithm", ["auto", *LEARNERS])
@pytest.mark.parametrize("rows", [2, 3, 5])
def test_a_tiny_table_gives_a_model(algorithm, rows):
    labels = [1, 4, 5, 2, 7] if algorithm in ("linear_regression", "glm") else list("ababa")
    frame = pd.DataFrame({"x": list("uvuvu") if algorithm == "rate" else [1, 5, 2, 6, 1.5], "y": labels})[
        :rows
    ]
    model = unpack(pack(trained(frame, "y", algorithm, learning_curve=True)))
    assert predictions(model, frame).finite.all()
    assert (model.assessment.metrics is None) == ("not_validated" in warned(model))


def test_a_fold_that_cannot_be_fitted_is_a_warning():
    model = trained(pd.DataFrame({"x": np.arange(40), "y": ["a"] * 39 + ["b"]}), "y", **FIXED)
    assert "1 of 5" in warned(model)["fold_failed"].message
    assert model.assessment.metrics["rows"] == 32


def test_a_hopeless_request_fails_before_any_fold():
    stages = set()
    with pytest.raises(Refusal, match="separa"):
        trained(
            SEPARATED.assign(y=list("aaabbb")),
            "y",
            "logistic_regression",
            params={"l2": 0},
            progress=lambda _, stage: stages.add(stage),
        )
    assert stages == {"reading", "fitting"}


@pytest.mark.parametrize("fields", [FIXED, {"features": ["shade"], "learning_curve": True}])
def test_progress_rises_to_the_end(fields):
    seen = []
    trained(TABLE, "y", progress=lambda fraction, _: seen.append(fraction), **fields)
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == (0, approx(1))


def test_without_validation_nothing_is_measured():
    assessment = trained(TABLE, "y", "svm", validation="none").assessment
    assert (assessment.metrics, assessment.calibration, assessment.nonconformity) == (None, None, None)


def test_a_stored_models_examples_can_be_rebuilt():
    frame = TABLE.assign(w=np.arange(400) % 3, note="unused")
    frame.loc[4, "y"] = None
    model = unpack(pack(trained(frame, "y", weight="w", class_weight={"O": 10}, **FIXED)))
    stored = frames_of(frame[list(columns_read(model))], 150)
    targets = [chunk.targets for chunk in training_examples(model, facts_of(frame), stored)]
    kept = frame[frame.y.notna() & (frame.w > 0)]
    assert np.concatenate([part.index for part in targets]).tolist() == kept.index.tolist()
    assert np.concatenate([part.weight for part in targets]) == approx(
        kept.w * np.where(kept.y == "o", 10, 1)
    )
    assert model.unused == ("w", "note")


@pytest.mark.parametrize("algorithm", ["svm", "naive_bayes"])
@pytest.mark.parametrize("weight", [1 / 400, 500])
def test_the_remedy_for_scaled_weights_gives_the_unweighted_fit(algorithm, weight):
    frame, fields = TABLE.assign(w=weight), {"weight": "w", "validation": "none"}
    remedy = warned(trained(frame, "y", algorithm, **fields))["weight_scale"].remedy
    mended, plain = trained(frame, "y", algorithm, **fields, **remedy.set), trained(TABLE, "y", algorithm)
    assert "weight_scale" not in warned(mended)
    assert predictions(mended, TABLE).score == approx(predictions(plain, TABLE).score, abs=1e-3)


@pytest.mark.parametrize(
    ("fields", "weight", "warns"),
    [
        (FIXED, 1 / 400, True),
        (FIXED | {"class_weight": {"n": 0.01, "o": 0.02}}, 1, True),
        (FIXED, 0.5, False),
        (FIXED, 20, False),
        ({"algorithm": "logistic_regression"}, 1 / 400, False),
        ({"algorithm": "logistic_regression", "params": {"l2": 0}}, 5000, False),
        ({"algorithm": "auto"}, 1 / 400, True),
    ],
)
def test_which_scales_of_weights_warn(fields, weight, warns):
    model = trained(TABLE.assign(w=weight), "y", weight="w", validation="none", **fields)
    assert ("weight_scale" in warned(model)) == warns


def test_the_remedy_for_a_leak_leaves_it_out():
    frame = TABLE.assign(told=TABLE.y)
    assert warned(trained(frame, "y", **FIXED))["leakage"].remedy.set == {"exclude": ["told"]}
    named = trained(frame, "y", features=["a", "told"], **FIXED)
    assert warned(named)["leakage"].remedy.set == {"features": ["a"]}
