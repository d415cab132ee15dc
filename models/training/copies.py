"""Find the rows that are copies of others, and give them one rank, so that no split parts them.

Equal rows are natural where the columns allow few combinations. Each is then a case of its own, and
keeping them together would make the metrics too low. Two things tell copies from those: their targets
agree, and they far outnumber the rows that differ in just one cell.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from models.arrays import Bools, Floats, Ints
from models.cells.column import LATEST_FOLDING, Column
from models.cells.values import level_key
from models.evaluation.problem import LearningProblem
from models.evaluation.shuffling import Keys, checksums, scramble, text_keys
from models.evaluation.splits import Pool
from models.features.examples import Examples
from models.features.levels import Levels
from models.features.rows import Rows
from models.notices import Notice

_FEWEST_DIFFERENT_ROWS = 20
# Fewer copies than this share of every class cannot move a metric by more.
_LEAST_SHARE = 0.01
# Of the disagreement between unrelated rows, what copies may show: a few of them are equal by chance.
_MOST_DISAGREEMENT = 0.2
# Copies have at least this many times the equals that chance gives.
_EXCESS = 2
# A row is common if chance gives it this many equals, or if it is this share of the table.
_MANY_EQUALS, _COMMON_SHARE = 5, 0.25
# A table of levels whose rows come this often on average simply has few combinations.
_SATURATED = 10
_COLUMNS_COMPARED = 16
# Numbers that take one in this many of the steps across their range are as good as levels.
_GRID_STEPS = 10


@dataclass(frozen=True, slots=True)
class Copies:
    # Of all rows, those that repeat an earlier one. It is an estimate where only a sample is at hand.
    share: float
    # Gives a chunk's rows their new ranks, which `pool` splits.
    rerank: Callable[[Examples], Examples]
    pool: Pool

    def notice(self, group: Column | None) -> Notice:
        found = (
            f"About {max(self.share, 0.01):.0%} of the rows copy another, in every feature and the target."
        )
        effect = (
            f'They lie in different groups of "{group.name}", so validation may score a row that its fit has '
            "seen, and the metrics may be too high."
            if group
            else "Validation and tuning keep each with its copies, so the metrics are those of unseen rows."
        )
        advice = "The fit counts every copy as evidence: if they are a mistake, remove them and train again."
        return Notice("copied_rows", f"{found} {effect} {advice}")


def find_copies(problem: LearningProblem) -> Copies | None:
    """Among the sample. Rows that already share a rank, as those of a group do, are not counted."""
    rows, targets = problem.sample.rows, problem.sample.targets
    # One column of measurements settles most tables, at a fraction of the cost.
    if rows.number_names and _count_distinct(_number_keys(rows.numbers[:, 0])) == len(rows):
        return None
    keys = _row_keys(rows)
    if not _FEWEST_DIFFERENT_ROWS <= _count_distinct(keys) < len(keys):
        return None
    distinct, firsts, kinds, sizes = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    # A sample holds both of a pair only as often as it holds one row.
    seen = len(keys) / problem.outline.rows
    strata = targets.classes if problem.target.classes else np.zeros(len(keys), np.intp)
    if not _enough(targets.fold != targets.fold[firsts][kinds], strata, seen):
        return None
    common, different = None, rows.take(firsts)
    if _targets_agree(targets.target, firsts, kinds, sizes):
        common = _common_among_copies(different, distinct, sizes)
    places = np.arange(len(keys))
    originals = places if common is None else np.where(common[kinds], places, firsts[kinds])
    if problem.at_hand:
        originals = originals[_unstacked(keys + scramble(_number_keys(targets.target), 3), different)]
    if not _enough(copied := targets.fold != targets.fold[originals], strata, seen):
        return None
    if common is not None and not problem.at_hand:
        # No chunk knows another's rows, so the cells themselves decide the rank. Of rows that each come
        # k times, the sample shows each about (k - 1) * seen / 2 earlier equals.
        further = 2 * float(copied.mean()) / seen
        rerank = partial(_ranked_by_cells, distinct[common], problem.pool.size, problem.seed)
        return Copies(max(float(copied.mean()), further / (1 + further)), rerank, problem.pool)
    # The ranks close up in their old order, which keeps the folds even and stratified.
    used, ranks = np.unique(targets.fold[originals], return_inverse=True)
    return Copies(float(copied.mean()), partial(_ranked_by_place, targets.index, ranks), Pool(len(used)))


def _count_distinct(keys: Keys) -> int:
    ordered = np.sort(keys)
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))


def _unstacked(keys: Keys, different: Rows) -> Ints:
    """Each row's original. Where every row comes a multiple of k times, the table is k copies of one,
    whose own rows may be equal by nature: each k equal rows then share an original."""
    originals = np.arange(len(keys))
    times = int(np.gcd.reduce(np.unique(keys, return_counts=True)[1]))
    if times > 1 and not _is_designed(different, times):
        order = keys.argsort(kind="stable")
        originals[order] = order[::times].repeat(times)
    return originals


def _is_designed(different: Rows, times: int) -> bool:
    """As an experiment is, which runs every combination equally often, or every level of one factor."""
    values = {name: _count_distinct(_cell_keys(different, name)) for name in _columns(different)[0]}
    by_one_factor = times >= _SATURATED and len(different) in map(values.get, different.levels)
    return by_one_factor or math.prod(values.values()) == len(different)


def _ranked_by_cells(common: Keys, size: int, seed: int, chunk: Examples) -> Examples:
    keys = _row_keys(chunk.rows)
    ranks = np.where(
        np.isin(keys, common), chunk.targets.fold, (scramble(keys, seed) % size).astype(np.int64)
    )
    return Examples(chunk.rows, replace(chunk.targets, fold=ranks))


def _ranked_by_place(index: Ints, ranks: Ints, chunk: Examples) -> Examples:
    return Examples(
        chunk.rows, replace(chunk.targets, fold=ranks[np.searchsorted(index, chunk.targets.index)])
    )


def _enough(copied: Bools, strata: Ints, seen: float) -> bool:
    counts = np.bincount(strata, copied)
    return bool(((counts > 1) & (counts >= _LEAST_SHARE * seen * np.bincount(strata))).any())


def _targets_agree(target: Floats, firsts: Ints, kinds: Ints, sizes: Ints) -> bool:
    """Each set of equal rows counts once, so that a few large ones do not decide."""
    _, values, counts = np.unique(target, return_inverse=True, return_counts=True)
    repeated = sizes > 1
    differing = np.bincount(kinds, target != target[firsts][kinds])[repeated] / (sizes[repeated] - 1)
    by_chance = 1 - counts[values[firsts[repeated]]] / len(target)
    return bool(differing.sum() <= _MOST_DISAGREEMENT * by_chance.sum())


def _common_among_copies(rows: Rows, keys: Keys, sizes: Ints) -> Bools | None:
    """Which of these different rows are common; or None, where chance explains the equals of the others too.

    Were a column drawn apart from the rest, a row would have as many equals as it has neighbours, which
    differ in that column alone, times the odds of its own value. One such column is explanation enough.
    """
    total, by_chance = sizes.sum(), []
    has_own = bool(rows.words)
    for cells, own in _compared_columns(rows):
        alike, neighbours = _rows_alike(cells, sizes), _rows_alike(keys - cells, sizes) - sizes
        # A measurement or a text is not made likely by its own copies, as a level is.
        by_chance.append(neighbours * (alike - sizes * own) / np.maximum(total - alike, 1))
        has_own |= bool(own.any())
    # Two coarse, correlated columns give many equal rows by nature.
    if not has_own and (total > _SATURATED * len(sizes) or len(by_chance) <= 2):
        return None
    common: Bools = (np.max(by_chance, axis=0) >= _MANY_EQUALS) | (sizes > _COMMON_SHARE * total)
    others = sizes * ~common
    expected = (np.minimum(by_chance, _MANY_EQUALS) @ others).max()
    return common if np.minimum(sizes - 1, _EXCESS * _MANY_EQUALS) @ others > _EXCESS * expected else None


def _rows_alike(keys: Keys, sizes: Ints) -> Floats:
    places = np.unique(keys, return_inverse=True)[1]
    return np.bincount(places, sizes)[places].astype(float)


def _compared_columns(rows: Rows) -> Iterator[tuple[Keys, Bools]]:
    """Of columns that vary: what each adds to the rows' keys, and which cells are unlikely to come twice."""
    names, factors = _columns(rows)
    varied = 0
    for at in scramble(np.arange(len(names)), 0).argsort().tolist():
        cells = _cell_keys(rows, names[at]) * factors[at]
        if (cells != cells[0]).any():
            yield cells, _is_own(rows, names[at])
            if (varied := varied + 1) == _COLUMNS_COMPARED:
                return


def _is_own(rows: Rows, name: str) -> Bools:
    if name in rows.words:
        return np.diff(rows.words[name].starts) > 0
    if name not in rows.levels:
        values = rows.number(name)
        with np.errstate(over="ignore"):
            steps = np.diff(np.unique(values[~np.isnan(values)]))
            if len(steps) and steps.mean() > _GRID_STEPS * steps.min():
                return np.abs(values) > 0
    return np.zeros(len(rows), bool)


def _row_keys(rows: Rows) -> Keys:
    """Equal for rows that a model cannot tell apart, on every machine: a sum over the columns."""
    names, factors = _columns(rows)
    numbers = len(rows.number_names)
    keys: Keys = np.einsum("ij,j->i", _number_keys(rows.numbers), factors[:numbers])
    for name, factor in zip(names[numbers:], factors[numbers:], strict=True):
        keys += _cell_keys(rows, name) * factor
    return keys


def _columns(rows: Rows) -> tuple[list[str], Keys]:
    names = [*rows.number_names, *rows.levels, *rows.words]
    return names, scramble(np.arange(len(names)), 1) | np.uint64(1)


def _cell_keys(rows: Rows, name: str) -> Keys:
    if name in rows.levels:
        return _level_keys(rows.levels[name])
    return text_keys(rows.words[name]) if name in rows.words else _number_keys(rows.number(name))


def _number_keys(values: Floats) -> Keys:
    # Adding 0 turns -0.0 into 0.0. A round number has only high bits, which a product would lose.
    bits = (values + 0.0).view(np.uint64)
    bits ^= bits >> np.uint64(32)
    return bits


def _level_keys(levels: Levels) -> Keys:
    return scramble(checksums(level_key(name, LATEST_FOLDING) for name in (*levels.names, "")), 2)[
        levels.codes
    ]
