"""Which of a dataset's columns a request names, and which of them become features."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from models.cells.column import LATEST_FOLDING, Column, ColumnFacts, ColumnType
from models.cells.names import Names
from models.cells.values import WHOLE_WITH_POINT, quoted, retyped
from models.notices import Notice, Refusal, Remedy
from models.training.request import TrainingRequest

FEWEST_IDENTIFIERS = 20
# The squares of smaller differences lose their digits, and soon round to 0.
_LEAST_RANGE = 1e-150
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uid|key|idx|no|nr|number|serial|row)\W*$|^id[\W_]|^unnamed|^(#|index|rownames?)$)"
    r"|[a-z](Id|ID|No|Number|Key)$|(?i:(user|customer|client|order|row|record|item|product|passenger)id$)"
)
# What pandas, Dask, readr and R call row numbers that they have read back. Those may repeat.
_INDEX_NAME = re.compile(
    r"Unnamed: 0(\.\d+)*|level_0|__index_level_\d+__|__null_dask_index__|\.\.\.1|[Rr]ow\.names"
)
# What an upload, pandas, R, Spark and Excel call the first column of a file that has no header.
_FIRST_UNNAMED = re.compile(r"column_1|0|V1|_c0|Column1")
_UNNAMED = re.compile(r"column_\d+")
# Values drawn at random with this many equal pairs to be expected all differ once in a hundred times.
_TELLING_PAIRS = 4.6


class Catalog:
    """A dataset's columns by name, as `types` says to read them."""

    def __init__(self, facts: Sequence[ColumnFacts], types: Mapping[str, ColumnType]) -> None:
        self.columns = {known.column.name: under_latest_rules(known) for known in facts}
        self._names = Names(self.columns)
        for name, column_type in types.items():
            known = self.find(name, "types")
            self.columns[known.column.name] = as_type(known, column_type)

    def find(self, name: str, field: str) -> ColumnFacts:
        if (found := self._names.find(name)) is None:
            message = f'"{field}" names {quoted(name)}, which is not a column. {self._names.hint(name)}'
            raise Refusal("unknown_column", message, name)
        return self.columns[found]


def under_latest_rules(facts: ColumnFacts) -> ColumnFacts:
    """What a new version reads by, also where its dataset was stored before the rule was."""
    zero_one = facts.column.type == "number" and facts.whole and {facts.minimum, facts.maximum} <= {0, 1}
    column = replace(facts.column, folding=LATEST_FOLDING, zero_one=zero_one, whole_levels=_has_whole(facts))
    return replace(facts, column=column)


def _has_whole(facts: ColumnFacts) -> bool:
    """Whether a level may be sent as a whole number, and none is itself written with ".0"."""
    column, levels = facts.column, facts.levels
    is_whole = column.holds == "text" and any(WHOLE_WITH_POINT.match(f"{level}.0") for level in levels)
    is_truth = column.holds == "boolean" or bool(column.no_yes)
    return (is_whole or is_truth) and not any(map(WHOLE_WITH_POINT.match, levels))


def as_type(facts: ColumnFacts, column_type: ColumnType) -> ColumnFacts:
    return replace(facts, column=retyped(facts.column, column_type))


def left_out(facts: ColumnFacts) -> Literal["identifier", "constant"] | None:
    """Why training does not take this column as a feature unless it is named."""
    if is_constant(facts):
        return "constant"
    return "identifier" if is_identifier(facts) else None


def is_named_like_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def is_identifier(facts: ColumnFacts) -> bool:
    name, present = facts.column.name, facts.rows - facts.missing
    counts = facts.column.type == "number" and facts.whole and not facts.missing
    if facts.is_index or (counts and _INDEX_NAME.fullmatch(name)):
        return True
    if facts.distinct < present:
        return False
    if facts.column.type == "category":
        return present >= FEWEST_IDENTIFIERS
    return (counts and is_named_like_id(name)) or _numbers_the_rows(facts)


def _numbers_the_rows(facts: ColumnFacts) -> bool:
    """For a column with no name to go by. It counts up by one, but not as years do, or comes first and is
    what a filter leaves of such a count: too close together to all differ by chance, and starting low."""
    name, rows, low, high = facts.column.name, facts.rows, facts.minimum, facts.maximum
    if facts.column.type != "number" or not facts.whole or low is None or high is None:
        return False
    if not facts.distinct == rows >= FEWEST_IDENTIFIERS:
        return False
    counts_up = high - low + 1 == rows and low >= 0 and not 1500 <= low <= high <= 2200
    if _FIRST_UNNAMED.fullmatch(name):
        return counts_up or (0 <= low <= high / 2 and rows * (rows - 1) / 2 > _TELLING_PAIRS * (high + 1))
    return counts_up and bool(_UNNAMED.fullmatch(name))


def is_constant(facts: ColumnFacts) -> bool:
    """One value beside gaps is not constant: such a column is a flag."""
    return facts.distinct + (facts.missing > 0) <= 1


def varies_too_little(facts: ColumnFacts) -> bool:
    if facts.minimum is None or facts.maximum is None:
        return False
    return 0 < facts.maximum - facts.minimum < _LEAST_RANGE


def faint_columns(features: Sequence[ColumnFacts]) -> Iterator[Notice]:
    for facts in features:
        if facts.column.type == "number" and varies_too_little(facts):
            message = (
                f'The values of "{facts.column.name}" differ by amounts too small to square, so most methods '
                "take the column for a constant. Rescale it, or use its logarithm."
            )
            yield Notice("underflow", message, facts.column.name)


def choose_features(
    request: TrainingRequest, catalog: Catalog, target: str, reserved: Collection[str]
) -> tuple[list[ColumnFacts], list[Notice]]:
    """`reserved` columns have another job in the request, and are features only when named."""
    excluded = {catalog.find(name, "exclude").column.name for name in request.exclude}
    if request.features is not None:
        return _named_features(request.features, catalog, target, excluded), []
    aside = {target, *excluded, *reserved}
    offered = [facts for name, facts in catalog.columns.items() if name not in aside]
    features = [facts for facts in offered if not left_out(facts)]
    notices = [_why_left_out(facts) for facts in offered if left_out(facts)]
    if not features and request.needs_features:
        # Without a header, 1, 2, 3 beside the target alone is more likely its x than its row numbers.
        for facts in offered:
            if _numbers_the_rows(facts) and not facts.is_index:
                name = facts.column.name
                message = f'Column "{name}" looks like row numbers. It is used, as no other column is left.'
                others = [notice for notice in notices if notice.column != name]
                return [facts], [*others, Notice("identifier_as_feature", message, name)]
    return features, [*notices, *_time_as_feature(request, catalog, features)]


def _why_left_out(facts: ColumnFacts) -> Notice:
    name = facts.column.name
    if is_constant(facts):
        reason = "holds the same value in every row" if facts.distinct else "is empty"
        return Notice("constant_column", f'Column "{name}" {reason}, so it is left out.', name)
    way_in = 'name it in "features"'
    if facts.column.type == "category" and not facts.is_index:
        way_in += ', or read its words with "types"'
    message = f'Column "{name}" looks like an identifier, so it is left out. To keep it, {way_in}.'
    return Notice("identifier", message, name)


def _time_as_feature(
    request: TrainingRequest, catalog: Catalog, features: Sequence[ColumnFacts]
) -> Iterator[Notice]:
    if request.validation == "none" or request.validation.order_by is None:
        return
    facts = catalog.find(request.validation.order_by, "validation.order_by")
    if facts in features:
        name = facts.column.name
        message = (
            f'Column "{name}" orders the rows for validation, and is a feature too: the model carries its '
            'trend on, and needs it in every prediction. Leave it out with "exclude", or name it in '
            '"features" if that is meant.'
        )
        remedy = leaving_out(request, [facts.column for facts in features], name)
        yield Notice("order_by_as_feature", message, name, remedy)


def leaving_out(request: TrainingRequest, features: Sequence[Column], name: str | None) -> Remedy | UnsetType:
    """How to train without one feature, if any other is left."""
    others = [column.name for column in features if column.name != name]
    if not others:
        return UNSET
    return Remedy(
        "train", {"features": others} if request.features else {"exclude": [*request.exclude, name]}
    )


def _named_features(
    names: Sequence[str], catalog: Catalog, target: str, excluded: Collection[str]
) -> list[ColumnFacts]:
    named = {(facts := catalog.find(name, "features")).column.name: facts for name in names}
    if target in named:
        message = f'"{target}" is the target, so it cannot be a feature too. Take it out of "features".'
        raise Refusal("target_as_feature", message, target)
    for name in named.keys() & excluded:
        message = f'Column "{name}" is in both "features" and "exclude". Name it in one of them.'
        raise Refusal("contradictory_request", message, name)
    return list(named.values())
