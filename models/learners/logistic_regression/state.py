"""What a logistic regression keeps beside its score."""

from __future__ import annotations

from msgspec import Struct

from models.arrays import Floats


class LogisticRegressionState(Struct, frozen=True):
    """`weight` is that of the rows learned so far. Only an MLE has the rest.

    Standard errors are (1 + terms) × outputs, the intercept's first, with 0 for one that is not known.
    Past two classes, `contrast_errors` are those of each class's weights less the first class's.
    """

    weight: float
    dropped: tuple[int, ...] = ()
    errors: Floats | None = None
    contrast_errors: Floats | None = None

    def __post_init__(self) -> None:
        for errors in (self.errors, self.contrast_errors):
            if errors is not None and (errors.ndim != 2 or (errors < 0).any()):
                raise ValueError("standard errors are out of range")
        if not self.weight > 0:
            raise ValueError("the weight must be above 0")
