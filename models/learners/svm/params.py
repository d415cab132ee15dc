"""What a request may say about an SVM."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from models.learners.margins.options import KernelParams


class SvmParams(KernelParams):
    """The options of `svm`."""

    margin: Literal["soft", "hard"] = Field(
        "soft", description="`hard` demands y(wᵀx + b) ≥ 1 of every row, and fails where that is impossible."
    )
    C: Annotated[float, Field(ge=1e-12, le=1e12)] | Literal["auto"] | None = Field(
        None, description="The cost of a unit of hinge loss, by default 1; `auto` cross-validates it."
    )

    @model_validator(mode="after")
    def _suits_the_margin(self) -> Self:
        if self.margin == "hard" and self.C is not None:
            raise ValueError('A hard margin allows no loss, so it has no "C". Leave out "C" or "margin".')
        return self
