from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema, create_model

from app.http.schemas import RequestModel
from app.registry.refs import LAST_NUMBER
from app.registry.tables import Action, Cause, Origin
from models.cells.column import ColumnType, Label
from models.evaluation.metrics import METRICS
from models.model import Task
from models.notices import Notice, Remedy
from models.training.request import ErrorCosts, PointsRequest


class ModelWarning(BaseModel):
    code: str
    message: str
    column: str | None
    remedy: Remedy | None = Field(default=None, exclude_if=lambda remedy: remedy is None)

    @classmethod
    def of(cls, notice: Notice) -> "ModelWarning":
        return cls(
            code=notice.code, message=notice.message, column=notice.column, remedy=notice.remedy or None
        )


class _MetricFields(BaseModel):
    """A classifier's figures, or a regression's. One that is undefined is null."""

    rows: int = Field(description="How many rows were scored.")
    per_class: list[dict[str, Any]] = Field(
        [], description="Each `class`, with its precision, recall and F1."
    )
    confusion_matrix: list[list[float]] = Field([], description="A row for each true class.")
    gini: float | None = Field(None, description="Of two classes: 2 × `roc_auc` − 1.")
    ks: float | None = Field(
        None, description="Of two classes: the widest gap between their scores' spreads."
    )
    brier: float | None = Field(None, description="Of two classes: the probability's mean squared error.")
    cost: float | None = Field(None, description="With a threshold by `costs`: the mean cost of a row.")
    deciles: list[dict[str, Any]] = Field(
        [],
        description="Of two classes, each tenth of the rows, likeliest to be `positive` first: `decile`, "
        "`rows`, `positives`, `lowest`, `highest`, `predicted`, `observed`, `lift` and `captured`.",
    )
    curves: dict[str, Any] = Field(description="Points to draw.")
    baseline: dict[str, Any] = Field(
        description="The same, for always guessing the commonest label or the mean."
    )


_HEADLINES: dict[str, Any] = {
    name: (float | None, Field(None, description=it.meaning)) for name, it in METRICS.items()
}
_ALL_METRICS = create_model("Metrics", __base__=_MetricFields, __doc__=_MetricFields.__doc__, **_HEADLINES)
# Stored metrics are shown as they are, whichever release measured them.
Metrics = Annotated[dict[str, Any], WithJsonSchema(_ALL_METRICS.model_json_schema())]


class VersionFacts(BaseModel):
    name: str
    version: int
    aliases: list[str] = Field(description="Those that point at this version.")
    algorithm: str
    task: Task
    target: str
    rows: int = Field(description="The rows fitted: those of training, plus learned, less forgotten.")
    dataset: str | None = Field(description="The id of the training dataset, which may since be deleted.")
    origin: Origin = Field(description="The route that made this version.")
    parent: int | None = Field(description="The version that `learn` or `forget` changed into this one.")
    metrics_from: int | None = Field(description="For such a version, the one whose metrics it shows.")
    created_at: datetime
    note: str | None = Field(default=None, description="As the training request gave it.")
    records: int = Field(default=0, description="How many records `retrain` added to the dataset's rows.")


class VersionSummary(VersionFacts):
    metrics: dict[str, float | None] | None = Field(
        description="Those of its task, as `/v1/catalog` lists them."
    )


class ModelSummary(VersionSummary):
    """A model's `live` version or, where it has none, its newest."""

    versions: int = Field(description="How many are stored.")
    newest_version: int


class ModelOut(VersionFacts):
    params: dict[str, Any] = Field(description='As resolved: "auto" has become the value chosen.')
    classes: list[Label] | None
    positive: Label | None = Field(description="Of two classes, the one that the score speaks for.")
    threshold: float | None = Field(
        default=None, description="The least probability at which it predicts `positive`, if one is stored."
    )
    costs: ErrorCosts | None = Field(default=None, description="Those by which the threshold was chosen.")
    points: PointsRequest | None = Field(default=None, description="The scale of its predictions' `points`.")
    scorecard: bool = Field(default=False, description="Whether `export?format=scorecard` can list them.")
    features: list[str]
    unused: list[str] = Field(default=[], description="The training dataset's other columns, such as an id.")
    exposure: str | None = Field(default=None, description="The column that multiplies the mean, if any.")
    types: dict[str, ColumnType] = Field(description="How each feature is read.")
    request: dict[str, Any] | None = Field(description="The training request, where it was trained here.")
    validation: dict[str, Any] | None = Field(description="How rows were held out for the metrics.")
    metrics: Metrics | None = Field(
        description="From rows that the scored fit never saw, beside a `baseline`. Null without validation."
    )
    diagnostics: dict[str, Any] = Field(description="What the algorithm reports about its fit.")
    warnings: list[ModelWarning]
    leaderboard: list[dict[str, Any]] | None = Field(description="The candidates that `auto` tried.")
    learning_curve: list[dict[str, Any]] | None = Field(description="Score against training size, if asked.")


class CanaryRequest(RequestModel):
    version: int = Field(ge=1, le=LAST_NUMBER, strict=True)
    share: float = Field(gt=0, lt=1, description="Of the prediction requests that name the alias.")


class AliasRequest(RequestModel):
    model_config = ConfigDict(json_schema_extra={"examples": [{"version": 1}]})

    version: int = Field(ge=1, le=LAST_NUMBER, strict=True)
    if_version: int | None = Field(
        None, ge=1, le=LAST_NUMBER, strict=True, description="A 409 unless the alias holds this version now."
    )
    canary: CanaryRequest | None = Field(
        None, description="Another version, which answers a share of the requests. Left out, any canary ends."
    )


class CanaryOut(BaseModel):
    version: int
    share: float

    @classmethod
    def of(cls, version: int | None, share: float | None) -> "CanaryOut | None":
        return None if version is None or share is None else cls(version=version, share=share)


class AliasOut(BaseModel):
    model: str
    alias: str
    version: int
    canary: CanaryOut | None = Field(default=None, exclude_if=lambda canary: canary is None)


class MovedAlias(AliasOut):
    previous: int | None = Field(description="The version that it held before: the one to roll back to.")


class EventOut(BaseModel):
    at: datetime
    action: Action = Field(description="A version is `created` or `deleted`, and an alias is `moved`.")
    cause: Cause = Field(description="The route that made a version, a `request` of its own, or `pruning`.")
    alias: str | None
    version: int | None = Field(description="Null where an alias was deleted.")
    previous: int | None = Field(description="The version that the alias held before.")
    canary: CanaryOut | None = Field(description="The alias's canary from then on.")
    key: str | None = Field(
        description="The id of the caller's key: `configured` for PLAINFIT_API_KEY, and `local` without keys."
    )
    key_name: str | None
