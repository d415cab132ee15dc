"""What moves a version's predictions, in terms that need no knowledge of its algorithm."""

import math
from collections.abc import Iterator
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from app.access.scopes import CAN_TRAIN
from app.process.runtime import DatabaseDep
from app.registry import lookup
from app.registry.refs import RefPath, parse_ref
from models.cells.column import Column, Label
from models.cells.values import json_value, label_of
from models.drivers import Contrast, Drivers, Group, Unit
from models.learners.telling_words import telling_words
from models.model import Model

router = APIRouter(prefix="/v1/models", tags=["Models"], dependencies=[CAN_TRAIN])

# Of the rows' own difference. A larger effect against it steers the predictions, however unsure it is.
_FAINT = 0.5


class GroupOut(BaseModel):
    """The rows with a `level`, with a number or date from `start` to `stop` inclusive, or else with a gap."""

    level: Label | None
    start: Label | None
    stop: Label | None
    rows: int
    same_as: dict[str, Label | None] = Field(
        description="Other columns' values that single out the same rows. Their effects are counted here."
    )
    effect: float = Field(description="Against the first group, with the other columns as they are.")
    interval: tuple[float, float] | None = Field(description="95%, from the validation folds' fits.")
    observed: float = Field(description="The target's mean in these rows, or the class's share of them.")
    reversed_by: list[str] | None = Field(
        description="Where `observed` goes against `effect`: the columns that get the difference instead."
    )
    explained_by: list[str] | None = Field(
        description="In place of `reversed_by` where the effect is small and its `interval` holds 0."
    )


class DriverOut(BaseModel):
    column: str
    label: Label | None = Field(serialization_alias="class", description="Null for a regression.")
    mean: float = Field(description="As a group's `observed`, over all the rows.")
    groups: list[GroupOut]
    overlaps: list[str] = Field(description="Where the other columns nearly determine it, the main ones.")


class WordOut(BaseModel):
    column: str
    word: str
    label: Label | None = Field(serialization_alias="class", description="The class that it speaks for.")
    strength: float = Field(description="Its weight times the root of `seen`. In a regression it has a sign.")
    seen: float | None = Field(description="How many training rows held it. For `naive_bayes`, its count.")


class DriversOut(BaseModel):
    model: str
    version: int
    importance: dict[str, float] = Field(description="As in `parameters`, or empty.")
    unit: Unit | None = Field(
        description="Of each effect: the class's `probability`, the `share` of rows predicted to be of it, "
        "or the `target`'s own. Null for a version that was stored without effects."
    )
    approximate: bool = Field(description="Whether columns act together in it, which blurs their effects.")
    rows: int = Field(description="How many training rows the groups were made from.")
    columns: list[DriverOut] = Field(description="Weightiest first.")
    words: list[WordOut] = Field(description="Of each text column, for each class. Strongest first.")


@router.get("/{ref}/drivers", summary="Read what moves the predictions")
def get_drivers(ref: RefPath, database: DatabaseDep) -> DriversOut:
    wanted = parse_ref(ref)
    with database.read() as session:
        number, model = lookup.load(session, wanted)
    drivers = model.drivers
    return DriversOut(
        model=wanted.name,
        version=number,
        importance=model.importance,
        unit=drivers.unit if drivers else None,
        approximate=drivers is not None and drivers.approximate,
        rows=drivers.rows if drivers else 0,
        columns=list(_columns(model, drivers)) if drivers else [],
        words=[WordOut(**vars(word)) for word in telling_words(model)],
    )


def _columns(model: Model[Any], drivers: Drivers) -> Iterator[DriverOut]:
    features = {column.name: column for column in model.features}
    labels: list[Label | None] = [label_of(model.target.column, level) for level in drivers.classes]
    most = math.inf if drivers.unit == "target" else 1
    for driver in drivers.columns:
        for label, mean, contrasts in zip(labels or [None], drivers.means, driver.contrasts, strict=True):
            groups = [
                _group(features, driver.column, most, contrasts[0], *pair)
                for pair in zip(driver.groups, contrasts, strict=True)
            ]
            yield DriverOut(
                column=driver.column, label=label, mean=mean, groups=groups, overlaps=list(driver.overlaps)
            )


def _group(
    features: dict[str, Column], name: str, most: float, first: Contrast, group: Group, contrast: Contrast
) -> GroupOut:
    effect, margin = contrast.effect, contrast.margin
    credited = None if contrast.reversed_by is None else list(contrast.reversed_by)
    # Told apart here and not in training, so that it holds for stored versions too.
    rise = abs(contrast.observed - first.observed)
    is_faint = margin is not None and abs(effect) <= min(margin, _FAINT * rise)
    return GroupOut(
        level=json_value(features[name], group.level),
        start=json_value(features[name], group.start),
        stop=json_value(features[name], group.stop),
        rows=group.rows,
        same_as={other: json_value(features[other], cell) for other, cell in group.same_as.items()},
        effect=effect,
        interval=None if margin is None else (max(effect - margin, -most), min(effect + margin, most)),
        observed=contrast.observed,
        reversed_by=None if is_faint else credited,
        explained_by=credited if is_faint else None,
    )
