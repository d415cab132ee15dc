import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from models.learners.table import LEARNERS
from models.notices import Refusal
from models.training.request import TrainingRequest
from tests.models.training.tables import overlapping, planned

ROWS = np.arange(60)
TABLE = overlapping(60).assign(
    token=[f"t{row}" for row in ROWS], order_id=ROWS + 1, paid=ROWS * 7, same="x", empty=np.nan, debt=ROWS - 5
)


def feature_names(plan):
    return [column.name for column in plan.layout.features]


def test_planning_does_not_load_polars():
    check = "import sys, models.training.plan; sys.exit('polars' in sys.modules or 'numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


@pytest.mark.parametrize(
    ("fields", "place"),
    [
        ({"algorithm": "naive_bayes", "params": {"smothing": 1}}, ("params", "smothing")),
        ({"params": {"l2": 1}}, ("params", "l2")),
        ({"params": [1]}, ("params",)),
        ({"algorithm": "forest"}, ("algorithm",)),
        ({"feature": ["a"]}, ("feature",)),
        ({"validation": {"fold": 3}}, ("validation", "fold")),
        ({"validation": {"folds": 1}}, ("validation", "folds")),
        ({"validation": {"folds": 3, "holdout": 0.2}}, ("validation",)),
        ({"validation": {"group": "a", "order_by": "b"}}, ("validation",)),
        ({"validation": "off"}, ("validation",)),
        ({"class_weight": {"a": 0}}, ("class_weight", "a")),
        ({"class_weight": "even"}, ("class_weight",)),
    ],
)
def test_a_bad_field_is_named_once(fields, place):
    with pytest.raises(ValidationError) as raised:
        TrainingRequest(target="y", **fields)
    assert [error["loc"] for error in raised.value.errors()] == [place]


@pytest.mark.parametrize("validation", ["none", {"holdout": 0.3, "group": "g"}])
@pytest.mark.filterwarnings("error")
def test_a_request_survives_json(validation):
    fields = {"params": {"C": 2}, "validation": validation, "positive": 1, "class_weight": {"1": 2}}
    request = TrainingRequest(target="y", algorithm="svm", **fields)
    assert TrainingRequest.model_validate_json(request.model_dump_json()) == request


def test_the_schema_has_each_algorithms_params():
    fields = TrainingRequest.model_json_schema()["properties"]
    assert set(fields["algorithm"]["enum"]) == {"auto", *LEARNERS}
    assert len(fields["params"]["anyOf"]) == 1 + len(LEARNERS)


def test_identifiers_and_constants_are_left_out_unless_named():
    plan = planned(TABLE, "y", "naive_bayes")
    assert feature_names(plan) == ["a", "b", "c", "shade", "amount", "paid", "debt"]
    assert {notice.column: notice.code for notice in plan.warnings} == {
        "token": "identifier",
        "order_id": "identifier",
        "same": "constant_column",
        "empty": "constant_column",
    }
    named = planned(TABLE, "y", "naive_bayes", features=["token", "same", "token"])
    assert (feature_names(named), named.warnings) == (["token", "same"], ())


@pytest.mark.parametrize(
    "name", ["id", "ID", "PassengerId", "customer_id", "Row No.", "Unnamed: 0", "userid"]
)
def test_a_counter_named_like_an_id(name):
    assert name not in feature_names(planned(TABLE.assign(**{name: ROWS}), "y", "naive_bayes"))


@pytest.mark.parametrize("name", ["paid", "humid", "year", "width", "price_index", "number_sold"])
def test_other_whole_numbers_are_features(name):
    assert name in feature_names(planned(TABLE.assign(**{name: ROWS * 7}), "y", "naive_bayes"))


def test_few_distinct_levels_text_and_flags_are_features():
    assert "token" in feature_names(planned(TABLE[:19], "y", "naive_bayes"))
    assert "token" in feature_names(planned(TABLE, "y", "naive_bayes", types={"token": "text"}))
    assert "flag" in feature_names(planned(TABLE.assign(flag=["x", None] * 30), "y", "naive_bayes"))


def test_names_match_in_any_case_and_only_needed_columns_are_read():
    plan = planned(TABLE, " Y", "naive_bayes", features=["A"], weight="PAID", validation={"group": "Token"})
    assert plan.columns == ("y", "a", "paid", "token")


def test_weight_and_group_columns_are_not_features_by_default():
    plan = planned(TABLE, "y", "naive_bayes", exclude=["a"], weight="paid", validation={"group": "shade"})
    assert feature_names(plan) == ["b", "c", "amount", "debt"]


@pytest.mark.parametrize(
    ("values", "fields", "classes", "warns"),
    [
        (ROWS % 2, {}, 2, False),
        (ROWS % 4, {}, 4, True),
        (ROWS % 4, {"task": "regression"}, 0, False),
        (ROWS % 20, {}, 0, False),
        (ROWS % 20, {"task": "classification"}, 20, False),
        (ROWS % 20, {"types": {"y": "category"}}, 20, False),
        (ROWS % 4 / 2, {}, 0, False),
    ],
)
def test_the_task_of_a_number_target(values, fields, classes, warns):
    plan = planned(pd.DataFrame({"x": ROWS / 7, "y": values}), "y", **fields)
    assert (plan.outline.classes, bool(plan.warnings)) == (classes, warns)


@pytest.mark.parametrize(
    ("target", "algorithm", "fields", "words"),
    [
        ("shad", "auto", {}, 'Did you mean "shade"'),
        ("y", "auto", {"features": ["nope"]}, '"features" names "nope"'),
        ("y", "auto", {"exclude": ["nope"]}, '"exclude" names "nope"'),
        ("y", "auto", {"types": {"nope": "text"}}, '"types" names "nope"'),
        ("y", "auto", {"features": ["y"]}, "is the target"),
        ("y", "auto", {"features": ["a"], "exclude": ["a"]}, "in both"),
        ("y", "auto", {"exclude": ["a", "b", "c", "shade", "amount", "paid", "debt"]}, "No column is left"),
        ("y", "auto", {"params": {"metric": "rmse"}}, "log_loss"),
        ("y", "linear_regression", {}, "predicts numbers"),
        ("y", "svm", {"task": "regression"}, "is for classification"),
        ("same", "svm", {}, "only one class"),
        ("empty", "auto", {}, "empty in every row"),
        ("amount", "naive_bayes", {}, "linear_regression"),
        ("token", "auto", {}, "too many"),
        ("shade", "svm", {"positive": "red"}, "two classes"),
        ("y", "svm", {"positive": "maybe"}, 'Choose from "n", "o"'),
        ("y", "svm", {"class_weight": {"maybe": 2}}, '"class_weight" names "maybe"'),
        ("amount", "auto", {"class_weight": "balanced"}, "regression"),
        ("y", "auto", {"weight": "shade"}, "column of numbers"),
        ("y", "auto", {"weight": "debt"}, "0 or more"),
        ("y", "auto", {"validation": {"order_by": "shade"}}, "dates or numbers"),
        ("y", "auto", {"validation": {"group": "same"}}, "at least 2"),
        ("y", "auto", {"validation": {"group": "shade", "folds": 4}}, "at least 4"),
        ("y", "auto", {"validation": "none", "learning_curve": True}, "needs held-out rows"),
        ("y", "auto", {"features": ["empty"], "missing": "drop"}, "no rows"),
        ("y", "auto", {"polynomial": 20}, '"polynomial"'),
    ],
)
def test_what_is_refused_before_any_row_is_read(target, algorithm, fields, words):
    with pytest.raises(Refusal, match=words):
        planned(TABLE, target, algorithm, **fields)


@pytest.mark.parametrize(
    ("name", "values", "kept"),
    [
        ("column_1", ROWS + 1, False),
        ("column_1", np.delete(np.arange(90), np.s_[::3]), False),
        ("column_4", ROWS[::-1], False),
        ("column_1", ROWS + 10_001, False),
        ("Unnamed: 0", ROWS % 30, False),
        ("__index_level_0__", ROWS, False),
        ("column_1", ROWS + 1950, True),
        ("column_1", ROWS**3, True),
        ("column_1", ROWS % 30, True),
        ("month", ROWS + 1, True),
    ],
)
def test_row_numbers_without_a_name_of_their_own(name, values, kept):
    assert (name in feature_names(planned(TABLE.assign(**{name: values}), "y", "naive_bayes"))) == kept


def test_a_count_that_is_the_only_column_is_used_with_a_warning():
    plan = planned(pd.DataFrame({"column_1": ROWS, "column_2": ROWS**0.5}), "column_2")
    assert (feature_names(plan), plan.warnings[0].code) == (["column_1"], "identifier_as_feature")


def test_the_time_column_as_a_feature_warns_until_it_is_excluded_or_named():
    table, fields = TABLE[["a", "b", "paid", "y"]], {"validation": {"order_by": "paid"}}
    (notice,) = planned(table, "y", exclude=["b"], **fields).warnings
    assert (notice.code, notice.remedy.set) == ("order_by_as_feature", {"exclude": ["b", "paid"]})
    assert not planned(table, "y", **notice.remedy.set, **fields).warnings
    assert not planned(table, "y", features=["paid"], **fields).warnings


@pytest.mark.parametrize("algorithm", ["auto", "linear_regression"])
@pytest.mark.parametrize(
    ("values", "code"), [(2.5, "constant_target"), (7, "constant_target"), (ROWS, "identifier_target")]
)
def test_a_number_target_with_nothing_to_learn(algorithm, values, code):
    plan = planned(pd.DataFrame({"x": ROWS / 7, "id": values}), "id", algorithm)
    assert [notice.code for notice in plan.warnings] == [code]
