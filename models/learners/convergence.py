"""What an iterative fit reports of how it ended."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from models.notices import Notice

_MOST_POINTS = 100


def thinned(curve: Sequence[float]) -> list[float]:
    """Evenly spaced points, the first and the last among them."""
    places = np.linspace(0, len(curve) - 1, min(len(curve), _MOST_POINTS)).round().astype(int)
    return [float(curve[place]) for place in places]


def report(converged: bool, curve: Sequence[float]) -> dict[str, Any]:
    return {"converged": bool(converged), "iterations": len(curve), "loss_curve": thinned(curve)}


def stopped_short(iterations: int, way_out: str) -> Notice:
    return Notice(
        "not_converged", f"The fit stopped short of its optimum after {iterations:,} iterations. {way_out}"
    )
