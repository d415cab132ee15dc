"""The families of generalised linear models. Scores, slopes and curvatures are outputs × rows."""

from dataclasses import dataclass
from typing import ClassVar, Protocol, runtime_checkable

import numpy as np

from models.arrays import Floats
from models.links import Link


@runtime_checkable
class Family(Protocol):
    """A smooth loss of the score, which may be negative, and the link that the fitted score keeps."""

    link: ClassVar[Link]
    # Bounds `curvatures`, or is their usual size where nothing does. It sizes a first gradient step.
    max_curvature: ClassVar[float]

    @property
    def outputs(self) -> int: ...

    def evaluate(self, scores: Floats, target: Floats, weight: Floats) -> tuple[float, Floats]:
        """The weighted sum of the loss, and its slope in each score. It may overwrite `scores`."""

    def curvatures(self, scores: Floats) -> Floats:
        """The second derivative in each score, or its expectation, as in Fisher scoring."""


@dataclass(frozen=True, slots=True)
class Squared:
    """(y - s)²."""

    outputs = 1
    link: ClassVar[Link] = "identity"
    max_curvature: ClassVar[float] = 2.0

    def evaluate(self, scores: Floats, target: Floats, weight: Floats) -> tuple[float, Floats]:
        scores -= target
        slopes = scores * (2 * weight)
        return float(slopes[0] @ scores[0]) / 2, slopes

    def curvatures(self, scores: Floats) -> Floats:
        return np.full_like(scores, 2.0)


@dataclass(frozen=True, slots=True)
class Logistic:
    """log(1 + exp(-y s)), where y is +1 for the class at `positive` and -1 for the other."""

    positive: int
    outputs = 1
    link: ClassVar[Link] = "identity"
    max_curvature: ClassVar[float] = 0.25

    def evaluate(self, scores: Floats, target: Floats, weight: Floats) -> tuple[float, Floats]:
        against = 2 * target - 1 if self.positive == 0 else 1 - 2 * target
        scores *= against
        # Past this the odds would overflow, and the loss is the score to the last digit.
        odds = np.minimum(scores, 40)
        scores -= odds
        total = 1 + np.exp(odds, out=odds)
        odds /= total
        odds *= against * weight
        scores += np.log(total, out=total)
        return float(weight @ scores[0]), odds

    def curvatures(self, scores: Floats) -> Floats:
        odds: Floats = np.exp(-np.abs(scores))
        return odds / (1 + odds) ** 2


@dataclass(frozen=True, slots=True)
class Softmax:
    """log Σₖ exp(sₖ) - s of the row's own class."""

    outputs: int
    link: ClassVar[Link] = "identity"
    max_curvature: ClassVar[float] = 0.5

    def evaluate(self, scores: Floats, target: Floats, weight: Floats) -> tuple[float, Floats]:
        own = target.astype(np.intp), np.arange(len(target))
        scores -= scores.max(axis=0)
        own_scores = scores[own]
        shares = np.exp(scores, out=scores)
        own_shares, shares[own] = shares[own], 0
        # From the other classes' sum, 1 - P keeps its digits where P is nearly 1.
        others = shares.sum(axis=0)
        shares[own] = -others
        shares *= (weight / (others + own_shares)).astype(scores.dtype, copy=False)
        return float(weight @ (np.log1p(others + (own_shares - 1), dtype=float) - own_scores)), shares

    def probabilities(self, scores: Floats) -> Floats:
        shares: Floats = np.exp(scores - scores.max(axis=0))
        shares /= shares.sum(axis=0)
        return shares

    def curvatures(self, scores: Floats) -> Floats:
        probabilities = self.probabilities(scores)
        return probabilities * (1 - probabilities)


@dataclass(frozen=True, slots=True)
class Tweedie:
    """Half the deviance of a mean exp(s) whose variance is its `power`: 1 is Poisson, and 2 is Gamma."""

    power: float
    outputs = 1
    link: ClassVar[Link] = "log"
    max_curvature: ClassVar[float] = 1.0

    def evaluate(self, scores: Floats, target: Floats, weight: Floats) -> tuple[float, Floats]:
        losses, slopes = self.of_rows(scores, target)
        return float(weight @ losses[0]), weight * slopes

    def of_rows(self, scores: Floats, target: Floats) -> tuple[Floats, Floats]:
        """Each row's loss and slope."""
        p, curvatures = self.power, np.exp((2 - self.power) * scores)
        pulls = target if p == 1 else target * np.exp((1 - p) * scores)
        if p == 2:
            losses = pulls - 1 - (np.log(target) - scores)
        elif p == 1:
            losses = target * (np.log(np.where(target > 0, target, 1)) - scores) - target + curvatures
        else:
            losses = target ** (2 - p) / ((1 - p) * (2 - p)) - pulls / (1 - p) + curvatures / (2 - p)
        return losses, curvatures - pulls

    def curvatures(self, scores: Floats) -> Floats:
        return np.exp((2 - self.power) * scores)


@dataclass(frozen=True, slots=True)
class Deviance(Tweedie):
    """The whole deviance, against which a `glm`'s penalties are stated."""

    max_curvature: ClassVar[float] = 2.0

    def evaluate(self, scores: Floats, target: Floats, weight: Floats) -> tuple[float, Floats]:
        return Tweedie(self.power).evaluate(scores, target, 2 * weight)

    def curvatures(self, scores: Floats) -> Floats:
        return 2 * Tweedie(self.power).curvatures(scores)


def observed_curvatures(family: Family, scores: Floats, target: Floats) -> Floats:
    """The second derivatives themselves. Only under a log link do they differ from their expectation."""
    curvatures = family.curvatures(scores)
    if not isinstance(family, Tweedie) or family.power == 1:
        return curvatures
    return curvatures * (2 - family.power + (family.power - 1) * target * np.exp(-scores))
