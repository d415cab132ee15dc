"""One column of a request, read whole."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from types import NoneType
from typing import Any

import numpy as np

from models.arrays import Floats
from models.cells.column import Cell, Column
from models.cells.values import CellError, cell_reader, marked_numbers
from models.notices import Refusal

# JSON values, or a vector in which NaN is a missing cell.
Cells = Sequence[Any] | np.ndarray[Any, Any]

_PLAIN_NUMBERS = {float, int, NoneType}


@lru_cache(maxsize=4096)
def reader_of(column: Column) -> Callable[[object], Cell]:
    return cell_reader(column)


def read_cells(column: Column, cells: Cells) -> list[Any]:
    values = cells.tolist() if isinstance(cells, np.ndarray) else cells
    read = reader_of(column)
    read_so_far: list[Cell] = []
    try:
        read_so_far.extend(map(read, values))
    except CellError as error:
        row = len(read_so_far) + 1
        raise Refusal(
            "invalid_value", f'Row {row}, column "{column.name}": {error}', column.name, row
        ) from None
    return read_so_far


def read_numbers(column: Column, cells: Cells) -> Floats:
    """A number or date column, with NaN for a missing cell."""
    if column.type == "number" and (numbers := _as_they_stand(cells)) is not None:
        if column.missing:
            return np.where(np.isin(numbers, list(marked_numbers(column))), np.nan, numbers)
        return numbers
    return np.array(read_cells(column, cells), float)


def _as_they_stand(cells: Cells) -> Floats | None:
    """None unless every cell is a finite number or a gap. NumPy alone would take `true` and "1" too."""
    if (
        cells.dtype.kind in "fiu"
        if isinstance(cells, np.ndarray)
        else set(map(type, cells)) <= _PLAIN_NUMBERS
    ):
        with suppress(OverflowError):
            numbers = np.asarray(cells, float)
            return None if np.isinf(numbers).any() else numbers
    return None
