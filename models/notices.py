"""How the core speaks to a user: a notice lets the work go on, a refusal ends it."""

from dataclasses import dataclass
from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType


@dataclass(frozen=True)
class Remedy:
    """The options of a `reread`, or the fields of a training request, that would mend the cause."""

    step: Literal["reread", "train"]
    set: dict[str, Any]

    def __hash__(self) -> int:
        return hash((self.step, *self.set))


def setting(**fields: Any) -> Remedy:
    """The remedy of training with these fields. `params` and `exclude` may hold only what changes."""
    return Remedy("train", fields)


class Notice(Struct, frozen=True):
    """A warning, in the form that the API shows it."""

    code: str
    message: str
    column: str | None = None
    remedy: Remedy | UnsetType = UNSET


class Refusal(Exception):
    """The request cannot succeed. The message names the cause and the way out."""

    def __init__(
        self,
        code: str,
        message: str,
        column: str | None = None,
        row: int | None = None,
        remedy: Remedy | None = None,
    ) -> None:
        super().__init__(code, message, column, row, remedy)
        self.code, self.message, self.column, self.row, self.remedy = code, message, column, row, remedy

    def __str__(self) -> str:
        return self.message


class Unsupported(Refusal):
    """This model cannot do what was asked. The message names those that can."""
