"""A polars frame to `Rows`, without a Python object for each cell."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import polars as pl

from models.cells.column import Column
from models.features.levels import Levels
from models.features.rows import Rows, number_names
from models.features.words import Words, gather_runs, split_words


def rows_of_frame(frame: pl.DataFrame, columns: Sequence[Column], ngrams: int) -> Rows:
    """The frame holds each column as `cells.series.convert` gives it."""
    names = number_names(columns)
    numbers = pl.DataFrame([frame.get_column(name).cast(pl.Float64) for name in names])
    return Rows(
        numbers.to_numpy(order="c") if names else np.empty((frame.height, 0)),
        names,
        {c.name: levels_of_series(frame.get_column(c.name)) for c in columns if c.type == "category"},
        {c.name: _words(frame.get_column(c.name), ngrams) for c in columns if c.type == "text"},
    )


def levels_of_series(series: pl.Series) -> Levels:
    # Categories of its own keep the codes dense, and are freed with the series.
    coded = series.cast(pl.String).cast(pl.Categorical(pl.Categories.random()))
    distinct = coded.drop_nulls().unique(maintain_order=True)
    physical = distinct.to_physical().to_numpy()
    # The codes that polars gives depend on its threads' timing; ours follow the order of appearance.
    recode = np.full(int(physical.max(initial=0)) + 2, -1, np.int32)
    recode[physical] = np.arange(len(physical))
    codes = recode[coded.to_physical().fill_null(len(recode) - 1).to_numpy()]
    return Levels(codes, distinct.cast(pl.String).to_list())


def _words(series: pl.Series, ngrams: int) -> Words:
    """Split on spaces in polars, then find the words of each distinct piece once."""
    split = series.cast(pl.String).fill_null("").str.split(" ")
    pieces = levels_of_series(split.explode())
    piece_words = [split_words(piece) for piece in pieces.names]
    known: dict[str, int] = {}
    piece_codes = np.array([known.setdefault(word, len(known)) for word in chain(*piece_words)], np.int64)
    piece_starts = np.cumsum([0, *map(len, piece_words)])
    starts, entries = gather_runs(piece_starts, pieces.codes)
    row_ends = starts[np.cumsum(split.list.len().to_numpy(), dtype=np.int64)]
    owners = np.repeat(np.arange(len(series)), np.diff(row_ends, prepend=0))
    return Words.count(owners, piece_codes[entries], list(known), series.is_null().to_numpy(), ngrams)
