import numpy as np
import pandas as pd
import pytest
from pytest import approx

from models.evaluation.drift import Drift, profile_features
from tests.models.frames import columns_of, rows_of


def drift(then, now, text=()):
    columns = columns_of(then, text)
    profiles = profile_features(columns, rows_of(then, columns, ngrams=2))
    halves = [Drift.of(profiles, rows_of(part, columns, ngrams=2)) for part in (now[:7], now[7:])]
    return halves[0].merge(halves[1]).indexes(profiles)


def stability(then, now):
    return approx(float(np.subtract(now, then) @ np.log(np.divide(now, then))))


def test_numbers_are_binned_by_their_training_deciles():
    then, now = np.arange(100.0), np.r_[np.arange(100.0), np.full(100, 1e6)]
    assert drift(pd.DataFrame({"x": then}), pd.DataFrame({"x": now})) == {
        "x": stability([0.1] * 10, [0.05] * 9 + [0.55])
    }


@pytest.mark.parametrize(("usual", "rare"), [(0, 1), (1, 0), (5, None), ("a", "b"), ("a", None)])
def test_a_rare_value_that_becomes_common(usual, rare):
    then, now = (pd.DataFrame({"x": [usual] * (100 - count) + [rare] * count}) for count in (2, 40))
    assert drift(then, now) == {"x": stability([0.98, 0.02], [0.6, 0.4])}


def test_the_same_rows_have_not_drifted_and_others_have():
    then = pd.DataFrame(
        {
            "shade": ["Red", "red", "blue", None] * 5,
            "day": pd.date_range("2024-01-01", periods=20),
            "note": ["a fine day", "a bad day", None, "fine"] * 5,
            "same": 1,
        }
    )
    assert drift(then, then.assign(shade=then.shade.str.upper()), ["note"]) == dict.fromkeys(then, 0)
    now = then.assign(shade="green", day=then.day + pd.Timedelta(days=90), note="other words", same=0)
    assert min(drift(then, now, ["note"]).values()) > 1


def test_profiles_list_the_commonest_levels_first():
    frame = pd.DataFrame({"x": [f"l{n}" for n in range(30) for _ in range(n)]})
    (profile,) = profile_features(columns_of(frame), rows_of(frame, columns_of(frame))).values()
    assert profile.levels == tuple(f"l{n}" for n in range(29, 9, -1))
    assert profile.shares[-2:] == approx((45 / 435, 0))
