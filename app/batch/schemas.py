"""What a batch job is asked, and the `result` that it ends with."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from app.errors import Fault
from app.http.schemas import RequestModel
from app.jobs.schemas import JobOut
from app.registry.schemas import Metrics, ModelWarning
from models.cells.column import Label
from models.prediction.top_reasons import MOST_REASONS

MOST_GROUPS = 100


class BatchRequest(RequestModel):
    dataset: str = Field(description="Its id, or its name, which means the newest upload of that name.")


class EvaluateRequest(BatchRequest):
    model_config = ConfigDict(json_schema_extra={"examples": [{"dataset": "penguins", "by": "island"}]})

    by: str | None = Field(
        None, description=f"Also measure apart for each value of this column, which may have {MOST_GROUPS}."
    )


class ScoreRequest(BatchRequest):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"dataset": "penguins", "keep": ["species"], "reasons": 2}]}
    )

    keep: list[str] = Field([], description="Columns to copy beside the predictions, such as an id.")
    explain: bool | Literal["text"] = Field(
        False,
        description="Add a column `explanation`: that of `/predict`, as JSON text. `text`: as a sentence.",
    )
    reasons: int | None = Field(
        None,
        ge=1,
        le=MOST_REASONS,
        strict=True,
        description="Add the columns `reason_1` to `reason_N`: the names that `/predict` gives as `reasons`.",
    )
    as_typed: bool = Field(
        False,
        description="Give every kept column as the text that was typed. Without it, only those are text in "
        "which reading merged two cells or blanked one.",
    )


class BatchResult(BaseModel):
    rows: int
    failed_rows: int = Field(description="Those with a cell that the model cannot read, or that overflows.")
    errors: list[Fault] = Field(description="The first few of them.")
    warnings: list[ModelWarning]


class Scored(BatchResult):
    dataset: str = Field(description="The id of a new dataset, with one row for each row scored, in order.")
    renamed: dict[str, str] = Field(description="Kept columns whose names the job's own columns took.")


class Group(BaseModel):
    """Rates and means count rows by the model's `weight`. One that is undefined or does not apply is null."""

    group: Label | None = Field(description="Null for the rows that have no value.")
    rows: int = Field(description="Those that could be read.")
    metrics: Metrics | None
    positive_rate: float | None = Field(default=None, description="The share that is predicted `positive`.")
    error_rate: float | None = Field(default=None, description="The share whose label is predicted wrongly.")
    false_positive_rate: float | None = Field(default=None, description="That share among the negatives.")
    false_negative_rate: float | None = Field(default=None, description="That share among the positives.")
    mean_prediction: float | None = Field(
        default=None, description="Of the rows with a target: the number, or the probability of `positive`."
    )
    mean_actual: float | None = Field(default=None, description="Their target, or their share of `positive`.")


class Evaluated(BatchResult):
    metrics: Metrics | None = Field(description="As a version's own. Null where no row has a target.")
    drift: dict[str, float | None] = Field(
        description="Each feature's population stability index; null if no row could be read."
    )
    prediction_drift: float | None = Field(
        default=None, description="The same index of the score, as the monitor measures it."
    )
    by: str | None = None
    groups: list[Group] | None = Field(default=None, description="With `by`, in the order of its values.")


class ScoreJob(JobOut):
    result: Scored | None  # type: ignore[assignment]


class EvaluateJob(JobOut):
    result: Evaluated | None  # type: ignore[assignment]
