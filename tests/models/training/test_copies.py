import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.datasets import load_iris

from models.training import preparation
from tests.models.training.tables import indexes, overlapping, prepared, splits_of, trained, warned


def coin_flips(rows, seed=0):
    """Each row has words and a measurement of its own, and nothing predicts `y`."""
    rng = np.random.default_rng(seed)
    notes = [f"note{row} ref{row}" for row in range(rows)]
    return pd.DataFrame({"note": notes, "x": rng.normal(size=rows), "y": rng.choice(["a", "b"], rows)})


def answers(rows, columns, levels, seed=0):
    codes = np.random.default_rng(seed).integers(levels, size=(rows, columns))
    return pd.DataFrame(codes).add_prefix("q")


def shuffled(frame):
    return frame.sample(frac=1, random_state=0, ignore_index=True)


def parted(frame, splits, column):
    return any(set(frame[column][left]) & set(frame[column][right]) for left, right in splits)


@pytest.mark.parametrize("algorithm", ["naive_bayes", "auto"])
def test_copied_coin_flips_score_as_coin_flips(algorithm):
    model = trained(pd.concat([coin_flips(60)] * 4), "y", algorithm, text=["note"])
    assert model.rows == 240
    assert model.assessment.metrics["accuracy"] < 0.65
    assert "75% of the rows" in warned(model)["copied_rows"].message


@pytest.mark.parametrize("rows_at_hand", [10_000, 600])
@pytest.mark.parametrize("features", [["x"], ["note"]])
def test_no_split_or_tuning_fold_parts_copies(monkeypatch, rows_at_hand, features):
    monkeypatch.setattr(preparation, "ROWS_AT_HAND", rows_at_hand)
    once = coin_flips(500)
    frame = shuffled(once.loc[once.index.repeat(1 + once.index % 5)])
    problem, splits = prepared(frame, "y", "naive_bayes", features=features, text=["note"], chunk_rows=400)
    sides = [(indexes(problem, split.training), indexes(problem, split.held_out)) for split in splits]
    assert not parted(frame, sides, "note")
    assert sorted(np.concatenate([held for _, held in sides])) == list(frame.index)
    folds = np.concatenate([chunk.targets.fold for chunk in problem.training(problem.pool).examples])
    assert set(folds) == set(range(5))
    assert frame.assign(fold=folds).groupby("note").fold.nunique().max() == 1


def test_an_oversampled_rare_class_is_kept_together():
    once = overlapping(400).drop(columns="amount").assign(y=["rare"] * 20 + ["usual"] * 380)
    frame = shuffled(pd.concat([once, *[once[:20]] * 18]))
    splits = splits_of(frame, "y", "naive_bayes")
    assert not parted(frame, splits, "a")
    assert [(frame.y[held] == "rare").sum() for _, held in splits] == [76] * 5


def test_a_stacked_table_of_few_combinations_scores_as_the_table_does():
    once = answers(150, 4, 4).astype(str).assign(y=coin_flips(150).y)
    model = trained(shuffled(pd.concat([once] * 4)), "y", "rate")
    assert model.assessment.metrics["accuracy"] < 0.62
    assert "copied_rows" in warned(model)


@pytest.mark.parametrize(
    ("rows", "columns", "levels"), [(400, 1, 40), (600, 3, 6), (300, 8, 2), (2000, 2, 30)]
)
@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("kind", [str, float])
def test_rows_that_are_equal_by_nature_are_split_as_any_others(rows, columns, levels, noise, kind):
    table = answers(rows, columns, levels)
    label = table.sum(axis=1) + noise * np.random.default_rng(1).integers(2, size=rows)
    problem, _ = prepared(table.astype(kind).assign(y=label % 2), "y", "naive_bayes")
    assert problem.pool.size == rows


def test_a_replicated_design_keeps_its_true_score():
    grid = pd.MultiIndex.from_product([list("abcdef"), list("uvwxyz")], names=["p", "q"]).to_frame(
        index=False
    )
    model = trained(pd.concat([grid.assign(y=coin_flips(36).y)] * 6), "y", "rate")
    assert model.assessment.metrics["accuracy"] == approx(1, abs=0.05)
    assert "copied_rows" not in warned(model)


def test_groups_stand_and_copies_across_them_are_named():
    frame = pd.concat([coin_flips(60)] * 2, ignore_index=True).assign(site=np.arange(120) // 10)
    across = trained(frame, "y", "naive_bayes", features=["x"], validation={"group": "site"})
    assert 'different groups of "site"' in warned(across)["copied_rows"].message
    assert not parted(
        frame, splits_of(frame, "y", "gda", features=["x"], validation={"group": "site"}), "site"
    )
    within = trained(frame, "y", "naive_bayes", features=["x"], validation={"group": "note"})
    assert "copied_rows" not in warned(within)


def test_two_coarse_measurements_that_go_together_are_no_copies():
    iris = load_iris(as_frame=True).frame.iloc[:, 2:]
    assert "copied_rows" not in warned(trained(iris, "target", "gda"))
