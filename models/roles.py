"""The columns that have a job other than being a feature or the target."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np

from models.arrays import Floats
from models.cells.column import Column
from models.features.examples import HEAVIEST
from models.features.rows import Rows


@dataclass(frozen=True)
class Roles:
    weight: Column | None = None
    # For validation: rows of one group stay together, and rows in time are scored by earlier ones.
    group: Column | None = None
    order_by: Column | None = None
    # For standard errors: rows of one cluster need not be independent.
    cluster: Column | None = None

    @property
    def columns(self) -> dict[str, Column]:
        """Of the roles that are filled, by their field in a request."""
        return {role.name: column for role in fields(self) if (column := getattr(self, role.name))}

    @property
    def reserved(self) -> set[str]:
        """The columns that are features only where a request names them. A time may carry a trend."""
        return {column.name for role, column in self.columns.items() if role != "order_by"}


NO_ROLES = Roles()


def weight_faults(weights: Floats) -> Iterator[tuple[int, str]]:
    """The place of each weight that no route takes, and why. A missing one only leaves its row out."""
    for place in np.flatnonzero((weights < 0) | (weights > HEAVIEST)).tolist():
        yield place, f"a weight must be 0 or more, up to {HEAVIEST:g}, and not {weights[place]:g}."


def exposure_faults(columns: Sequence[Column], rows: Rows) -> Iterator[tuple[int, str, str]]:
    """The place of each exposure that no route takes, its column, and why."""
    for name in (column.name for column in columns if column.is_exposure):
        for place in np.flatnonzero((values := rows.number(name)) <= 0).tolist():
            yield place, name, f"an exposure must be above 0, and not {values[place]:g}."
