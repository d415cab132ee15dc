"""Which fits go to the Dask cluster, where there is one."""

from typing import Any

from app.settings import Settings
from app.training.schemas import TrainRequest

_FOLDED = ("gda", "linear_regression", "logistic_regression", "naive_bayes", "rate")


def runs_on_cluster(request: TrainRequest) -> bool:
    """The others go row by row or hold every row, so the rows themselves would have to travel."""
    params = request.params
    return request.algorithm in _FOLDED and params.get("solver") != "sgd" and params.get("loss") != "absolute"


def placement(settings: Settings, request: TrainRequest) -> dict[str, Any] | None:
    """The result of a training job."""
    if settings.dask_scheduler is None:
        return None
    if runs_on_cluster(request):
        return {"ran_on": "dask"}
    return {
        "ran_on": "worker",
        "reason": f"This {request.algorithm} fit needs the rows themselves, not summaries.",
    }
