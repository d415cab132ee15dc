"""Which of a dataset's columns a request names, and which of them become features."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec.structs import replace

from models.cells.column import LATEST_FOLDING, ColumnFacts, ColumnType
from models.cells.names import Names
from models.cells.values import quoted, retyped
from models.notices import Notice, Refusal
from models.training.request import TrainingRequest

FEWEST_IDENTIFIERS = 20
# The squares of smaller differences lose their digits, and soon round to 0.
_LEAST_RANGE = 1e-150
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uid|key|idx|no|nr|number|serial|row)\W*$|^id[\W_]|^unnamed|^(#|index|rownames?)$)"
    r"|[a-z](Id|ID|No|Number|Key)$|(?i:(user|customer|client|order|row|record|item|product|passenger)id$)"
)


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
    return replace(facts, column=replace(facts.column, folding=LATEST_FOLDING, zero_one=zero_one))


def as_type(facts: ColumnFacts, column_type: ColumnType) -> ColumnFacts:
    return replace(facts, column=retyped(facts.column, column_type))


def is_identifier(facts: ColumnFacts) -> bool:
    present = facts.rows - facts.missing
    if facts.distinct < present:
        return False
    if facts.column.type == "category":
        return present >= FEWEST_IDENTIFIERS
    counts = facts.column.type == "number" and facts.whole and not facts.missing
    return counts and bool(_ID_NAME.search(facts.column.name))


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
    features, notices = [], []
    for name, facts in catalog.columns.items():
        if name == target or name in excluded or name in reserved:
            continue
        if is_constant(facts):
            reason = "holds the same value in every row" if facts.distinct else "is empty"
            notices.append(Notice("constant_column", f'Column "{name}" {reason}, so it is left out.', name))
        elif is_identifier(facts):
            way_in = 'name it in "features"'
            if facts.column.type == "category":
                way_in += ', or read its words with "types"'
            message = f'Column "{name}" looks like an identifier, so it is left out. To keep it, {way_in}.'
            notices.append(Notice("identifier", message, name))
        else:
            features.append(facts)
    return features, notices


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
