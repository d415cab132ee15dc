from pydantic import BaseModel, Field

from app.registry.schemas import ModelWarning


class Abilities(BaseModel):
    """False where the request would be refused. SQL may still be too large for one dialect."""

    sql: bool
    sql_reasons: bool = Field(description="Whether the SQL export takes `reasons`.")
    onnx: bool
    scorecard: bool
    coverage: bool = Field(description="Whether `/predict` takes the `coverage` that was asked about.")
    threshold: bool = Field(description="Whether `/predict` takes `threshold`.")
    canary: bool = Field(description="Whether it can be tried beside the live version.")
    retrain: bool = Field(description="Whether the model, by its live version, can be retrained.")
    retrain_if_better: bool = Field(description='The same, with `"promote": "if_better"`.')
    most_groups: int = Field(description="The most values that the column `by` of `evaluate` may have.")
    markers: dict[str, list[str]] = Field(
        description="For each number or date column that it reads, its own markers of an empty cell."
    )
    never_negative: bool = Field(description="Whether its target is known never to have been below 0.")
    why_not: dict[str, ModelWarning] = Field(description="The refusal behind each field that is false.")
