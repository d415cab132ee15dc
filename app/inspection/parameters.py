"""What was fitted, readable."""

import msgspec
from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict, Field

from app.access.scopes import CAN_TRAIN
from app.process.runtime import DatabaseDep
from app.registry import lookup
from app.registry.refs import RefPath, parse_ref
from models.cells.column import Label
from models.learners.table import LEARNERS
from models.packing import plain_scalar

router = APIRouter(prefix="/v1/models", tags=["Models"], dependencies=[CAN_TRAIN])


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


class Parameters(BaseModel):
    """Each algorithm adds fields of its own, which its page in the docs lists."""

    model_config = ConfigDict(extra="allow")

    model: str
    version: int
    algorithm: str
    terms: list[TermOut] | None = Field(default=None, description="For every model with a linear score.")


@router.get("/{ref}/parameters", summary="Read what was fitted", response_model=Parameters)
def get_parameters(ref: RefPath, database: DatabaseDep) -> Response:
    wanted = parse_ref(ref)
    with database.read() as session:
        number, model = lookup.load(session, wanted)
    heading = {"model": wanted.name, "version": number, "algorithm": model.algorithm}
    # A text model has a term for each word and class: too many to pass through pydantic.
    body = msgspec.json.encode(heading | LEARNERS[model.algorithm].describe(model), enc_hook=plain_scalar)
    return Response(body, media_type="application/json")
