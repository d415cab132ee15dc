"""The options of linear regression."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field, model_validator

from models.learners.learner import Params

# The penalty where "auto" has too few rows to choose one.
UNTUNED = 1.0

Variance = Annotated[float, Field(ge=1e-100, le=1e100)]


class LinearRegressionParams(Params):
    """Minimises Σ(y − wᵀx − b)² + λ‖w‖²."""

    l2: Annotated[float, Field(ge=0, le=1e200)] | Literal["auto"] | None = Field(
        None,
        description="The penalty λ: 0 for least squares, which is the default, a number for ridge, "
        'or "auto" to choose it by cross-validation.',
    )
    prior_variance: Variance | None = Field(
        None, description="τ², the variance of a Gaussian prior on each weight. It sets λ = σ² / τ²."
    )
    noise_variance: Variance | None = Field(
        None, description="σ², the variance of the target about the line. It goes with prior_variance."
    )
    intercept: bool = Field(True, description="False sends the fit through the origin.")
    solver: Literal["auto", "gd", "sgd"] = Field(
        "auto", description="The fastest exact solver, gradient descent, or stochastic gradient descent."
    )
    loss: Literal["squared", "absolute"] = Field(
        "squared", description='"absolute" fits the median instead of the mean, for data with outliers.'
    )

    @model_validator(mode="after")
    def _agree(self) -> LinearRegressionParams:
        if (self.prior_variance is None) != (self.noise_variance is None):
            raise ValueError('"prior_variance" and "noise_variance" set the penalty together: give both')
        if self.prior_variance is not None and self.l2 is not None:
            raise ValueError('"l2" and "prior_variance" both set the penalty: give one of them')
        if self.loss == "absolute" and self.solver != "auto":
            raise ValueError('the absolute loss has a solver of its own: leave "solver" out')
        if self.loss == "absolute" and self.prior_variance is not None:
            raise ValueError('"noise_variance" describes Gaussian noise: with the absolute loss, give "l2"')
        return self

    @property
    def penalty(self) -> float | None:
        """λ, or None where it is to be tuned."""
        if self.prior_variance is not None and self.noise_variance is not None:
            return self.noise_variance / self.prior_variance
        return None if self.l2 == "auto" else self.l2 or 0.0

    def resolved(self, l2: float) -> dict[str, object]:
        return {"l2": l2, "intercept": self.intercept, "solver": self.solver, "loss": self.loss}
