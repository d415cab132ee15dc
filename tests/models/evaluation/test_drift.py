import numpy as np
import pandas as pd
import pytest
from pytest import approx

from models.evaluation.drift import Drift, profile_features
from models.model import FeatureProfile
from tests.models.frames import columns_of, rows_of


def drift(then, now, text=()):
    columns = columns_of(then, text)
    profiles = profile_features(columns, rows_of(then, columns, ngrams=2))
    halves = [Drift.of(profiles, rows_of(part, columns, ngrams=2)) for part in (now[:7], now[7:])]
    return halves[0].merge(halves[1]).indexes(profiles)


def stability(then, now):
    return approx(float(np.subtract(now, then) @ np.log(np.divide(now, then))))


def test_numbers_are_binned_by_their_training_deciles():
    then, now = np.arange(100.0), np.r_[np.arange(100.0), np.full(100, 99.0)]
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
    assert drift(then, then.assign(shade=then.shade.str.upper()), ["note"]) == approx(dict.fromkeys(then, 0))
    now = then.assign(shade="green", day=then.day + pd.Timedelta(days=90), note="other words", same=0)
    assert min(drift(then, now, ["note"]).values()) > 1


def test_profiles_list_the_commonest_levels_first():
    frame = pd.DataFrame({"x": [f"l{n}" for n in range(30) for _ in range(n)]})
    (profile,) = profile_features(columns_of(frame), rows_of(frame, columns_of(frame))).values()
    assert profile.levels == tuple(f"l{n}" for n in range(29, 9, -1))
    assert profile.shares[-3:] == approx((45 / 435, 0, 0))


SPREADS = {
    "mostly zeros": lambda rng, rows: rng.lognormal(size=rows) * (rng.random(rows) < 0.08),
    "zeros and two amounts": lambda rng, rows: rng.choice([0, 30, 90], rows, p=[0.92, 0.05, 0.03]),
    "zeros in the middle": lambda rng, rows: rng.normal(size=rows) * (rng.random(rows) < 0.08),
    "counts": lambda rng, rows: rng.poisson(0.07, rows),
    "long tail": lambda rng, rows: rng.lognormal(size=rows),
}


@pytest.mark.parametrize("spread", SPREADS.values(), ids=SPREADS)
def test_a_change_in_the_top_few_rows_shows_and_fresh_rows_do_not(spread):
    rng = np.random.default_rng(0)
    then, now = (pd.DataFrame({"x": spread(rng, 1000)}) for _ in range(2))
    assert drift(then, now)["x"] < 0.06
    assert drift(then, now.mask(now.abs() > now.abs().quantile(0.9), now * 20))["x"] > 0.25


def test_a_tied_value_that_moves_shows_and_rounding_does_not():
    then = pd.DataFrame({"x": [0.7] * 90 + [30] * 10})
    assert drift(then, then.replace(0.7, 5))["x"] > 1
    assert drift(then, then.astype("float32"))["x"] == 0


def zipf_texts(rng, rows, prefix="w", words=10):
    return [" ".join(f"{prefix}{rank}" for rank in rng.zipf(1.3, words)) for _ in range(rows)]


@pytest.mark.parametrize(("words", "copies"), [(1, 1), (10, 1), (10, 3)])
def test_unseen_levels_and_words_show_beyond_those_that_fresh_rows_bring(words, copies):
    rng, text = np.random.default_rng(0), ["x"] * (words > 1)
    then, fresh = (pd.DataFrame({"x": zipf_texts(rng, 1500, words=words)}) for _ in range(2))
    mixed = pd.concat([fresh[:1050], pd.DataFrame({"x": zipf_texts(rng, 450, "other", min(words, 2))})])
    then = pd.concat([then] * copies)
    assert drift(then, then, text)["x"] == approx(0)
    assert drift(then, fresh, text)["x"] < 0.06
    assert drift(then, mixed, text)["x"] > 0.25


def test_profiles_of_the_first_release_keep_their_bins():
    frame = pd.DataFrame({"x": [0, 0, 0, 7], "note": ["a a b", "b", "c", None], "shade": list("rrgb")})
    profiles = {
        "x": FeatureProfile(edges=(5.0,), shares=(0.5, 0.5, 0)),
        "note": FeatureProfile(levels=("a",), shares=(0.5, 0.25, 0.25)),
        "shade": FeatureProfile(levels=("R",), shares=(0.9, 0.1, 0)),
    }
    assert Drift.of(profiles, rows_of(frame, columns_of(frame, ["note"]))).indexes(profiles) == {
        "x": stability([0.5, 0.5], [0.75, 0.25]),
        "note": stability([0.5, 0.25, 0.25], [2 / 6, 3 / 6, 1 / 6]),
        "shade": stability([0.9, 0.1], [0.5, 0.5]),
    }
