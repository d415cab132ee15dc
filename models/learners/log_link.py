"""The families with a log link, as a request names them, and the targets that each takes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, model_validator

from models.features.examples import Targets
from models.learners.learner import Outline, Params
from models.model import Target
from models.notices import Refusal, setting

_POWERS, _TWEEDIE_POWER = {"poisson": 1.0, "gamma": 2.0}, 1.5
# A whole target past this is more likely an amount than a count.
_MOST_COUNTED = 1000


class LogLinkParams(Params):
    family: str
    power: float | None = Field(
        None,
        gt=1,
        lt=2,
        description="For `tweedie`: the variance grows as the mean to this power, by default 1.5.",
    )

    @model_validator(mode="after")
    def _suits_the_family(self) -> Self:
        if self.power is not None and self.family != "tweedie":
            raise ValueError('"power" goes with "family": "tweedie"')
        return self

    def resolved(self, family: str) -> dict[str, Any]:
        return {"family": family} | ({"power": self.power or _TWEEDIE_POWER} if family == "tweedie" else {})


def variance_power(resolved: Mapping[str, Any]) -> float | None:
    """None where a fit's params name no family with a log link."""
    power: float | None = _POWERS.get(resolved.get("family", ""), resolved.get("power"))
    return power


def family_for(least: float, most: float, whole: bool) -> str:
    if whole and most <= _MOST_COUNTED:
        return "poisson"
    return "gamma" if least > 0 else "tweedie"


def family_proposed(outline: Outline) -> str | None:
    """For `auto`: where the target's floor is 0, or there is an exposure."""
    target = outline.target
    if outline.classes or target is None or target.minimum is None or not target.maximum:
        return None
    suits = target.minimum == 0 or (outline.exposure and target.minimum > 0)
    return family_for(target.minimum, target.maximum, target.whole) if suits else None


def check_target(outline: Outline, family: str) -> None:
    target = outline.target
    if target is not None and target.minimum is not None and target.maximum is not None:
        require_in_range(Target(target.column), family, target.minimum, target.maximum)


def require_in_range(
    target: Target, family: str, least: float, most: float, rows: Targets | None = None
) -> None:
    """With `rows`, the refusal names the one at fault."""
    name = target.column.name
    if least < 0 or (least == 0 and family == "gamma"):
        needs = (
            "The gamma family needs a target above 0"
            if family == "gamma"
            else "A log link needs a target of 0 or more"
        )
        if rows is not None:
            row = int(rows.index[rows.target.argmin()]) + 1
            raise Refusal("invalid_value", f'Row {row}, column "{name}": {needs}.', name, row)
        way_out = 'Set "family" to "tweedie".' if least == 0 else "Use a model without one, or mend the rows."
        message = f'{needs}, and "{name}" falls to {least:g}. {way_out}'
        remedy = setting(params={"family": "tweedie"}) if least == 0 else None
        raise Refusal("wrong_target_type", message, name, remedy=remedy)
    if most == 0:
        raise Refusal("wrong_target_type", f'"{name}" is 0 in every row, so it has no rate to fit.', name)
