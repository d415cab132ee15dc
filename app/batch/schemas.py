"""What a batch job is asked, and the `result` that it ends with."""

from pydantic import BaseModel, ConfigDict, Field

from app.errors import Fault
from app.http.schemas import RequestModel
from app.jobs.schemas import JobOut
from app.registry.schemas import Metrics, ModelWarning


class EvaluateRequest(RequestModel):
    model_config = ConfigDict(json_schema_extra={"examples": [{"dataset": "penguins"}]})

    dataset: str = Field(description="Its id, or its name, which means the newest upload of that name.")


class ScoreRequest(EvaluateRequest):
    model_config = ConfigDict(json_schema_extra={"examples": [{"dataset": "penguins", "keep": ["species"]}]})

    keep: list[str] = Field([], description="Columns to copy beside the predictions, such as an id.")
    explain: bool = Field(False, description="Add a column `explanation`: that of `/predict`, as JSON text.")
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


class Evaluated(BatchResult):
    metrics: Metrics | None = Field(description="As a version's own. Null where no row has a target.")
    drift: dict[str, float | None] = Field(
        description="Each feature's population stability index; null if no row could be read."
    )


class ScoreJob(JobOut):
    result: Scored | None  # type: ignore[assignment]


class EvaluateJob(JobOut):
    result: Evaluated | None  # type: ignore[assignment]
