"""Which spellings are one level or word, in new versions and in those stored under the first rule."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from models.cells.column import Column
from models.features.word_loops import count_words
from models.features.words import Words, split_words
from models.feedback import revise
from models.prediction.predictions import predict
from models.prediction.predictor import Predictor
from models.prediction.reading import RowReader
from tests.models.training.tables import trained

ALIKE = [
    ("İyi", "iyi"),
    ("ＴＯＫＹＯ", "tokyo"),
    ("\u0643\u064a\u0643", "\u06a9\u06cc\u06a9"),
    ("ｶﾞｽ", "ガス"),
]


def scores(model, *rows):
    return predict(model, RowReader.of(model).read(rows).rows).score.tolist()


@pytest.mark.parametrize("algorithm", ["naive_bayes", "rate", "gda", "logistic_regression", "svm"])
@pytest.mark.parametrize(("other", "level"), ALIKE)
def test_two_spellings_are_one_level_in_training_and_predicting(algorithm, other, level):
    mixed = pd.DataFrame({"x": [level, other, level, "z", "z", "z"] * 2, "y": list("aabbba") * 2})
    one, both = (trained(t, "y", algorithm, validation="none") for t in (mixed.replace(other, level), mixed))
    expected = scores(one, {"x": level}) * 2
    assert scores(one, {"x": level}, {"x": other}) == approx(expected)
    assert scores(both, {"x": level}, {"x": other}) == approx(expected)
    if scorer := Predictor(one).scorer:
        assert scorer.answer([other]) == scorer.answer([level])


@pytest.mark.parametrize("algorithm", ["naive_bayes", "rate"])
@pytest.mark.parametrize(("other", "level"), ALIKE)
def test_a_row_is_learned_and_forgotten_in_another_spelling(algorithm, other, level):
    frame = pd.DataFrame({"x": [level, level, "z", "z"], "y": list("abbb")})
    model = trained(frame, "y", algorithm, validation="none")
    learned = revise(model, [{"x": other, "y": "a"}], forget=False).model
    refit = trained(pd.concat([frame, frame[:1]]), "y", algorithm, validation="none")
    assert scores(learned, {"x": level}) == approx(scores(refit, {"x": level}))
    forgotten = revise(learned, [{"x": level, "y": "a"}], forget=True).model
    assert scores(forgotten, {"x": other}) == approx(scores(model, {"x": level}))


def test_emoji_are_words_whatever_their_skin_tone():
    frame = pd.DataFrame({"m": ["parcel 👍🏽", "parcel 😡"], "y": ["good", "bad"]})
    model = trained(frame, "y", "naive_bayes", text=["m"], validation="none")
    assert scores(model, {"m": "👍"}, {"m": "😡😡"}) == approx(np.log([2, 1 / 4]))


def test_the_first_rule_stays_the_default_of_what_was_stored():
    assert Column(name="m", type="text").folding == 1
    assert split_words("İyi 😍 \u0643") == ["i\u0307yi", "\u0643"]


def test_the_compiled_loops_fold_as_python_does():
    texts = ["İyi iyi😍😍", "plain words", "👨‍👩‍👧 🇹🇷 ｶﾞｽ", "\u0643\u064a \u06a9\u06cc"]
    lengths = np.array([len(text.encode()) for text in texts])
    found = count_words(" ".join(texts).encode(), lengths, np.zeros(4, bool), 1, 2), Words.of(texts, 1, 2)
    compiled, plain = (
        sorted(zip(words.owners, (words.vocabulary[code] for code in words.codes), words.counts, strict=True))
        for words in found
    )
    assert compiled == plain
    assert (0, "iyi", 2) in plain


def test_true_and_false_stand_for_ones_and_zeros():
    model = trained(pd.DataFrame({"member": [1, 0, 1, 0], "y": [10.5, 0.5] * 2}), "y", "linear_regression")
    assert scores(model, {"member": True}, {"member": "FALSE"}) == approx([10.5, 0.5])
