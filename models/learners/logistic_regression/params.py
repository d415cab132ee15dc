"""The options of logistic regression."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import Field, model_validator

from models.learners.learner import Params

# The penalty where "auto" has too few rows to choose one: a prior of variance 1.
UNTUNED = 0.5


class LogisticRegressionParams(Params):
    """Minimises Σ log(1 + exp(−y(wᵀx + b))) + λ‖w‖², or its softmax form past two classes."""

    l2: Annotated[float, Field(ge=0, le=1e100)] | Literal["auto"] | None = Field(
        None,
        description='The penalty λ: "auto", the default, chooses it by cross-validation; 0 gives the MLE.',
    )
    prior_variance: Annotated[float, Field(ge=1e-100, le=1e100)] | None = Field(
        None, description="σ², the variance of a Gaussian prior on each weight. It sets λ = 1 / (2σ²)."
    )
    solver: Literal["auto", "gd", "sgd"] = Field(
        "auto", description="The fastest exact solver, gradient descent, or stochastic gradient descent."
    )

    @model_validator(mode="after")
    def _agree(self) -> LogisticRegressionParams:
        if self.prior_variance is not None and self.l2 is not None:
            raise ValueError('"l2" and "prior_variance" both set the penalty: give one of them')
        return self

    @property
    def penalty(self) -> float | None:
        """λ, or None where it is to be tuned."""
        if self.prior_variance is not None:
            return 1 / (2 * self.prior_variance)
        return None if self.l2 == "auto" else self.l2

    def resolved(self, l2: float) -> dict[str, object]:
        return {"l2": l2, "solver": self.solver}
