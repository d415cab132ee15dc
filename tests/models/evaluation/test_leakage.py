import numpy as np
import pytest

from models.evaluation.leakage import find_leaks
from tests.models.training.tables import overlapping, prepared, trained, warned

TABLE = overlapping().sort_values("y", ignore_index=True).assign(pair=lambda frame: frame.index * 7 % 200)
NOISE = np.random.default_rng(1).random(400)
IS_O = TABLE.y == "o"


def leaking(frame, target, **request):
    algorithm = "linear_regression" if target == "amount" else "naive_bayes"
    problem, _ = prepared(frame, target, algorithm, **request)
    columns = [facts.column for facts in problem.outline.features]
    return [notice.column for notice in find_leaks(problem.target, columns, problem.sample)]


@pytest.mark.parametrize(
    ("target", "column"),
    [
        ("y", np.where(IS_O, "closed", "open")),
        ("y", np.where((TABLE.index == 5) != IS_O, "closed", "open")),
        ("y", IS_O + NOISE / 2),
        ("y", np.where(IS_O, NOISE, np.nan)),
        ("amount", 1.19 * TABLE.amount + NOISE / 100),
        ("amount", np.exp(TABLE.amount)),
    ],
)
def test_a_column_that_gives_the_target_away(target, column):
    assert leaking(TABLE.assign(after=column), target) == ["after"]


def test_the_model_warns_and_keeps_the_column():
    model = trained(TABLE.assign(after=IS_O * 1), "y", "naive_bayes", features=["a", "after"])
    assert warned(model)["leakage"].column == model.features[1].name == "after"


def test_a_word_that_gives_the_class_away():
    notes = TABLE.shade + np.where(IS_O, " ticket refunded", " ticket")
    assert leaking(TABLE.assign(note=notes), "y", text=["note"]) == ["note"]
    assert leaking(TABLE.assign(note=TABLE.shade + " ticket"), "y", text=["note"]) == []


@pytest.mark.parametrize("target", ["y", "amount"])
def test_strong_columns_constants_and_rare_levels_do_not(target):
    frame = TABLE.assign(strong=IS_O + NOISE * 1.2, same=1, token=TABLE.index.astype(str))
    features = ["a", "strong", "same", "token", "pair"]
    assert leaking(frame, target, features=features, types={"pair": "category"}) == []


def test_a_rare_class_does_not_make_every_column_leak():
    assert leaking(TABLE.assign(y=np.where(NOISE < 0.02, "fraud", "fine")), "y") == []
