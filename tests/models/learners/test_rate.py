from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from scipy import integrate, optimize, stats

from models.learners.rate import LEARNER
from models.model import Target
from models.notices import Refusal
from tests.models.frames import model_of, training_of
from tests.models.learners.class_frames import chances, check, described, fitted, rows_for

ADS = pd.DataFrame({"ad": list("aaab"), "y": ["yes", "yes", "no", "no"]})


def rate(frame, prior=2, **options):
    return fitted("rate", frame, {"prior": prior}, **options)


def from_counts(wins, losses, prior=2):
    groups, weight = [f"g{at:05}" for at in range(len(wins))], np.concatenate([wins, losses])
    frame = pd.DataFrame({"ad": groups * 2, "y": np.repeat(["yes", "no"], len(wins))})
    return rate(frame[weight > 0], prior, weight=weight[weight > 0])


def column(model, figure):
    return np.array([group[figure]["yes"] for group in described(model)["groups"]])


def test_four_losses_leave_a_chance_of_one_in_six():
    frame = pd.DataFrame({"y": ["loss"] * 4})
    training = training_of(frame, "y")
    training = replace(training, target=Target(training.target.column, ("loss", "win"), 1))
    model = model_of(LEARNER, training, prior={"WIN": 2, "loss": 2})
    assert chances(model, frame)[0, 1] == pytest.approx(1 / 6)


@pytest.mark.parametrize(
    ("prior", "expected"),
    [
        ({"yes": 3, "no": 5}, [4 / 9, 2 / 7, 2 / 6]),
        (2, [3 / 5, 1 / 3, 1 / 2]),
        (1, [2 / 3, 0, 1 / 2]),
        (0.5, [2.5 / 4, 0.5 / 2, 1 / 2]),
        ({"yes": 3}, [4 / 6, 2 / 4, 2 / 3]),
    ],
)
def test_each_group_gets_its_map_and_an_unseen_one_the_prior_s(prior, expected):
    answer = chances(rate(ADS, prior), pd.DataFrame({"ad": [" A", "b", "new"]}))[:, 1]
    assert answer == pytest.approx(expected, rel=1e-12, abs=0)


def test_an_outcome_that_the_prior_leaves_out_is_named():
    assert '"no"' in rate(ADS, {"yes": 3}).fit.warnings[0].message


def test_groups_are_combinations_and_a_gap_is_a_level():
    frame = pd.DataFrame({"p": ["x", "x", "z", "X"], "q": ["m", None, "m", "m"], "y": list("abca")})
    model, probe = rate(frame, chunk_rows=3), pd.DataFrame({"p": ["x", "x", "z"], "q": ["m", None, None]})
    assert chances(model, probe) == pytest.approx(np.array([[0.6, 0.2, 0.2], [0.25, 0.5, 0.25], [1 / 3] * 3]))
    assert [row for row, _ in model.fit.score.doubts(rows_for(model, probe))] == [2]
    groups = [tuple(group["group"].values()) for group in described(model)["groups"]]
    assert groups == [("x", "m"), ("x", None), ("z", "m")]


def test_a_group_s_figures():
    first = described(rate(ADS))["groups"][0]
    assert first["counts"] == {"no": 1, "yes": 2}
    assert [first[name]["yes"] for name in ("mle", "map", "posterior_mean")] == pytest.approx(
        [2 / 3, 3 / 5, 4 / 7]
    )
    assert first["credible_interval"]["yes"] == pytest.approx(stats.beta(4, 3).interval(0.95))


@pytest.mark.parametrize(
    ("wins", "losses", "prior"),
    [([2, 0, 30, 30], [1, 1, 25, 25], 2), ([5000, 5100, 1], [1e6, 1e6, 150], 1), ([0, 1, 3], [4, 0, 0], 0.5)],
)
def test_the_chance_of_being_best_equals_the_integral(wins, losses, prior):
    laws = [stats.beta(win + prior, loss + prior) for win, loss in zip(wins, losses, strict=True)]
    shares = np.linspace(0, 1, 20_001)

    def chance(own):
        return integrate.trapezoid(
            np.prod([law.cdf(own.ppf(shares)) for law in laws if law is not own], 0), shares
        )

    found = column(from_counts(wins, losses, prior), "chance_of_best")
    assert found == pytest.approx([chance(law) for law in laws], abs=1e-4)
    assert found.sum() == pytest.approx(1)


def simulated(groups, seed):
    rng = np.random.default_rng(seed)
    truth, sizes = rng.beta(3, 9, groups), rng.integers(1, 60, groups)
    wins = rng.binomial(sizes, truth)
    return truth, wins, sizes - wins


@pytest.mark.parametrize("seed", range(3))
def test_credible_intervals_cover(seed):
    truth, wins, losses = simulated(1500, seed)
    low, high = column(from_counts(wins, losses, {"yes": 3, "no": 9}), "credible_interval").T
    assert ((low < truth) & (truth < high)).mean() == pytest.approx(0.95, abs=0.02)


def test_auto_maximises_the_beta_binomial_likelihood():
    _, wins, losses = simulated(400, 0)
    best = optimize.minimize(
        lambda logs: -stats.betabinom.logpmf(wins, wins + losses, *np.exp(logs)).sum(),
        [0, 0],
        method="Nelder-Mead",
    )
    prior = from_counts(wins, losses, "auto").fit.params["prior"]
    assert [prior["yes"], prior["no"]] == pytest.approx(np.exp(best.x), rel=2e-3)


def test_auto_pools_groups_that_do_not_differ():
    model = from_counts([10] * 8 + [11, 9], [30] * 8 + [29, 31], "auto")
    assert column(model, "map") == pytest.approx(np.full(10, 0.25), abs=0.005)


def test_the_map_tends_to_the_mle():
    gaps = [abs(column(from_counts([n], [3 * n], 9), "map")[0] - 1 / 4) for n in (1e2, 1e4, 1e6)]
    assert gaps[0] > 90 * gaps[1] > 8100 * gaps[2] > 0


@pytest.mark.parametrize("prior", [0, -1, "flat", {"yes": 0}, {"yes": 1, "YES ": 2}, {"": 1}])
def test_an_impossible_prior_is_refused(prior):
    with pytest.raises(ValidationError):
        LEARNER.params(prior=prior)


def test_only_categories_make_groups():
    with pytest.raises(Refusal, match='"age" is a number column'):
        check("rate", ADS.assign(age=range(4)))
    with pytest.raises(Refusal, match="fitted from groups"):
        check("rate", ADS[["y"]], {"prior": "auto"})
