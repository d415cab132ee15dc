"""What a linear regression keeps beside its score."""

from __future__ import annotations

from msgspec import Struct

from models.arrays import Floats, require_shape
from models.learners.linear_regression.ledger import Ledger


class Leverage(Struct, frozen=True):
    """(XᵀX + λD)⁻¹ = root rootᵀ, over the constant and the terms measured from `origin`."""

    origin: Floats
    root: Floats

    def __post_init__(self) -> None:
        require_shape("origin", self.origin, self.origin.size)
        require_shape("root", self.root, self.origin.size + 1, self.origin.size + 1)


class Noise(Struct, frozen=True):
    """The unbiased estimate of the target's variance about the line."""

    variance: float
    degrees_of_freedom: float

    def __post_init__(self) -> None:
        if not (self.variance >= 0 and self.degrees_of_freedom > 0):
            raise ValueError("the noise is out of range")


class LinearRegressionState(Struct, frozen=True):
    """`intercept` has the digits that the score's own, being a difference, may lack."""

    intercept: float
    dropped: tuple[int, ...] = ()
    leverage: Leverage | None = None
    noise: Noise | None = None
    ledger: Ledger | None = None
