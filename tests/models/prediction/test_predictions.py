import numpy as np
import pytest
from msgspec.structs import replace
from pytest import approx
from scipy.special import expit, softmax

from models.cells.column import Column
from models.model import Assessment, FeatureProfile, Target
from models.notices import Refusal, Unsupported
from models.prediction import predictor
from models.prediction.coverage import conformal_bound
from models.prediction.decisions import classes_of, probabilities_of
from models.prediction.example import example_row
from models.prediction.predictions import Options
from models.prediction.predictor import Predictor
from tests.models.prediction.specimens import SPECIMENS, complete_records, specimen

LABEL = Column(name="y", type="category")


def answers_of(model, records, **options):
    ready = Predictor(model)
    return [a for block in ready.answers(ready.reader.read(records), Options(**options)) for a in block]


def chances(answer):
    by_label = answer.probabilities
    return (
        list(by_label.values())
        if isinstance(by_label, dict)
        else [getattr(by_label, f) for f in by_label.__struct_fields__]
    )


def with_errors(model, errors):
    return replace(model, assessment=Assessment(nonconformity=np.array(errors, float)))


@pytest.mark.parametrize("positive", [0, 1])
def test_two_classes_follow_the_logistic_function_into_its_tails(positive):
    scores = np.array([[-1e308], [-700], [-3], [0], [40], [1e308]])
    target = Target(LABEL, ("a", "b"), positive)
    probabilities = probabilities_of(scores, target)
    assert probabilities[:, positive] == approx(expit(scores[:, 0]), rel=1e-14, abs=0)
    assert probabilities[:, 1 - positive] == approx(expit(-scores[:, 0]), rel=1e-14, abs=0)
    assert (classes_of(scores, target) == positive).tolist() == [False] * 4 + [True] * 2


def test_many_classes_follow_the_softmax():
    scores = np.random.default_rng(0).normal(size=(50, 4)) * 300
    probabilities = probabilities_of(scores, Target(LABEL, tuple("abcd")))
    assert probabilities == approx(softmax(scores, axis=1), rel=1e-12, abs=1e-300)


def test_margins_have_probabilities_only_with_a_calibration():
    records = complete_records(specimen("margin"), 5)
    assert [answer.probabilities for answer in answers_of(specimen("margin"), records)] == [None] * 5
    for answer in answers_of(specimen("calibrated margin"), records):
        assert chances(answer)[1] == approx(expit(1.7 * answer.score))


def test_distance_is_the_score_over_the_fitted_weights():
    score = specimen("margin").fit.score
    (answer,) = answers_of(specimen("margin"), [{"x": 2}])
    assert answer.distance == approx(answer.score / np.linalg.norm(score.weights[:, 0] * score.encoder.scale))
    assert answers_of(specimen("kernel"), [{"x": 2}])[0].distance is None


@pytest.mark.parametrize(("name", "positive"), [("numbers", 1), ("positive first", 0)])
@pytest.mark.parametrize("threshold", [0, 0.2, 0.9, 1])
def test_a_threshold_cuts_the_probability_of_the_positive_class(name, positive, threshold):
    model = specimen(name)
    for answer in answers_of(model, complete_records(model, 100), threshold=threshold):
        assert (answer.prediction == model.target.labels[positive]) == (
            chances(answer)[positive] >= threshold
        )


@pytest.mark.parametrize(
    ("name", "options", "kind", "code"),
    [
        ("regression", {"threshold": 0.5}, Refusal, "needs_two_classes"),
        ("gaussian", {"threshold": 0.5}, Refusal, "needs_two_classes"),
        ("margin", {"threshold": 0.5}, Unsupported, "needs_validation"),
        ("margin", {"coverage": 0.5}, Unsupported, "needs_validation"),
        ("numbers", {"coverage": 0.5}, Unsupported, "needs_validation"),
    ],
)
def test_an_option_that_the_model_cannot_honour_is_refused_even_of_no_rows(name, options, kind, code):
    with pytest.raises(Refusal) as refused:
        answers_of(specimen(name), [], **options)
    assert (type(refused.value), refused.value.code) == (kind, code)


def test_conformal_bounds_cover_their_share():
    errors = np.abs(np.random.default_rng(0).normal(size=(20_000, 20)))
    covered = [row[0] <= conformal_bound(np.sort(row[1:]), 0.9) for row in errors]
    assert np.mean(covered) == approx(0.9, abs=0.006)
    assert conformal_bound(np.arange(1.0, 100), 0.07) == 7


def test_a_ridge_interval_is_the_held_out_error_either_side():
    model = with_errors(specimen("dates"), range(1, 10))
    (answer,) = answers_of(model, [{"x": 1}], coverage=0.8)
    assert answer.interval == approx([answer.prediction - 8, answer.prediction + 8])
    with pytest.raises(Refusal, match=r"9 held-out rows support a coverage of at most 0\.9"):
        answers_of(model, [{"x": 1}], coverage=0.95)


def test_least_squares_keeps_its_exact_interval():
    exact, despite = (
        answers_of(model, [{"x": 1}], coverage=0.8)[0].interval
        for model in (specimen("regression"), with_errors(specimen("regression"), range(1, 10)))
    )
    assert exact == despite


@pytest.mark.parametrize(("coverage", "least"), [(0.1, 0.9), (0.7, 0.3), (0.99, 0)])
def test_plausible_classes_are_the_likely_enough_and_never_none(coverage, least):
    model = with_errors(specimen("gaussian"), np.arange(1, 10) / 10)
    for answer in answers_of(model, complete_records(model, 60), coverage=coverage):
        ranked = sorted(zip(chances(answer), model.target.labels, strict=True), reverse=True)
        assert answer.plausible == (
            [label for chance, label in ranked if chance >= least] or [answer.prediction]
        )


@pytest.mark.parametrize("name", SPECIMENS)
def test_reasons_add_up_and_come_largest_first(name):
    model = specimen(name)
    for answer in answers_of(model, [*complete_records(model, 8), {}], explain=True):
        why = answer.explanation
        shares = [entry.contribution for entry in why.contributions]
        assert why.base + sum(shares) == approx(why.score, abs=1e-8)
        assert shares == sorted(shares, key=abs, reverse=True)
        assert {entry.feature for entry in why.contributions} == {column.name for column in model.features}


def test_a_text_column_lists_the_words_that_counted():
    (answer,) = answers_of(specimen("word counts"), [{"note": "Free FREE lunch zzz"}], explain=True)
    note, colour = answer.explanation.contributions
    assert [entry.word for entry in note.words] == ["free", "lunch"]
    assert sum(entry.contribution for entry in note.words) == approx(note.contribution)
    assert colour.words is None


def test_blocks_keep_each_warning_and_refusal_with_its_row(monkeypatch):
    monkeypatch.setattr(predictor, "BLOCK_ROWS", 2)
    records = [{"x": 1, "colour": "red"}] * 2 + [
        {"x": 1, "colour": "teal", "extra": 0},
        {"colour": "red"},
        {"x": 1, "colour": "red"},
    ]
    answers = answers_of(specimen("first level dropped"), records)
    assert [[warning.code for warning in answer.warnings] for answer in answers] == [
        [],
        [],
        ["unknown_key", "unseen_level"],
        ["missing_value"],
        [],
    ]
    with pytest.raises(Refusal, match="Row 4: the prediction overflows"):
        answers_of(specimen("polynomial"), [{"x": 1}] * 3 + [{"x": 1e200}])


def test_warnings_past_the_limit_are_counted(monkeypatch):
    monkeypatch.setattr(predictor, "MOST_WARNINGS", 4)
    listed, counted = answers_of(specimen("numbers"), [{}, {}])
    assert len(listed.warnings) == 3
    assert [(w.code, "3 warnings" in w.message) for w in counted.warnings] == [("warnings_omitted", True)]


def test_an_example_row_comes_from_the_profiles():
    profiles = {
        "x": FeatureProfile(edges=(0.11111, 0.22222, 0.33333, 0.55555), median=0.27777),
        "gappy": FeatureProfile(edges=(2007.0, 2008.0, 2010.0), median=2009.0),
        "colour": FeatureProfile(levels=("blue", "red")),
        "note": FeatureProfile(levels=("see", "you")),
        "day": FeatureProfile(edges=(0.0, 200_000.0), median=100_000.0),
    }
    mixed = example_row(replace(specimen("mixed, three classes"), profiles=profiles))
    assert mixed == {"colour": "blue", "x": 0.278, "note": "see you", "gappy": 2009, "code": None}
    assert example_row(replace(specimen("dates"), profiles=profiles))["day"] == "1970-01-02"
