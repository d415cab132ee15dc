from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema

from app.http.examples import LABELLED
from app.http.schemas import RequestModel
from app.registry.schemas import ModelWarning

# Left to the reader of rows, whose messages name the row and the column.
Row = Annotated[Any, WithJsonSchema({"anyOf": [{"type": "object"}, {"type": "array", "items": {}}]})]


class FeedbackRequest(RequestModel):
    model_config = ConfigDict(json_schema_extra={"examples": [{"rows": [LABELLED]}]})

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
