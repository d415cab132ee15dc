from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from app.http.schemas import RequestModel
from app.registry.schemas import ModelWarning
from models.cells.column import Label

Record = dict[str, Label | None]


class SampleRequest(RequestModel):
    model_config = ConfigDict(json_schema_extra={"examples": [{"n": 3, "label": "Gentoo", "seed": 1}]})

    n: int = Field(10, ge=1, description="How many rows to draw.")
    label: Label | None = Field(None, description="Their class. By default each is drawn by its share.")
    seed: int = Field(0, ge=0, lt=2**32, description="The same seed gives the same rows.")


class Sample(BaseModel):
    model: str
    version: int
    rows: list[Record]


class InfluenceRequest(RequestModel):
    model_config = ConfigDict(json_schema_extra={"examples": [{"row": {"body_mass_g": 3750}, "top": 3}]})

    row: dict[str, Any] = Field(description="As one row of `/predict`.")
    top: int = Field(10, ge=1, le=1000, description="How many training rows to give.")


class InfluentialRow(BaseModel):
    row: int = Field(description="Its place in the training dataset, from 1, without the header.")
    weight: float = Field(description="What its target, or its sign, is multiplied by.")
    contribution: float = Field(description="Its part of the score.")
    values: Record | None = Field(description="The row itself, while the dataset exists.")


class Influences(BaseModel):
    model: str
    version: int
    dataset: str | None
    rows: list[InfluentialRow] = Field(description="The one that weighs most comes first.")
    warnings: list[ModelWarning]


class BoundaryOptions(RequestModel):
    x: str = Field(description="A number column.", examples=["bill_length_mm"])
    y: str = Field(description="Another.", examples=["body_mass_g"])
    resolution: int = Field(50, ge=2, le=200, description="How many values each of the two takes.")


class BoundaryPoint(BaseModel):
    row: int = Field(description="Its place in the training dataset, from 1, without the header.")
    x: float
    y: float
    label: Label
    support: bool = Field(description="Whether the row is a support vector.")


class Boundary(BaseModel):
    model: str
    version: int
    classes: list[Label]
    x: list[float]
    y: list[float]
    held: Record = Field(description="The typical values at which the other columns are held.")
    predicted: list[list[int]] = Field(description="For each `y`, for each `x`: a place in `classes`.")
    scores: list[list[float]] = Field(
        description="Likewise, the score of `positive`; past two classes, of the predicted one."
    )
    cut: float | None = Field(
        default=None, description="Of two classes, the score at which the prediction turns, if any."
    )
    points: list[BoundaryPoint] = Field(
        description="Up to 600 training rows, while the dataset exists. A `read` key gets none."
    )
