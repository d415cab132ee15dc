"""The choice of a kernel, and the limits that come with it."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from models.arrays import Floats
from models.features.category_terms import MOST_DENSE_LEVELS
from models.features.design import Design
from models.features.encoder import Encoder
from models.learners.learner import Outline, Params, Training, offered, require_memory
from models.notices import Refusal, setting
from models.solvers.kernels import MOST_DEGREE, Kernel, squared_lengths
from models.solvers.smo import late_rows

MOST_KERNEL_ROWS = 50_000
_LARGEST_VALUE = 1e100


class KernelParams(Params):
    kernel: Literal["linear", "polynomial", "rbf"] = Field(
        "linear",
        description="`polynomial` is (gamma·xᵀz + coef0)^degree, and `rbf` is exp(-gamma·‖x - z‖²).",
        json_schema_extra=offered(
            "Boundary", linear="Straight", polynomial="Curved (polynomial)", rbf="Curved (RBF kernel)"
        ),
    )
    gamma: float | None = Field(
        None,
        gt=0,
        description="For `polynomial` and `rbf`. By default 1 / (terms × their variance).",
        json_schema_extra=offered("Tightness of the curve (gamma)", {"kernel": ["polynomial", "rbf"]}),
    )
    degree: int | None = Field(
        None,
        ge=1,
        le=MOST_DEGREE,
        description="For `polynomial`. By default 3.",
        json_schema_extra=offered("Degree", {"kernel": ["polynomial"]}),
    )
    coef0: float | None = Field(None, ge=0, description="For `polynomial`. By default 1.")

    @model_validator(mode="after")
    def _suits_the_kernel(self) -> Self:
        if self.kernel == "linear" and self.gamma is not None:
            raise ValueError('"gamma" needs "kernel": "rbf" or "polynomial". Set one, or leave "gamma" out.')
        for field, value in (("degree", self.degree), ("coef0", self.coef0)):
            if self.kernel != "polynomial" and value is not None:
                raise ValueError(f'"{field}" needs "kernel": "polynomial". Set that, or leave "{field}" out.')
        return self

    def resolved(self, kernel: Kernel | None) -> dict[str, object]:
        params = self.model_dump(exclude_none=True)
        if kernel is not None:
            params["gamma"] = kernel.gamma
            if kernel.kind == "polynomial":
                params |= {"degree": kernel.degree, "coef0": kernel.coef0}
        return params


def check_rows_at_hand(outline: Outline, params: KernelParams) -> None:
    """For a fit that holds every row, a few times over, and a few vectors for each class."""
    if params.kernel != "linear" and outline.rows > MOST_KERNEL_ROWS:
        message = (
            f"A kernel fit takes at most {MOST_KERNEL_ROWS:,} rows, and there are {outline.rows:,}."
            ' Train on a sample, or use "kernel": "linear" with "polynomial": 2.'
        )
        straight = {"kernel": "linear", "gamma": None, "degree": None, "coef0": None}
        raise Refusal("too_large_to_fit", message, remedy=setting(params=straight, polynomial=2))
    what = f"Holding {outline.rows:,} rows at once, as this algorithm must,"
    way_out = "Train on fewer rows or columns, or use logistic_regression, which reads them in chunks."
    needed = 8 * outline.rows * (4 * dense_terms(outline) + 3 * outline.classes + 40)
    needed += 4 * late_rows(outline.rows) ** 2 if params.kernel == "rbf" else 0
    require_memory(needed, outline.memory, what, way_out)


def check_weights(training: Training, encoder: Encoder, params: KernelParams) -> None:
    """The size of a vocabulary is known only once the rows have been read."""
    if params.kernel == "linear":
        outputs = training.target.outputs
        what = f"Weights for {encoder.width:,} terms and {outputs:,} classes"
        way_out = 'Use "ngrams": 1, or fewer columns or classes.'
        require_memory(8 * 5 * encoder.width * outputs, training.memory, what, way_out)


def dense_terms(outline: Outline) -> int:
    """A category of many levels is sparse, and costs a row one entry."""
    many = (facts.distinct - 1 for facts in outline.of_type("category") if facts.distinct > MOST_DENSE_LEVELS)
    return outline.terms - sum(many)


def kernel_of(params: KernelParams, design: Design, weight: Floats) -> Kernel | None:
    with np.errstate(over="ignore", invalid="ignore"):
        require_moderate(squared_lengths(design), "the rows' lengths")
        if params.kernel == "linear":
            return None
        gamma = params.gamma or _default_gamma(design, weight)
        if params.kernel == "rbf":
            require_moderate(gamma * squared_lengths(design), "the kernel")
            return Kernel("rbf", gamma)
        kernel = Kernel(
            "polynomial", gamma, params.degree or 3, 1.0 if params.coef0 is None else params.coef0
        )
        require_moderate(kernel.diagonal(design), "the kernel")
    return kernel


def require_moderate(values: Floats, what: str) -> None:
    if not values.max(initial=0) < _LARGEST_VALUE:
        message = (
            f'These numbers make {what} overflow. Keep "standardize" on, rescale the columns,'
            ' or lower "gamma" or "degree" if they are set.'
        )
        raise Refusal("overflow", message)


def _default_gamma(design: Design, weight: Floats) -> float:
    """The variance is that of all the design's entries together, as in scikit-learn's "scale"."""
    if not design.width:
        return 1.0
    share = weight / weight.sum()
    mean = float(design.transposed_times(share).mean())
    squares = float(share @ squared_lengths(Design(design.dense - mean)))
    if design.sparse is not None:
        entries = design.sparse.power(2).sum(axis=1) - 2 * mean * design.sparse.sum(axis=1)
        squares += float(share @ entries) + design.sparse.shape[1] * mean**2
    return 1 / squares if squares > 1e-100 else 1.0
