"""The options of Gaussian discriminant analysis."""

from typing import Annotated, Literal

from pydantic import Field

from models.learners.learner import Outline, Params, require_memory
from models.notices import Refusal

# Each covariance is held as sums, on several threads, and again while it is factorised.
_COPIES, _COPIES_TO_TUNE = 16, 40


class GdaParams(Params):
    """Each class is a Gaussian over the encoded columns."""

    covariance: Literal["shared", "per_class"] = Field(
        "shared",
        description="One covariance for all classes, which is linear, or one each, which is quadratic.",
    )
    shrinkage: Annotated[float, Field(ge=0, le=1)] | Literal["auto"] = Field(
        0.0,
        description="How far the covariance is pulled to its diagonal. `auto` chooses by cross-validation.",
    )


def check(outline: Outline, params: GdaParams) -> None:
    for facts in outline.of_type("text"):
        message = (
            f'"gda" takes numbers, dates and categories, and "{facts.column.name}" is text.'
            ' Leave it out with "exclude", or use "naive_bayes" or "logistic_regression".'
        )
        raise Refusal("unsuited_column", message, facts.column.name)
    require_room(outline.terms, outline.classes, params, outline.memory)


def require_room(terms: int, classes: int, params: GdaParams, memory: float) -> None:
    matrices = classes if params.covariance == "per_class" else 1
    copies = _COPIES_TO_TUNE if params.shrinkage == "auto" else _COPIES
    way_out = 'Leave out columns with many levels, lower "polynomial", or use "naive_bayes".'
    needed = 8 * copies * terms * (matrices * terms + classes)
    require_memory(needed, memory, f"The covariance of {terms:,} terms", way_out)
