from datetime import date, datetime
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema

from app.http.examples import RECORD_ID
from app.http.schemas import RequestModel
from app.monitoring.period import Period
from app.registry.refs import LAST_NUMBER
from app.registry.schemas import ModelWarning
from models.cells.column import Label
from models.monitoring.alerts import Verdict

# Left to the target's own reader, whose messages name the outcome.
Actual = Annotated[Any, WithJsonSchema({"type": ["string", "number", "boolean"]})]


class OutcomeIn(RequestModel):
    id: str = Field(description="As it was sent with the prediction.")
    actual: Actual = Field(description="The target's true value, as it would stand in the training file.")


class OutcomesRequest(RequestModel):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"outcomes": [{"id": RECORD_ID, "actual": "Gentoo"}]}]}
    )

    outcomes: list[OutcomeIn] = Field(fail_fast=True)
    learn: bool = Field(False, description="The live version also learns each record, once ever.")


class Matched(BaseModel):
    matched: int = Field(description="The outcomes whose id is known, repeats too.")
    unknown: list[str] = Field(description="The other ids.")
    version: int | None = Field(
        None, exclude_if=lambda version: version is None, description="With `learn`: the one now live."
    )
    learned: int | None = Field(
        None, exclude_if=lambda count: count is None, description="With `learn`: the records new to it."
    )
    warnings: list[ModelWarning] = Field([], exclude_if=lambda warnings: not warnings)


class RecordOut(BaseModel):
    id: str
    row: dict[str, Label | None] = Field(description="Its cells in the model's columns, as they were read.")
    prediction: Label | None = Field(description="Null where the model abstained.")
    version: int
    actual: Label | None
    created_at: datetime
    learned_by: int | None = Field(description="The version that learned it. Those learned from it have too.")
    trained_by: list[int] = Field(description="The stored versions that `retrain` fitted on it.")


class RecordsDatasetRequest(Period):
    model_config = ConfigDict(json_schema_extra={"examples": [{"since": "2025-01-01"}]})


class MonitorOptions(Period):
    version: int | None = Field(None, ge=1, le=LAST_NUMBER, description="Only what this version answered.")


Figures = Annotated[
    dict[str, Any] | None, Field(description="Under the names that a version's `metrics` have.")
]


class Performance(BaseModel):
    predictions: int = Field(description="Rows answered, with ids or without.")
    abstained: int = Field(description="Those of them that `abstain_below` left without a prediction.")
    outcomes: int = Field(description="Those of them that have an outcome, whenever it came.")
    metrics: Figures
    estimated: Annotated[Figures, Field(description="A classifier's metrics if its probabilities are right.")]


class Findings(Performance):
    version: int | None = Field(
        description="The trained version whose training the drift and the alerts are measured against. They "
        "cover what it answered, and what the versions learned from it did."
    )
    validated: Annotated[Figures, Field(description="That version's metrics on held-out rows.")]
    drift: dict[str, float] = Field(description="By feature, the population stability index.")
    prediction_drift: float | None
    alerts: list[ModelWarning]


class Day(Findings):
    day: date


class Share(BaseModel):
    bin: str
    training: float
    now: float


class Side(Performance):
    version: int


class CanaryReport(BaseModel):
    version: int
    share: float
    since: datetime
    main: Side = Field(description="What the alias's own version answered since then.")
    canary: Side
    verdict: Verdict = Field(description="How the canary does on outcomes, beyond chance.")
    metric: str | None = Field(description="What that goes by.")


class Monitor(Findings):
    model: str
    since: date
    until: date
    distributions: dict[str, list[Share]] = Field(description="Of the 50 features that drifted most.")
    prediction_distribution: list[Share]
    canary: CanaryReport | None = Field(description="That of `live`.")
    warnings: list[ModelWarning] = Field(description="What these figures cannot be trusted for.")
    days: list[Day] = Field(description="Those with traffic, oldest first.")
