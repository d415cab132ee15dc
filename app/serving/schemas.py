"""The bodies of /predict, as OpenAPI shows them."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, SkipValidation

from app.http.schemas import RequestModel
from models.prediction.top_reasons import MOST_REASONS

Value = str | float | bool | None
Label = str | int | float | bool
IDS = "One for each row, of up to 200 characters and without `/`. The rows are then kept as records."


class PredictOptions(RequestModel):
    explain: bool = Field(False, description="Split each score among the input columns.")
    threshold: float | None = Field(
        None,
        ge=0,
        le=1,
        description="For two classes: predict `positive` when its probability is at least this. It overrides "
        "the version's own.",
    )
    coverage: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="Add an `interval` or a `plausible` set that holds the truth in this share of cases.",
    )
    top: int | None = Field(None, ge=1, description="List only so many `probabilities`, likeliest first.")
    abstain_below: float | None = Field(
        None, ge=0, le=1, description="Give no `prediction` where the top probability is lower."
    )
    reasons: int | None = Field(
        None,
        ge=1,
        le=MOST_REASONS,
        strict=True,
        description="List up to so many columns that push hardest towards `positive`; past two classes, "
        "towards the predicted one; for a number, upwards.",
    )
    on_error: Literal["request", "row"] = Field(
        "request", description="What an unreadable row fails. With `row`, the others are answered."
    )
    ids: list[str] | None = Field(None, fail_fast=True, description=IDS)


class PredictRequest(PredictOptions):
    # The model's own columns check the cells, and name the row and the column of a bad one.
    rows: list[SkipValidation[dict[str, Value] | list[Value]]] = Field(
        description="Objects keyed by column, or lists in the order of `columns`. Values are as in the file."
    )
    columns: list[str] | None = Field(None, description="For the compact form: the name of each value.")


class RowWarning(BaseModel):
    code: str = Field(description="Such as `missing_value`, `out_of_range` or `no_known_words`.")
    message: str
    column: str | None


class WordContribution(BaseModel):
    word: str
    contribution: float


def _absent_unless(description: str) -> Any:
    return Field(default_factory=lambda: None, description=description)


class Contribution(BaseModel):
    feature: str
    contribution: float
    words: Annotated[list[WordContribution], _absent_unless("Under a text column: the words that counted.")]
    factor: Annotated[float, _absent_unless("Under a log link: what the column multiplies `base` by.")]


class Explanation(BaseModel):
    """`base` plus all contributions equals `score`."""

    base: float
    score: float = Field(description="For the predicted class; of two classes, for `positive`.")
    contributions: list[Contribution] = Field(description="The largest in size first.")
    centred: Annotated[
        bool, _absent_unless("Naive Bayes past two classes: each figure is less its mean over the classes.")
    ]


class Reason(BaseModel):
    feature: str
    contribution: float = Field(description="As in `explanation`. It is above 0.")


class Prediction(BaseModel):
    prediction: Label | None = Field(
        description="A number, or a label as it was in the data. Null only by `abstain_below` or `on_error`."
    )
    probabilities: Annotated[dict[str, float], _absent_unless("By label, for a model that gives them.")]
    score: Annotated[float, _absent_unless("The margin, for `svm` and `perceptron`.")]
    distance: Annotated[float, _absent_unless("A linear margin over ‖w‖, in the space that was fitted.")]
    interval: Annotated[tuple[float, float], _absent_unless("With `coverage`, for a number.")]
    plausible: Annotated[list[Label], _absent_unless("With `coverage`, for a class. The likeliest first.")]
    explanation: Annotated[Explanation, _absent_unless("With `explain`.")]
    points: Annotated[float, _absent_unless("For a version with `points`. Whole, where it has a scorecard.")]
    reasons: Annotated[list[Reason], _absent_unless("With `reasons`. The hardest push comes first.")]
    warnings: list[RowWarning]
    error: Annotated[str, _absent_unless('With `"on_error": "row"`: why this row has no prediction.')]


class PredictResponse(BaseModel):
    model: str
    version: int = Field(description="The one version that answered every row.")
    predictions: list[Prediction] = Field(description="In the order of the rows.")
