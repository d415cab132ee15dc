from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema

from app.registry.schemas import ModelWarning
from app.schemas import RequestModel

# The first row of examples/penguins.csv, so that it can be forgotten as well as learned.
_PENGUIN: dict[str, Any] = {
    "species": "Adelie",
    "island": "Torgersen",
    "bill_length_mm": 39.1,
    "bill_depth_mm": 18.7,
    "flipper_length_mm": 181,
    "body_mass_g": 3750,
    "sex": "male",
    "year": 2007,
}

# Left to the reader of rows, whose messages name the row and the column.
Row = Annotated[Any, WithJsonSchema({"anyOf": [{"type": "object"}, {"type": "array", "items": {}}]})]


class FeedbackRequest(RequestModel):
    model_config = ConfigDict(json_schema_extra={"examples": [{"rows": [_PENGUIN]}]})

    rows: list[Row] = Field(min_length=1, description="As for `/predict`, each with its target.")
    columns: list[str] | None = Field(
        None, fail_fast=True, description="With these names, each row is a list of values."
    )


class Learned(BaseModel):
    model: str
    version: int
    exact: bool = Field(description="Whether the new version equals a refit on the rows that it now holds.")
    rows: int = Field(description="How many rows that is.")
    warnings: list[ModelWarning]
