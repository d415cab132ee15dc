"""From a regression's score to its prediction, by the inverse of its link."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from models.arrays import Floats
from models.features.algebra import Algebra, Vector


@dataclass(frozen=True)
class InverseLink:
    of: Callable[[Floats], Floats]
    # The same, for SQL and ONNX.
    formula: Callable[[Algebra[Any], Any], Any]
    # (of(start + step) - of(start)) / step, by which an explanation is put in the target's units.
    secant: Callable[[Floats, Floats], Floats]


def _exp_secant(start: Floats, step: Floats) -> Floats:
    slope: Floats = np.exp(start) * np.divide(np.expm1(step), step, out=np.ones(len(step)), where=step != 0)
    return slope


# A classifier's score always has the identity: it is made into probabilities elsewhere.
INVERSE_LINKS = {
    "identity": InverseLink(lambda s: s, lambda _, s: s, lambda _, step: np.ones(len(step))),
    "log": InverseLink(np.exp, lambda algebra, s: algebra.exp(s), _exp_secant),
}
if TYPE_CHECKING:
    Link = str
else:
    Link = Literal[tuple(INVERSE_LINKS)]


def inverse_link(link: Link, scores: Floats) -> Floats:
    return INVERSE_LINKS[link].of(scores)


def inverse_link_in(algebra: Algebra[Vector], link: Link, scores: Vector) -> Vector:
    inverted: Vector = INVERSE_LINKS[link].formula(algebra, scores)
    return inverted
