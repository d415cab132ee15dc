from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

from tests.models.learners.class_frames import fitted, mixed_frame, rows_for

COUNTED = {"flag": "bernoulli", "calls": "multinomial", "mails": "multinomial", "v": "buckets"}


def explained(model, frame, output=0):
    return model.fit.score.explain(rows_for(model, frame), np.full(len(frame), output))


@pytest.mark.parametrize("classes", ["ab", "abc"])
@pytest.mark.parametrize(
    ("algorithm", "params", "columns"),
    [
        ("naive_bayes", {"likelihoods": COUNTED}, []),
        ("naive_bayes", {"likelihoods": COUNTED, "smoothing": 0}, []),
        ("naive_bayes", {"likelihoods": COUNTED, "smoothing": 0, "text": "bernoulli"}, []),
        ("gda", {"covariance": "per_class"}, ["note"]),
    ],
)
def test_explanations_add_up_for_every_output(algorithm, params, columns, classes):
    frame = mixed_frame(classes=classes, gaps=0.1).drop(columns=columns)
    model = fitted(algorithm, frame[:120], params, polynomial=2)
    scores = model.fit.score.scores(rows_for(model, frame))
    for output, expected in enumerate(scores.T):
        explanation = explained(model, frame, output)
        assert set(explanation.by_column) == set(frame) - {"y"}
        assert explanation.base + sum(explanation.by_column.values()) == pytest.approx(
            expected, rel=1e-10, abs=1e-8
        )


def test_a_quadratic_score_is_split_by_shapley_values():
    frame = mixed_frame(classes="ab")[["u", "v", "calls", "y"]]
    model, names = fitted("gda", frame, {"covariance": "per_class"}), ["u", "v", "calls"]

    def score(known):
        return model.fit.score.scores(
            rows_for(model, frame[:1].assign(**dict.fromkeys(set(names) - set(known))))
        )[0, 0]

    for name in names:
        gains = [
            score(order[: order.index(name) + 1]) - score(order[: order.index(name)])
            for order in permutations(names)
        ]
        assert explained(model, frame[:1]).by_column[name][0] == pytest.approx(np.mean(gains))


def test_the_word_that_rules_a_class_out_is_blamed():
    frame = pd.DataFrame({"note": ["the cat", "the dog"], "c": ["x", "x"], "y": ["a", "b"]})
    explanation = explained(fitted("naive_bayes", frame, {"smoothing": 0}), frame[1:])
    words = dict(explanation.by_word["note"].of_row(0))
    assert words["dog"] == pytest.approx(1000)
    assert explanation.by_column["note"][0] == pytest.approx(sum(words.values()))
    assert explanation.by_column["c"][0] == 0


def test_a_score_whose_parts_disagree_is_refused():
    score = fitted("naive_bayes", mixed_frame()[["u", "y"]]).fit.score
    with pytest.raises(ValueError, match="positive"):
        replace(score, positive=1)
    with pytest.raises(ValueError, match="negative"):
        replace(score.bells[0], precisions=-score.bells[0].precisions)


def test_a_batch_too_wide_to_encode_at_once_scores_as_its_rows_do():
    frame = mixed_frame(600)[["u", "y"]].assign(shop=[f"s{row % 150}" for row in range(600)])
    model = fitted("gda", frame, {"covariance": "per_class", "shrinkage": 0.5})
    rows, score = rows_for(model, frame), model.fit.score
    assert score.scores(rows.take(np.arange(7200) % 600)) == pytest.approx(
        np.tile(score.scores(rows), (12, 1))
    )
