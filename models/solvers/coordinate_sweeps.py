"""The compiled loop of coordinate descent."""

import numpy as np

from models.arrays import Floats
from models.compiled import compiled


@compiled()
def sweep_coordinates(hessian: Floats, slopes: Floats, cost: Floats, theta: Floats, enough: float) -> None:
    """Minimises slopesᵀd + ½ dᵀHd + Σ cost |θ + d|, in place, until a sweep gains no more than `enough`.

    Between sweeps over all the weights it goes over those that are not 0.
    """
    of_all = True
    for _ in range(20_000):
        gain = 0.0
        for at in range(len(theta)):
            curvature = hessian[at, at]
            if curvature > 0 and (of_all or theta[at] != 0):
                pull = curvature * theta[at] - slopes[at]
                step = np.sign(pull) * max(abs(pull) - cost[at], 0.0) / curvature - theta[at]
                if step != 0:
                    theta[at] += step
                    for other in range(len(theta)):
                        slopes[other] += step * hessian[at, other]
                    gain += curvature * step * step
        if of_all and gain <= enough:
            return
        of_all = gain <= enough
