"""What an iterative fit, or the search for a param, reports of how it ended."""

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


def not_tuned(param: str, default: float) -> Notice:
    message = f'There are too few rows to choose "{param}" by cross-validation, so it is {default:g}.'
    return Notice("not_tuned", message)


def search_cut_short(param: str) -> Notice:
    return Notice("time_limit", f'The time limit ended the search for "{param}", so a better one may exist.')


def stopped_short(iterations: int, way_out: str) -> Notice:
    return Notice(
        "not_converged", f"The fit stopped short of its optimum after {iterations:,} iterations. {way_out}"
    )
