"""What a request may say about a perceptron."""

from pydantic import Field

from models.learners.margins.options import KernelParams


class PerceptronParams(KernelParams):
    """The options of `perceptron`."""

    max_epochs: int | None = Field(
        None,
        ge=1,
        le=100_000,
        description="The most passes over the rows. By default from 1,000 for small data to 10 for large.",
    )
    shuffle: bool = Field(True, description="Visit the rows in an order drawn from `seed`, anew each pass.")
    averaged: bool = Field(True, description="Keep the mean of the weights over all visits, not the last.")
