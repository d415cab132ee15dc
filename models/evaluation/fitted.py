"""One candidate, fitted on one pool."""

from dataclasses import dataclass, replace
from typing import Any

from models.evaluation.candidates import Candidate
from models.evaluation.progress import Progress
from models.learners.learner import Training
from models.model import Fit, Target


@dataclass(frozen=True)
class Fitted:
    candidate: Candidate
    fit: Fit[Any]
    # It lacks the classes that the pool lacked.
    target: Target


def fit_candidate(
    candidate: Candidate,
    training: Training,
    progress: Progress,
    *,
    stored: bool = False,
    deadline: float = float("inf"),
) -> Fitted:
    progress(0)
    own = replace(training, stored=stored, deadline=deadline, progress=progress)
    # Candidates that are given the same rows share one survey of them.
    if "survey" in vars(training):
        vars(own)["survey"] = training.survey
    fit = candidate.learner.fit(own, candidate.params)
    if "survey" in vars(own):
        vars(training)["survey"] = own.survey
    progress(1)
    return Fitted(candidate, fit, training.target)
