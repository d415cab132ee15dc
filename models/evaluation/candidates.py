"""What `auto` may be told, which algorithms it tries, and the fit of one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import Field

from models.evaluation.metrics import Metric, metrics_of
from models.evaluation.progress import Progress
from models.features.encoder import Encoding
from models.learners.learner import MOST_ROWS_PROPOSED, Learner, Outline, Params, Training, Turn, offered
from models.learners.table import LEARNERS
from models.model import Fit, Target
from models.notices import Refusal


class AutoParams(Params):
    """The options of `auto`."""

    time_limit: float = Field(
        300,
        gt=0,
        description="Seconds that the search may take.",
        json_schema_extra=offered("Time limit, in seconds"),
    )
    metric: Metric | None = Field(None, description="What to choose by. By default `log_loss` or `rmse`.")


@dataclass(frozen=True)
class Candidate:
    learner: Learner[Any, Any]
    params: Params
    tried: Turn = "always"
    # In place of the request's own.
    encoding: Encoding | None = None

    @property
    def given(self) -> dict[str, Any]:
        return self.params.model_dump(exclude_unset=True)

    @property
    def tunes(self) -> bool:
        return "auto" in self.given.values()

    def settled(self, resolved: Mapping[str, Any]) -> Candidate:
        """With the values that a fit found for its "auto" params."""
        return replace(self, params=self.learner.params(**{name: resolved[name] for name in self.given}))

    def refusal(self, outline: Outline) -> Refusal | None:
        if outline.exposure and (outline.classes or not self.learner.takes_exposure(self.params)):
            message = '"exposure" needs a log link: a glm, or an additive regression that is not gaussian.'
            return Refusal("contradictory_request", message, outline.exposure)
        try:
            self.learner.check(outline, self.params)
        except Refusal as refusal:
            return refusal
        return None


def check_metric(metric: Metric | None, outline: Outline) -> None:
    suited = metrics_of(outline.task)
    if metric is not None and metric not in suited:
        message = f'"{metric}" does not measure a {outline.task}. Set "metric" to one of {", ".join(suited)}.'
        raise Refusal("wrong_metric", message)


def list_candidates(outline: Outline, richer: Encoding | None = None) -> tuple[Candidate, ...]:
    """Those that suit the columns and the size, simplest first. `richer` has more terms for a text."""
    learners = [learner for learner in LEARNERS.values() if learner.task in (outline.task, None)]
    proposed = [(learner, proposal) for learner in learners for proposal in learner.proposals(outline)]
    proposed.sort(key=lambda pair: pair[1].complexity)
    offered = [Candidate(learner, learner.params(**it.params), it.tried) for learner, it in proposed]
    if (
        richer not in (None, outline.encoding)
        and outline.of_type("text")
        and outline.rows <= MOST_ROWS_PROPOSED
    ):
        again = zip(list(offered), proposed, strict=True)
        offered += [replace(candidate, encoding=richer) for candidate, (_, it) in again if it.rich_text]
    refusals = [candidate.refusal(outline) for candidate in offered]
    if None not in refusals:
        raise next(filter(None, refusals))
    return tuple(candidate for candidate, refusal in zip(offered, refusals, strict=True) if refusal is None)


@dataclass(frozen=True)
class Fitted:
    candidate: Candidate
    fit: Fit[Any]
    # It lacks the classes that the pool lacked.
    target: Target
    encoding: Encoding = field(default_factory=Encoding)


def fit_candidate(
    candidate: Candidate,
    training: Training,
    progress: Progress,
    *,
    stored: bool = False,
    deadline: float = float("inf"),
) -> Fitted:
    progress(0)
    encoding = candidate.encoding or training.encoding
    own = replace(training, encoding=encoding, stored=stored, deadline=deadline, progress=progress)
    # Candidates that are given the same rows share one survey of them.
    if "survey" in vars(training):
        vars(own)["survey"] = training.survey
    fit = candidate.learner.fit(own, candidate.params)
    if "survey" in vars(own):
        vars(training)["survey"] = own.survey
    progress(1)
    return Fitted(candidate, fit, training.target, own.encoding)
