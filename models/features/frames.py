"""A polars frame to `Rows`, without a Python object for each cell."""

import sys
from collections.abc import Sequence

import numpy as np
import polars as pl

from models.cells.column import Column, Folding
from models.features.levels import Levels
from models.features.rows import Rows, number_names
from models.features.words import Words

# Less text is split in Python sooner than numba is loaded, unless it already is.
_BYTES_WORTH_COMPILED_LOOPS = 1_000_000
_ROW_COST_IN_BYTES = 30
_LOOPS = "models.features.word_loops"


def rows_of_frame(frame: pl.DataFrame, columns: Sequence[Column], ngrams: int) -> Rows:
    """The frame holds each column as `cells.series.convert` gives it."""
    names = number_names(columns)
    numbers = pl.DataFrame(
        [frame.get_column(name).alias(str(at)).cast(pl.Float64) for at, name in enumerate(names)]
    )
    return Rows(
        # NumPy's transposing writes in order, and is the quicker for it.
        np.ascontiguousarray(numbers.to_numpy(writable=True)) if names else np.empty((frame.height, 0)),
        names,
        {c.name: levels_of_series(frame.get_column(c.name)) for c in columns if c.type == "category"},
        {c.name: _words(frame.get_column(c.name), ngrams, c.folding) for c in columns if c.type == "text"},
    )


def levels_of_series(series: pl.Series) -> Levels:
    # Categories of its own keep the codes dense, and are freed with the series.
    coded = series.alias("").cast(pl.String).cast(pl.Categorical(pl.Categories.random()))
    distinct = coded.drop_nulls().unique(maintain_order=True)
    physical = distinct.to_physical().to_numpy()
    # The codes that polars gives depend on its threads' timing; ours follow the order of appearance.
    recode = np.full(int(physical.max(initial=0)) + 2, -1, np.int32)
    recode[physical] = np.arange(len(physical))
    codes = recode.take(coded.to_physical().fill_null(len(recode) - 1).to_numpy())
    return Levels(codes, distinct.cast(pl.String).to_list())


def _words(series: pl.Series, ngrams: int, folding: Folding) -> Words:
    texts = series.alias("").cast(pl.String)
    lengths = texts.str.len_bytes().fill_null(0).to_numpy()
    size = int(lengths.sum(dtype=np.int64)) + _ROW_COST_IN_BYTES * len(texts)
    if not size or (size < _BYTES_WORTH_COMPILED_LOOPS and _LOOPS not in sys.modules):
        return Words.of(texts.to_list(), ngrams, folding)
    from models.features.word_loops import count_words

    joined = texts.fill_null("").str.join(" ").cast(pl.Binary).item()
    return count_words(joined, lengths, texts.is_null().to_numpy(), ngrams, folding)
