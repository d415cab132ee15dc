import numpy as np
import polars as pl
import pytest

from models.cells.column import Column
from models.features.frames import rows_of_frame
from models.features.words import Words

AWKWARD = [
    None,
    "",
    " ",
    "Drugs! Buy DRUGS_2 now",
    "a\tb\nc\0d",
    "Straße STRASSE, ﬁn",
    "很喜欢 this 书",
    "हिन्दी",
    "a<\u0338b \u0301c",
]


def by_row(words):
    entries = zip(words.owners.tolist(), words.codes.tolist(), words.counts.tolist(), strict=True)
    return sorted((row, words.vocabulary[code], count) for row, code, count in entries)


@pytest.mark.parametrize("ngrams", [1, 2])
@pytest.mark.parametrize("extra", [AWKWARD[:5], AWKWARD])
def test_a_large_column_has_the_words_of_its_texts_one_by_one(extra, ngrams):
    # More distinct words than the first hash table holds.
    numbers = np.random.default_rng(0).integers(90_000, size=(300, 200))
    texts = [*extra, *(", ".join(f"Word_number{n}" for n in row) + " again AGAIN" for row in numbers), *extra]
    columns = [Column(name="note", type="text")]
    words, expected = (
        rows_of_frame(pl.DataFrame({"note": texts}), columns, ngrams).words["note"],
        Words.of(texts, ngrams),
    )
    assert by_row(words) == by_row(expected)
    assert words.missing.tolist() == expected.missing.tolist()
