"""Every algorithm, by name."""

from typing import Any

from models.learners.learner import Learner

_ALL: list[Learner[Any, Any]] = []

LEARNERS = {learner.name: learner for learner in _ALL}
