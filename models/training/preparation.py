"""From stored frames to the problem that is fitted."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from models.arrays import Floats, Ints
from models.cells.values import level_key
from models.chunks import CHUNK_ROWS
from models.evaluation.problem import LearningProblem
from models.evaluation.samples import gather
from models.features.examples import Examples
from models.features.extents import Extent, measure_extents, merge_extents
from models.features.survey import Tally
from models.model import Target
from models.notices import Notice, Refusal
from models.training.census import Census, rank_rows
from models.training.copies import find_copies
from models.training.plan import Plan
from models.training.reading import Frames, Read, read_frame
from models.training.targets import build_target, named_classes, one_class, weigh_classes

# Up to this many rows are held as one chunk. Of more, `auto` chooses on a sample of this size.
ROWS_AT_HAND = CHUNK_ROWS
_CELLS_AT_HAND = 8_000_000
_ROWS_PROFILED = 20_000


@dataclass(frozen=True)
class Prepared:
    problem: LearningProblem
    class_rows: Floats
    class_weights: dict[str, float]
    warnings: list[Notice]
    extents: dict[str, Extent] = field(default_factory=dict)
    never_negative: bool = False


def prepare(plan: Plan, frames: Frames) -> Prepared:
    request, layout = plan.request, plan.layout
    reads = frames.map(partial(read_frame, layout))
    size = 8 * plan.outline.rows * (len(layout.features) + 8)
    if size <= plan.outline.memory // 5:
        reads = reads.cache()
        census = reads.map_reduce(Census.of, Census.merge)
    else:
        # A second reading costs less than setting the rows aside, and this one needs features only for gaps.
        gapless = tuple(column for column in layout.features if layout.drop_missing or column.is_exposure)
        counted = replace(layout, features=gapless)
        census = frames.map(partial(read_frame, counted)).map_reduce(Census.of, Census.merge)
    warnings = list(_left_out(plan, census))
    reasons = " ".join(notice.message for notice in warnings)
    if not census.total:
        raise Refusal("no_rows", f"No rows are left to train on. {reasons}")
    target, named, class_weights = Target(layout.target), [], {}
    key = partial(level_key, folding=layout.target.folding)
    if plan.outline.classes:
        named = named_classes(request, layout.target)
        if reasons and len({*map(key, (*census.rows.weights, *named))}) < 2:
            raise one_class(layout.target.name, reasons)
        target = build_target(request, layout.target, census.rows.weights, named)
        class_weights = weigh_classes(request, target, _by_class(target, census.weights).tolist())
    rank, pool = rank_rows(census, layout, request.seed)
    examples = reads.map(partial(_ranked, target.index, rank)).cache()
    del reads  # Each chunk's room now passes to `examples` as they are made.
    extents = examples.map_reduce(_extents, merge_extents)
    share = _sample_rows(plan, census.total) / census.total
    problem = LearningProblem(
        examples=examples,
        sample=gather(examples, share, request.seed),
        at_hand=share >= 1,
        pool=pool,
        outline=replace(plan.outline, rows=census.total, classes=len(target.classes)),
        target=target,
        class_weights=_in_order(target.classes, class_weights),
        named=np.isin([*map(key, target.classes)] or [""], [*map(key, named)]),
        seed=request.seed,
    )
    if layout.roles.order_by is None and (copies := find_copies(problem)):
        warnings.append(copies.notice(layout.roles.group))
        if layout.roles.group is None:
            examples, sample = examples.map(copies.rerank), copies.rerank(problem.sample)
            problem = replace(problem, examples=examples, sample=sample, pool=copies.pool)
    class_rows = _by_class(target, census.rows)
    return Prepared(problem, class_rows, class_weights, warnings, extents, census.never_negative)


def _ranked(classes: Mapping[str, int], rank: Callable[[Read], Ints], read: Read) -> Examples:
    return Examples(read.rows, read.targets(classes, rank(read)))


def _extents(chunk: Examples) -> dict[str, Extent]:
    return measure_extents(chunk.rows)


def _sample_rows(plan: Plan, rows: int) -> int:
    most = min(ROWS_AT_HAND, _CELLS_AT_HAND // max(1, len(plan.layout.features)))
    return most if plan.search or rows <= most else min(most, _ROWS_PROFILED)


def _by_class(target: Target, tally: Tally) -> Floats:
    totals, index = np.zeros(len(target.classes)), target.index
    for spelling, total in sorted(tally.weights.items()) if target.classes else ():
        totals[index[level_key(spelling, index.folding)]] += total
    return totals


def _in_order(classes: Sequence[str], class_weights: Mapping[str, float]) -> Floats | None:
    return np.array([class_weights.get(level, 1.0) for level in classes]) if class_weights else None


def _left_out(plan: Plan, census: Census) -> Iterator[Notice]:
    target, weight = (
        plan.layout.target.name,
        plan.layout.roles.weight.name if plan.layout.roles.weight else None,
    )
    reasons = {
        "missing_target": (f'no value for the target "{target}"', target),
        "no_weight": (f'a weight of 0, or none, in "{weight}"', weight),
        "no_exposure": (f'no exposure in "{plan.outline.exposure}"', plan.outline.exposure),
        "incomplete_rows": ('a gap in some feature, and "missing" is "drop"', None),
    }
    for code, (reason, column) in reasons.items():
        if count := census.left_out[code]:
            rows = "1 row is left out: it has" if count == 1 else f"{count:,} rows are left out: they have"
            yield Notice(code, f"{rows} {reason}.", column)
