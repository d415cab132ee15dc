from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field

from app.datasets.dataset import ColumnSummary, Dataset, Profile, ReadAs
from models.cells.column import ColumnType, DecimalMark, Label, LevelKind
from models.notices import Remedy
from models.training.columns import left_out

Origin = Literal["upload", "reread", "append", "job"]


@dataclass(frozen=True)
class CellRules:
    """How the cells of a column are read, in its file and in a request for a prediction."""

    values: LevelKind
    decimal: DecimalMark
    units: tuple[str, ...]
    day_first: bool | None
    missing: tuple[str, ...]


class DatasetColumn(BaseModel):
    name: str
    type: ColumnType
    missing: int
    distinct: int = Field(description="Levels that differ only in case count once.")
    distinct_is_estimate: bool
    profile: Profile
    read_as: CellRules
    left_out: Literal["identifier", "constant"] | None = Field(
        default=None, description="Why training does not take it as a feature, unless it is named."
    )

    @classmethod
    def of(cls, summary: ColumnSummary) -> Self:
        facts, column = summary.facts, summary.facts.column
        return cls(
            name=column.name,
            type=column.type,
            missing=facts.missing,
            distinct=facts.distinct,
            distinct_is_estimate=summary.distinct_is_estimate,
            profile=summary.profile,
            read_as=CellRules(column.holds, column.decimal, column.units, column.day_first, column.missing),
            left_out=left_out(facts),
        )


class DatasetWarning(BaseModel):
    code: str
    message: str
    column: str | None
    remedy: Remedy | None = Field(default=None, exclude_if=lambda remedy: remedy is None)


class DatasetOut(BaseModel):
    id: str
    name: str
    rows: int
    created_at: datetime
    columns: list[DatasetColumn]
    read_as: ReadAs | None = Field(description="Null for a dataset that a job made.")
    warnings: list[DatasetWarning]
    parent: str | None = Field(
        default=None,
        description="The dataset that this one comes from by `reread` or `append`. It may be gone.",
    )
    origin: Origin = Field(default="upload", description="What made it.")
    options: dict[str, str | int | bool] | None = Field(
        default=None, description="Those that it was read with. Null where it has no file to read again."
    )

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        assert dataset.created_at, "only a registered dataset is shown"
        return cls(
            id=dataset.id,
            name=dataset.name,
            rows=dataset.rows,
            created_at=dataset.created_at,
            columns=[DatasetColumn.of(summary) for summary in dataset.columns],
            read_as=dataset.read_as,
            parent=dataset.ancestors[-1] if dataset.ancestors else None,
            origin=_origin(dataset),
            options=dataset.originals[0].options if dataset.has_originals else None,
            warnings=[
                DatasetWarning(code=w.code, message=w.message, column=w.column, remedy=w.remedy or None)
                for w in dataset.warnings
            ],
        )


def _origin(dataset: Dataset) -> Origin:
    if dataset.ancestors:
        return "append" if dataset.shared else "reread"
    return "upload" if dataset.read_as else "job"


class DatasetRows(BaseModel):
    items: list[dict[str, Label | None]]
    next: str | None = Field(description="The `offset` of the next page, or null on the last.")
