"""From a regression's score to its prediction, by the inverse of its link."""

from typing import Literal

import numpy as np

from models.arrays import Floats
from models.features.algebra import Algebra, Vector

# A classifier's score always has the identity: it is made into probabilities elsewhere.
Link = Literal["identity", "log"]


def inverse_link(link: Link, scores: Floats) -> Floats:
    return np.exp(scores) if link == "log" else scores


def inverse_link_in(algebra: Algebra[Vector], link: Link, scores: Vector) -> Vector:
    return algebra.exp(scores) if link == "log" else scores
