"""Every algorithm, by name."""

from importlib import import_module
from typing import Any

from models.learners.learner import Learner

# The modules of this folder that have a `LEARNER`, in the order in which the console offers them.
_MODULES = (
    "linear_regression",
    "logistic_regression",
    "glm",
    "additive",
    "naive_bayes",
    "gda",
    "perceptron",
    "svm",
    "rate",
)
_ALL: list[Learner[Any, Any]] = [import_module(f"models.learners.{name}").LEARNER for name in _MODULES]
LEARNERS = {learner.name: learner for learner in _ALL}


def who_can(*, forget: bool) -> str:
    able = [it for it in LEARNERS.values() if it.update and (it.forgets or not forget)]
    names = ", ".join(f"{it.name} {it.updates_only}".strip() for it in able)
    return f"These algorithms can {'forget' if forget else 'learn'}: {names}."
