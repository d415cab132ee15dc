"""What an iterative fit, or the search for a param, reports of how it ended."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from models.notices import Notice
from models.solvers.grid_search import Tuning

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


@dataclass(slots=True)
class FitReport:
    """Diagnostics and warnings, gathered as a fit goes."""

    diagnostics: dict[str, Any] = field(default_factory=dict)
    warnings: list[Notice] = field(default_factory=list)

    def of_tuning(
        self, tuning: Tuning | None, default: float, param: str = "l2", loss: str = "loss"
    ) -> float:
        """The value to use. `tuning` is None where the rows were too few."""
        if tuning is None:
            self.warnings.append(not_tuned(param, default))
            return default
        self.diagnostics["tuning"] = [{param: value, loss: at} for value, at in sorted(tuning.losses.items())]
        if tuning.cut_short:
            self.warnings.append(search_cut_short(param))
        return tuning.best

    def of_descent(self, converged: bool, curve: list[float], solver: str) -> None:
        self.diagnostics |= report(converged, curve)
        if not converged:
            way_out = 'A larger "l2" makes it easier.' if solver == "auto" else 'The "auto" solver is exact.'
            self.warnings.append(stopped_short(len(curve), way_out))
