import tracemalloc

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import asdict

from models.features.design import Design
from models.learners.svm import LEARNER
from models.packing import pack, unpack
from models.scores.kernel import KernelScore, SparseTerms
from models.solvers.kernels import Kernel
from tests.models.frames import model_of, rows_of, training_of
from tests.models.margin_data import messages, overlapping, rows_for, scores_of


def by_hand(kernel, support, weights, frame, centre=0.0):
    """An unstandardised score whose typical row is (centre, centre), and the frame's rows."""
    around = pd.DataFrame({"u": [centre - 1, centre + 1], "v": [centre - 1, centre + 1], "y": ["a", "b"]})
    training = training_of(around, "y", standardize=False)
    encoder = training.encoder(drop_first=False)
    score = KernelScore.of(encoder, kernel, Design(np.array(support, float)), np.c_[weights], np.array([0.5]))
    return score, rows_of(pd.DataFrame(frame, columns=["u", "v"]), training.features)


@pytest.mark.parametrize(
    ("kernel", "typical", "value", "shares"),
    [
        # xᵀz goes from 0 to 3 + 2.
        (Kernel("polynomial", 1.0, 2, 1.0), 1, 36, [3 / 5, 2 / 5]),
        # The squared distances go from 1 and 4 to 4 and 1: they cancel, at the slope that exp has there.
        (Kernel("rbf", 0.2), np.exp(-1), np.exp(-1), None),
    ],
)
def test_a_score_and_its_split_by_hand(kernel, typical, value, shares):
    score, rows = by_hand(kernel, [[1, 2]], [2.0], [[3, 1]])
    why = score.explain(rows, np.zeros(1, int))
    expected = 2 * (value - typical) * np.array(shares) if shares else 2 * value * np.array([-0.6, 0.6])
    assert score.scores(rows)[0] == pytest.approx([0.5 + 2 * value])
    assert why.base == pytest.approx([0.5 + 2 * typical])
    assert [why.by_column["u"][0], why.by_column["v"][0]] == pytest.approx(expected)


def test_rbf_keeps_its_digits_far_from_the_centre():
    score, rows = by_hand(Kernel("rbf", 1.0), [[1e9, 0], [-1e9, 0]], [1.0, -1.0], [[1e9 + 1, 0], [1e200, 0]])
    with np.errstate(over="ignore"):
        assert score.scores(rows)[:, 0] == pytest.approx([0.5 + np.exp(-1), 0.5], rel=1e-12)


@pytest.mark.parametrize("kernel", ["rbf", "polynomial"])
def test_explanations_add_up_over_every_kind_of_column(kernel):
    frame = messages(1500, classes=3).assign(
        shop=lambda rows: [f"s{at % 130}" for at in rows.index], age=np.arange(1500)
    )
    model = model_of(LEARNER, training_of(frame[:300], "y", text=["note"], polynomial=2), kernel=kernel)
    frame.loc[::7, ["shop", "town"]] = "unseen"
    scores = scores_of(model, frame)
    why = model.fit.score.explain(rows_for(model, frame), scores.argmax(axis=1))
    assert set(why.by_column) == {"note", "size", "town", "shop", "age"}
    assert why.base + sum(why.by_column.values()) == pytest.approx(scores.max(axis=1), rel=1e-9, abs=1e-9)
    assert (why.by_column["shop"][::7] == 0).all()
    words = dict(why.by_word["note"].of_row(1499))
    assert set(words) <= set(frame.note[1499].split())
    assert sum(words.values()) == pytest.approx(why.by_column["note"][1499])
    assert scores_of(model, frame[9:10])[0] == pytest.approx(scores[9], abs=1e-12)
    assert np.array_equal(scores_of(unpack(pack(model)), frame), scores)
    assert scores_of(model, frame[:0]).shape == (0, 3)


def test_a_large_batch_never_holds_its_kernel_matrix():
    rng = np.random.default_rng(0)
    score, rows = by_hand(
        Kernel("rbf", 1.0), rng.normal(size=(2000, 2)), np.ones(2000), rng.normal(size=(10_000, 2))
    )
    tracemalloc.start()
    score.scores(rows)
    score.explain(rows, np.zeros(10_000, int))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2000 * 10_000 / 4


def test_an_imported_score_is_checked():
    dense = asdict(model_of(LEARNER, training_of(overlapping(30), "y"), kernel="rbf").fit.score)
    text = asdict(model_of(LEARNER, training_of(messages(30), "y", text=["note"]), kernel="rbf").fit.score)
    values, terms, starts = asdict(text["sparse"]).values()
    for broken in (
        dense | {"dense": dense["dense"][1:]},
        dense | {"bias": np.zeros(2)},
        dense | {"sparse": text["sparse"]},
        text | {"sparse": SparseTerms(values, terms + 10**6, starts)},
        text | {"sparse": SparseTerms(values, -terms, starts)},
        text | {"sparse": SparseTerms(values, terms, np.r_[0, 10**6, starts[2:]])},
    ):
        with pytest.raises(ValueError, match=r"shape|sparse|term|starts"):
            KernelScore(**broken)
    with pytest.raises(ValueError, match="degree"):
        Kernel("polynomial", 1.0, 10**9)
