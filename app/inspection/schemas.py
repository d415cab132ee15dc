from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from app.registry.schemas import ModelWarning
from app.schemas import RequestModel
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
