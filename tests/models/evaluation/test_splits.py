import numpy as np
import pandas as pd
import pytest
from scipy.stats import chisquare
from sklearn.model_selection import TimeSeriesSplit

from models.evaluation.shuffling import permute
from models.training import assessment, census
from tests.models.training.tables import overlapping, prepared, splits_of, trained

TABLE = overlapping(503, classes=3).sort_values("y", ignore_index=True)
GROUPED = TABLE.assign(person=np.random.default_rng(0).integers(40, size=503))


def held_out(frame, target="y", **request):
    return [test.tolist() for _, test in splits_of(frame, target, **request)]


def tuning_folds(frame, **request):
    """The rows of the first split's training side, with the fold that a learner would tune on."""
    problem, splits = prepared(frame, "y", **request)
    (chunk,) = problem.training(splits[-1].training).examples
    return frame.iloc[chunk.targets.index].assign(fold=chunk.targets.fold)


@pytest.mark.parametrize("size", [1, 2, 3, 16, 17, 1000, 70_001])
def test_a_permutation_of_any_size(size):
    assert (
        np.sort(permute(np.arange(size), np.zeros(size, int), np.array([size]), 5)) == np.arange(size)
    ).all()


@pytest.mark.parametrize("lag", [1, 2, 5, 64, 1024])
def test_a_rows_fold_says_nothing_of_its_neighbours(lag):
    fold = permute(np.arange(50_000), np.zeros(50_000, int), np.array([50_000]), seed=0) % 5
    assert chisquare(np.bincount(5 * fold[lag:] + fold[:-lag])).pvalue > 0.001


@pytest.mark.parametrize("folds", [2, 5, 7])
def test_folds_part_the_rows_and_each_class_evenly(folds):
    splits = splits_of(TABLE, "y", validation={"folds": folds})
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(503))
    assert all(sorted([*train, *test]) == list(range(503)) for train, test in splits)
    counts = np.array([TABLE.y[test].value_counts().sort_index() for _, test in splits])
    assert (np.ptp(counts, axis=0) <= 1).all()
    assert np.ptp(counts.sum(axis=1)) <= 1


def test_a_hold_out_is_stratified():
    (test,) = held_out(TABLE, validation={"holdout": 0.3})
    assert len(test) == 151
    assert (abs(TABLE.y[test].value_counts() - 0.3 * TABLE.y.value_counts()) <= 1).all()


def test_many_rows_get_one_hold_out(monkeypatch):
    monkeypatch.setattr(assessment, "MOST_ROWS_FOR_FOLDS", 500)
    measured = trained(TABLE, "y", "naive_bayes").assessment
    assert (measured.validation, measured.metrics["rows"]) == ({"holdout": 0.2}, 101)


@pytest.mark.parametrize("target", ["y", "amount"])
@pytest.mark.parametrize("validation", [{}, {"holdout": 0.2}, {"group": "person"}])
def test_the_seed_shuffles_and_the_chunk_size_does_not(target, validation):
    first = held_out(GROUPED, target, validation=validation)
    assert first == held_out(GROUPED, target, validation=validation, chunk_rows=37)
    assert first != held_out(GROUPED, target, validation=validation, seed=1)


def test_tuning_folds_are_stratified():
    rows = tuning_folds(TABLE)
    assert (np.ptp(pd.crosstab(rows.fold, rows.y).to_numpy(), axis=0) <= 1).all()


@pytest.mark.parametrize("listed", [1000, 10])
@pytest.mark.parametrize("spell", [float, lambda n: np.random.default_rng().choice(["p", "P"]) + str(n)])
def test_a_group_stays_on_one_side(monkeypatch, listed, spell):
    monkeypatch.setattr(census, "_MOST_GROUPS_LISTED", listed)
    frame, request = GROUPED.assign(who=GROUPED.person.map(spell)), {"validation": {"group": "who"}}
    splits = splits_of(frame, "y", chunk_rows=100, **request)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(503))
    assert not any(set(frame.person[train]) & set(frame.person[test]) for train, test in splits)
    rows = tuning_folds(frame, **request)
    assert (rows.groupby("person").fold.nunique().max(), rows.fold.nunique()) == (1, 5)


def test_groups_of_one_class_each_are_stratified():
    frame = GROUPED.assign(y=np.where(GROUPED.person < 5, "ill", "well"))
    for test in held_out(frame, validation={"group": "person"}):
        assert frame.iloc[test].query("y == 'ill'").person.nunique() == 1


def test_folds_in_time_equal_scikit_learns():
    order = TABLE.a.argsort().to_numpy()
    expected = [[sorted(order[side]) for side in split] for split in TimeSeriesSplit(4).split(order)]
    found = splits_of(TABLE, "y", validation={"order_by": "a", "folds": 4}, chunk_rows=50)
    assert [[side.tolist() for side in split] for split in found] == expected


@pytest.mark.parametrize("kept", [1000, 100])
@pytest.mark.parametrize("scheme", [{}, {"holdout": 0.2}])
def test_one_moment_is_never_parted(monkeypatch, kept, scheme):
    monkeypatch.setattr(census, "_TIMES_KEPT", kept)
    frame = GROUPED.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(GROUPED.person, "D"))
    request = {"validation": {"order_by": "day", **scheme}}
    splits = splits_of(frame, "y", chunk_rows=70, **request)
    assert len(splits) == (1 if scheme else 5)
    assert all(frame.day[train].max() < frame.day[test].min() for train, test in splits)
    spans = tuning_folds(frame, **request).groupby("fold").day.agg(["min", "max"])
    assert len(spans) == 2
    assert spans["max"][1] < spans["min"][0]


def test_rows_without_a_time_are_never_held_out():
    frame = TABLE.assign(when=TABLE.a.where(TABLE.index % 3 > 0))
    assert all(frame.when[test].notna().all() for test in held_out(frame, validation={"order_by": "when"}))
