"""How the core speaks to a user: a notice lets the work go on, a refusal ends it."""

from msgspec import Struct


class Notice(Struct, frozen=True):
    """A warning, in the form that the API shows it."""

    code: str
    message: str
    column: str | None = None


class Refusal(Exception):
    """The request cannot succeed. The message names the cause and the way out."""

    def __init__(self, code: str, message: str, column: str | None = None, row: int | None = None) -> None:
        super().__init__(code, message, column, row)
        self.code, self.message, self.column, self.row = code, message, column, row

    def __str__(self) -> str:
        return self.message


class Unsupported(Refusal):
    """This model cannot do what was asked. The message names those that can."""
