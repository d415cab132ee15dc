"""What was fitted, readable."""

from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from app.access.scopes import CAN_TRAIN
from app.process.runtime import DatabaseDep
from app.registry import lookup
from app.registry.refs import RefPath, parse_ref
from models.cells.column import Label
from models.learners.table import LEARNERS
from models.learners.weightiest import describe_weightiest
from models.packing import plain_scalar

router = APIRouter(prefix="/v1/models", tags=["Models"], dependencies=[CAN_TRAIN])

Figures = list[float] | list[list[float]]
Top = Annotated[
    int | None, Query(ge=1, le=1_000_000, description="Keep only so many of each class's weightiest terms.")
]


class TermOut(BaseModel):
    """In the columns' own units. Inference fields are null where the method gives none."""

    term: str = Field(description="For people: `gre`, `rank=2`, `x^2`, `x*z`, `message:free`.")
    columns: list[str]
    level: str | None
    label: Label | None = Field(alias="class", description="Past two classes, the one that it scores.")
    coefficient: float | None
    std_error: float | None
    statistic: float | None
    p_value: float | None
    interval: tuple[float, float] | None
    odds_ratio: float | None
    relativity: float | None = Field(None, description="Under a log link: exp(coefficient).")
    against: str | None = Field(None, description="What the coefficient and its ratio compare the term with.")
    centred: float | None = Field(None, description="With `top`, past two classes: less the classes' mean.")


class EffectOut(BaseModel):
    """What a column, or a pair, adds to the score. A text has only the first three fields."""

    columns: list[str]
    label: Label | None = Field(alias="class", description="Past two classes, the one that it scores.")
    importance: float = Field(description="Its standard deviation over the training rows.")
    shapes: list[Literal["line", "steps", "levels"]] = Field([], description="Of each axis.")
    calendar: list[str | None] = Field(
        [], description="Of each axis of a date: `month`, `weekday` or `hour`."
    )
    x: list[Label | None] = Field([], description="The knots, steps or levels. Null stands for a gap.")
    y: list[Label | None] = Field([], description="The effect at each `x`. For a pair, its second axis.")
    grid: list[list[float]] = Field([], description="For a pair: for each `x`, for each `y`, the effect.")
    low: Figures = Field([], description="With `high`, the 95% band.")
    high: Figures = []
    rows: Figures = Field([], description="The weight of the rows at each point.")
    missing: dict[str, float] = Field({}, description="`y`, `low`, `high` and `rows` for a number's gaps.")


class Parameters(BaseModel):
    """Each algorithm adds fields of its own, which its page in the docs lists."""

    model_config = ConfigDict(extra="allow")

    model: str
    version: int
    algorithm: str
    importance: dict[str, float] | None = Field(
        default=None,
        description="By column, weightiest first: the standard deviation of its contribution to training's "
        "scores. Null for a version that was stored without it.",
    )
    terms: list[TermOut] | None = Field(default=None, description="For every model with a linear score.")
    effects: list[EffectOut] | None = Field(default=None, description="For `additive`, weightiest first.")


@router.get("/{ref}/parameters", summary="Read what was fitted", response_model=Parameters)
def get_parameters(ref: RefPath, database: DatabaseDep, top: Top = None) -> Response:
    wanted = parse_ref(ref)
    with database.read() as session:
        number, model = lookup.load(session, wanted)
    heading = {"model": wanted.name, "version": number, "algorithm": model.algorithm}
    described = describe_weightiest(model, top) if top else LEARNERS[model.algorithm].describe(model)
    importance = {"importance": model.importance or (None if model.features else {})}
    # A text model has a term for each word and class: too many to pass through pydantic.
    body = msgspec.json.encode(heading | importance | described, enc_hook=plain_scalar)
    return Response(body, media_type="application/json")
