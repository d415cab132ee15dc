from typing import Any, Literal

from models.learners.table import LEARNERS
from models.model import Model
from models.notices import Unsupported


def unable(model: Model[Any], ability: Literal["sample", "influence"]) -> Unsupported:
    able = ", ".join(name for name, learner in LEARNERS.items() if getattr(learner, ability))
    return Unsupported(f"no_{ability}", f"{model.algorithm} has no {ability}. These algorithms do: {able}.")
