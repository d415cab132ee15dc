"""The name of one column of the design."""

from msgspec import Struct


class Term(Struct, frozen=True):
    """`name` is for people; `columns` with `level` cannot collide. A power repeats its column."""

    name: str
    columns: tuple[str, ...]
    level: str | None = None
