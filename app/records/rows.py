"""The cells that a record keeps of its row."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import repeat
from typing import Any

import msgspec
import numpy as np

from app.errors import Fault, Problem
from models.cells.column import Column, Label
from models.cells.numbers import plain_number
from models.cells.values import CellError, json_value, quoted
from models.features.examples import HEAVIEST
from models.features.rows import Rows
from models.model import Model
from models.prediction.cells import Cells, reader_of

LONGEST_ID = 200
_encode = msgspec.json.Encoder().encode


def is_id(text: str) -> bool:
    return 0 < len(text) <= LONGEST_ID and "/" not in text and "\0" not in text


def are_ids(ids: Sequence[str], rows: int) -> bool:
    return len(ids) == rows == len(set(ids)) and all(map(is_id, ids))


def check_ids(ids: Sequence[str], rows: int) -> None:
    if are_ids(ids, rows):
        return
    if len(ids) != rows:
        detail = f'There are {len(ids):,} "ids" for {rows:,} rows. Give one for each row, in their order.'
        raise Problem(422, "invalid_ids", detail, [Fault(column="ids", message=detail)])
    first: dict[str, int] = {}
    for row, text in enumerate(ids, 1):
        if not is_id(text):
            fault = f'is not 1 to {LONGEST_ID} characters, or holds a "/" or a NUL. Choose another'
        elif first.setdefault(text, row) != row:
            fault = f"is also that of row {first[text]}. Give each row its own"
        else:
            continue
        detail = f"Row {row}: the id {quoted(text)} {fault}."
        raise Problem(422, "invalid_ids", detail, [Fault(row=row, column="ids", message=detail)])


def roles_of(model: Model[Any]) -> dict[str, str]:
    """The names of its columns of `weight`, `group` and `order_by`, by those words."""
    named = {**(model.assessment.validation or {}), "weight": model.weight and model.weight.name}
    return {
        role: name for role in ("weight", "group", "order_by") if isinstance(name := named.get(role), str)
    }


def weight_of(cell: object) -> float:
    """A record without a weight, or with one that no route takes, counts 1."""
    return (
        cell if isinstance(cell, int | float) and not isinstance(cell, bool) and 0 <= cell <= HEAVIEST else 1
    )


class RowKeeper:
    """Features are kept as the model read them, so two spellings of one row make the same record."""

    def __init__(self, model: Model[Any]) -> None:
        self._features = model.features
        self._others: dict[str, Callable[[object], Label | None]] = {
            name: partial(_as_read, model.weight) if role == "weight" and model.weight else _as_sent
            for role, name in roles_of(model).items()
            if all(name != column.name for column in model.features)
        }
        # The columns whose cells it needs as they were sent. `Rows` has the numbers and dates.
        self.needs = (*(c.name for c in model.features if c.type in ("category", "text")), *self._others)

    def keep(self, rows: Rows, cells: Mapping[str, Cells]) -> list[bytes]:
        """Each row as a JSON object."""
        count, kept = len(rows), dict[str, Any]()
        numbers = dict(zip(rows.number_names, _shown(rows.numbers), strict=True))
        for column in self._features:
            if column.type == "number":
                kept[column.name] = numbers[column.name]
            elif column.type == "date":
                kept[column.name] = map(partial(json_value, column), rows.number(column.name).tolist())
            else:
                kept[column.name] = map(partial(_as_read, column), _listed(cells.get(column.name), count))
        kept |= {name: map(keep, _listed(cells.get(name), count)) for name, keep in self._others.items()}
        by_row = zip(*kept.values(), strict=True) if kept else repeat((), count)
        return [_encode(dict(zip(kept, values, strict=True))) for values in by_row]


def _shown(numbers: Any) -> list[list[Any]]:
    """By column. Whole numbers lose their ".0", and JSON will write a gap as null."""
    is_whole = (numbers == np.trunc(numbers)).any(axis=0).tolist()
    columns = zip(numbers.T.tolist(), is_whole, strict=True)
    return [[*map(plain_number, values)] if whole else values for values, whole in columns]


def _listed(cells: Cells | None, count: int) -> Sequence[Any]:
    return [None] * count if cells is None else cells.tolist() if isinstance(cells, np.ndarray) else cells


def _as_read(column: Column, cell: object) -> Label | None:
    try:
        return json_value(column, reader_of(column)(cell))
    except CellError:
        return None


def _as_sent(cell: object) -> Label | None:
    """A version knows its group and time only by name."""
    if isinstance(cell, float):
        return plain_number(cell) if math.isfinite(cell) else None
    return cell if isinstance(cell, str | int) and cell != "" else None
