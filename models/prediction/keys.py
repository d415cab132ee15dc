"""What becomes of a row's keys that are no column: a warning, or a refusal where they look like a mistake."""

from collections import Counter
from collections.abc import Collection, Sequence

from models.cells.column import Column
from models.cells.names import nearly_spelled
from models.cells.values import listed, quoted
from models.notices import Notice, Refusal

# Of unknown keys with absent columns, in one request. Keys past these get their warning unexamined.
_MOST_COMPARISONS = 20_000


class KeyCheck:
    """For the rows of one request."""

    def __init__(self, columns: Sequence[Column], known: Collection[str]) -> None:
        self._names, self._known = [column.name for column in columns], known
        self._comparisons = 0

    def notices(self, keys: Collection[str], row: int) -> list[Notice]:
        unknown = [key for key in keys if key not in self._known]
        if not unknown:
            return []
        self._refuse_slips(unknown, [name for name in self._names if name not in keys], row)
        if len(unknown) == len(keys):
            takes = listed(self._names) or "none: send {}"
            message = f"Row {row}: no key ({listed(unknown)}) is a column of this model. It takes {takes}."
            raise Refusal("unknown_columns", message, unknown[0], row)
        ignored = "is not a column of this model, so it is ignored."
        return [Notice("unknown_key", f"{quoted(key)} {ignored}", key) for key in unknown]

    def _refuse_slips(self, unknown: list[str], absent: list[str], row: int) -> None:
        for key in unknown:
            if not absent or self._comparisons > _MOST_COMPARISONS:
                return
            self._comparisons += len(absent)
            if meant := nearly_spelled(key, absent):
                message = (
                    f'Row {row}: {quoted(key)} is unknown and "{meant}" is absent. '
                    f'Correct the spelling, or send "{meant}" as null.'
                )
                raise Refusal("misspelled_column", message, meant, row)


def require_distinct(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        ((name, _),) = Counter(names).most_common(1)
        raise Refusal("repeated_column", f"Column {quoted(name)} is named twice. Name each once.", name)
