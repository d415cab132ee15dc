"""What a user may say when asking for a model."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from models.cells.column import ColumnType, Label
from models.evaluation.candidates import AutoParams
from models.learners.learner import Params
from models.learners.table import LEARNERS
from models.model import Task

AUTO = "auto"
PARAMS: Mapping[str, type[Params]] = {AUTO: AutoParams} | {name: it.params for name, it in LEARNERS.items()}

if TYPE_CHECKING:
    Algorithm = str
else:
    Algorithm = Literal[tuple(PARAMS)]

ClassWeights = dict[str, Annotated[float, Field(ge=1e-9, le=1e9)]]
_CLASS_WEIGHTS = TypeAdapter(ClassWeights)


class Validation(BaseModel):
    """Which rows are held out. By default 5 folds, or one 20% hold-out above 100,000 rows."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    folds: int | None = Field(None, ge=2, le=100, description="Cross-validate on this many folds.")
    holdout: float | None = Field(None, gt=0, lt=1, description="Hold out this share of the rows, once.")
    group: str | None = Field(None, description="Rows that share this column's value stay on one side.")
    order_by: str | None = Field(
        None, description="A date or number column: each fit is scored on rows later than those it saw."
    )

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        if self.folds is not None and self.holdout is not None:
            raise ValueError('give "folds" or "holdout", not both')
        if self.group is not None and self.order_by is not None:
            raise ValueError('give "group" or "order_by", not both')
        return self


class Clustered(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    cluster: str = Field(description="Rows that share this column's value need not be independent.")


class ErrorCosts(BaseModel):
    """Only their ratio moves the threshold."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    false_positive: float = Field(ge=1e-12, le=1e12, description="Of wrongly predicting `positive`.")
    false_negative: float = Field(ge=1e-12, le=1e12, description="Of missing a row that is `positive`.")


class ByCosts(BaseModel):
    """The threshold at which the mistakes on held-out rows cost least."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    costs: ErrorCosts


class PointsRequest(BaseModel):
    """A scorecard's scale. More points mean that `positive` is less likely."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    score: float = Field(600, ge=-1e6, le=1e6, description="The points at `odds`.")
    odds: float = Field(50, ge=1e-9, le=1e9, description="So many to 1 against `positive`.")
    double: float = Field(20, gt=0, le=1e6, description="The points gained each time those odds double.")


class TrainingRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    target: str = Field(description="The column to predict.")
    algorithm: Algorithm = Field(
        AUTO, description="`auto` tries those that suit the data, and keeps the best."
    )
    params: dict[str, Any] = Field({}, description="The algorithm's own options.")
    features: list[str] | None = Field(
        None, description="The columns to predict from. By default all others, but identifiers and constants."
    )
    exclude: list[str] = Field([], description="Columns to leave out.")
    types: dict[str, ColumnType] = Field({}, description="Read these columns as another type.")
    task: Task | None = Field(
        None, description="For `auto` and `additive`. By default it follows from the target."
    )
    missing: Literal["fill", "drop"] = Field("fill", description="`drop` leaves out incomplete rows.")
    standardize: bool = Field(True, description="Penalties and kernels see numbers scaled to unit variance.")
    polynomial: int = Field(
        1, ge=1, le=20, description="Add powers and products of the number columns, up to this degree."
    )
    ngrams: int = Field(1, ge=1, le=2, description="2 adds word pairs. `auto` tries them unless told.")
    characters: bool = Field(
        False, description="Add the runs of 2 to 5 characters inside words. `auto` tries them unless told."
    )
    weight: str | None = Field(None, description="A column of row weights: 2 counts a row twice.")
    class_weight: Literal["balanced"] | ClassWeights | None = Field(
        None, description="`balanced` gives each class the same total weight. Labels not named weigh 1."
    )
    positive: Label | None = Field(
        None, description="Of two classes, the one to detect. By default the last in order."
    )
    exposure: str | None = Field(
        None, description="A column of numbers above 0 that multiplies the mean of a log-link model."
    )
    reference: dict[str, Label] = Field({}, description="By column, the level to compare the others with.")
    errors: Literal["plain", "robust"] | Clustered | None = Field(
        None, description="The kind of standard errors. By default `plain`, or `robust` with `class_weight`."
    )
    threshold: Annotated[float, Field(ge=0, le=1)] | ByCosts | None = Field(
        None,
        description="For two classes: the version predicts `positive` from this probability on.",
        examples=[0.2, {"costs": {"false_positive": 1, "false_negative": 5}}],
    )
    points: PointsRequest | None = Field(
        None,
        description="For two classes: give each prediction `points` on this scale.",
        examples=[{"score": 600, "odds": 50, "double": 20}],
    )
    validation: Validation | Literal["none"] = Field(
        Validation(), description="How the metrics are measured. `none` skips them."
    )
    learning_curve: bool = Field(False, description="Also score fits on growing shares of the rows.")
    seed: int = Field(0, ge=0, lt=2**32, description="The same request, data and seed give the same model.")

    @property
    def needs_features(self) -> bool:
        return self.algorithm == AUTO or LEARNERS[self.algorithm].needs_features

    # Each union is read by hand, so that an error speaks of the one form that was meant.
    @field_validator("params", mode="plain", json_schema_input_type=reduce(or_, PARAMS.values()))
    @classmethod
    def _check_params(cls, params: Any, info: ValidationInfo) -> Any:
        if "algorithm" in info.data:
            PARAMS[info.data["algorithm"]].model_validate(params)
        return params

    @field_validator("class_weight", mode="before")
    @classmethod
    def _read_class_weight(cls, given: Any) -> Any:
        if isinstance(given, str) and given != "balanced":
            raise ValueError('give "balanced", or an object of labels and weights')
        return given if given in (None, "balanced") else _CLASS_WEIGHTS.validate_python(given)

    @field_validator("errors", mode="before")
    @classmethod
    def _read_errors(cls, given: Any) -> Any:
        if isinstance(given, str) and given not in ("plain", "robust"):
            raise ValueError('give "plain", "robust", or an object such as {"cluster": "account"}')
        return given if given in (None, "plain", "robust") else Clustered.model_validate(given)

    @field_validator("threshold", mode="before")
    @classmethod
    def _read_threshold(cls, given: Any) -> Any:
        if isinstance(given, dict | ByCosts):
            return ByCosts.model_validate(given)
        if given is None or (
            isinstance(given, int | float) and not isinstance(given, bool) and 0 <= given <= 1
        ):
            return given
        raise ValueError(
            'give a number from 0 to 1, or {"costs": {"false_positive": 1, "false_negative": 5}}'
        )

    @field_validator("validation", mode="before")
    @classmethod
    def _read_validation(cls, given: Any) -> Any:
        if isinstance(given, str) and given != "none":
            raise ValueError('give "none", or an object such as {"folds": 5} or {"holdout": 0.2}')
        return given if given == "none" else Validation.model_validate(given)
