"""What training measured of each column's effect. It is stored, so that reading a version needs no rows."""

from collections.abc import Set
from typing import Literal

from msgspec import Struct

# Of the class; of the rows predicted to be of the class, for a model without probabilities; or the target's.
Unit = Literal["probability", "share", "target"]


class Group(Struct, frozen=True, omit_defaults=True):
    """The rows with a `level`, with a number from `start` to `stop` inclusive, or else with a gap."""

    rows: int
    level: str | None = None
    start: float | None = None
    stop: float | None = None
    # The other columns that single out exactly these rows, each with its own name for them.
    same_as: dict[str, str | float | None] = {}


class Contrast(Struct, frozen=True, omit_defaults=True):
    """A group against its column's first."""

    effect: float
    # The target's mean in the group, with nothing held the same.
    observed: float
    # Half the width of the effect's 95% interval.
    margin: float | None = None
    # Where `observed` clearly goes the other way: the columns that the model gives that difference to.
    reversed_by: tuple[str, ...] | None = None


class Driver(Struct, frozen=True, omit_defaults=True):
    column: str
    groups: tuple[Group, ...]
    # One for each of `Drivers.classes`, or one in all for a regression; and within it one for each group.
    contrasts: tuple[tuple[Contrast, ...], ...]
    # The columns that together nearly determine this one.
    overlaps: tuple[str, ...] = ()


class Drivers(Struct, frozen=True):
    unit: Unit
    classes: tuple[str, ...]
    # How many rows were sorted into groups, and the target's mean over them, laid out as `contrasts` are.
    rows: int
    means: tuple[float, ...]
    columns: tuple[Driver, ...]
    # Its columns act together, so that a column's contribution depends on the others too.
    approximate: bool = False

    def fits(self, features: Set[str]) -> bool:
        """Whether its parts belong together, and to a model of these columns."""
        return len(self.means) == max(1, len(self.classes)) and all(
            {driver.column}.union(*(group.same_as for group in driver.groups)) <= features
            and len(driver.groups) > 1
            and [*map(len, driver.contrasts)] == [len(driver.groups)] * len(self.means)
            for driver in self.columns
        )
