"""Find the columns that alone give the target away."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy

from models.arrays import Floats, Ints
from models.cells.column import Column
from models.evaluation.shuffling import scramble
from models.features.examples import Examples
from models.features.levels import index_levels
from models.features.words import Words
from models.model import Target
from models.notices import Notice

_FEWEST_ROWS = 20
_MOST_ROWS = 10_000
# The share of the target's variation that such a column leaves, at most.
_LEFT_OF_CLASSES = 0.02
_LEFT_OF_NUMBERS = 0.002


def find_leaks(target: Target, columns: Sequence[Column], sample: Examples) -> Iterator[Notice]:
    sample = sample.take(scramble(sample.targets.index, 0).argsort()[:_MOST_ROWS])
    if len(sample.rows) < _FEWEST_ROWS:
        return
    for column in columns:
        with np.errstate(all="ignore"):
            leaks = _leaks(target, column, sample)
        if leaks:
            message = (
                f'Column "{column.name}" alone predicts "{target.column.name}" almost perfectly. '
                'If it is known only afterwards, the metrics are too good: leave it out with "exclude".'
            )
            yield Notice("leakage", message, column.name)


def _leaks(target: Target, column: Column, sample: Examples) -> bool:
    """Sort the rows, which are shuffled, by the column, and see whether neighbours share their target."""
    rows, truth = sample.rows, sample.targets.target
    if column.type == "text":
        return bool(target.classes) and _a_word_tells(rows.words[column.name], sample.targets.classes)
    if column.type == "category":
        levels = rows.levels[column.name]
        codes = levels.positions(index_levels(levels.names, column.folding), unseen=-1, missing=-1)
        order = codes.argsort(kind="stable")
        pairs = np.flatnonzero(np.diff(codes[order]) == 0)
        return 2 * len(pairs) >= len(truth) and _agree(target, truth, order[pairs], order[pairs + 1], 0)
    values = rows.number(column.name)
    order = values.argsort(kind="stable")
    if not target.classes and abs(np.corrcoef(values, truth)[0, 1]) ** 2 > 1 - _LEFT_OF_NUMBERS:
        return True
    return _agree(target, truth, order[:-1], order[1:], len(target.classes) - 1)


def _agree(target: Target, truth: Floats, left: Ints, right: Ints, borders: int) -> bool:
    """Compared with pairs drawn at random. Even a perfect column has `borders` between its classes."""
    if not target.classes:
        return bool(np.mean((truth[left] - truth[right]) ** 2) < _LEFT_OF_NUMBERS * 2 * truth.var())
    shares = np.bincount(truth.astype(np.intp)) / len(truth)
    by_chance = len(left) * (1 - shares @ shares) - borders
    differing = np.count_nonzero(truth[left] != truth[right]) - borders
    return bool(by_chance >= _FEWEST_ROWS / 2 - 2 and differing <= _LEFT_OF_CLASSES * by_chance)


def _a_word_tells(words: Words, truth: Ints) -> bool:
    """Every class, or all but one, has a word that is in its rows and in no others."""
    sizes, rows_with = np.bincount(truth), np.bincount(words.codes, minlength=1)
    entries = (np.ones(len(words.codes)), (truth[words.owners], words.codes))
    together = scipy.sparse.coo_array(entries, shape=(len(sizes), len(rows_with))).tocsr().tocoo()
    f1 = 2 * together.data / (sizes[together.row] + rows_with[together.col])
    told = np.unique(
        together.row[(f1 >= 1 - _LEFT_OF_CLASSES / 2) & (rows_with[together.col] < 0.98 * len(truth))]
    )
    return bool(
        sizes[told].sum() >= _FEWEST_ROWS / 2 and len(told) >= max(1, int(np.count_nonzero(sizes)) - 1)
    )
