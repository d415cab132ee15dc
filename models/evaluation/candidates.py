"""What `auto` may be told, and which algorithms it tries."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from models.learners.learner import Learner, Outline, Params
from models.learners.table import LEARNERS
from models.notices import Refusal

Metric = Literal["log_loss", "accuracy", "roc_auc", "rmse", "mae", "r2"]

# "if needed": where plainer candidates leave something to gain. "after a lead": where the one before leads.
Turn = Literal["always", "if needed", "after a lead"]

_CLASS_METRICS = ("log_loss", "accuracy", "roc_auc")
_NUMBER_METRICS = ("rmse", "mae", "r2")
_MOST_RATE_GROUPS = 200
_MOST_DENSE_TERMS = 500
_MOST_ROWS_AT_HAND = 100_000
_MOST_KERNEL_ROWS = 10_000
_MOST_KERNEL_CLASSES = 10


class AutoParams(Params):
    """The options of `auto`."""

    time_limit: float = Field(300, gt=0, description="Seconds that the search may take.")
    metric: Metric | None = Field(None, description="What to choose by. By default `log_loss` or `rmse`.")


@dataclass(frozen=True)
class Candidate:
    learner: Learner[Any, Any]
    params: Params
    tried: Turn = "always"

    @property
    def given(self) -> dict[str, Any]:
        return self.params.model_dump(exclude_unset=True)

    @property
    def tunes(self) -> bool:
        return "auto" in self.given.values()

    def settled(self, resolved: Mapping[str, Any]) -> Candidate:
        """With the values that a fit found for its "auto" params."""
        return Candidate(self.learner, self.learner.params(**{name: resolved[name] for name in self.given}))

    def refusal(self, outline: Outline) -> Refusal | None:
        try:
            self.learner.check(outline, self.params)
        except Refusal as refusal:
            return refusal
        return None


def check_metric(metric: Metric | None, outline: Outline) -> None:
    suited = _CLASS_METRICS if outline.classes else _NUMBER_METRICS
    if metric is not None and metric not in suited:
        task = "classification" if outline.classes else "regression"
        message = f'"{metric}" does not measure a {task}. Set "metric" to one of {", ".join(suited)}.'
        raise Refusal("wrong_metric", message)


def list_candidates(outline: Outline) -> tuple[Candidate, ...]:
    """Those that suit the columns and the size, simplest first."""
    offered = list(_classifiers(outline) if outline.classes else _regressions(outline))
    refusals = [candidate.refusal(outline) for candidate in offered]
    if None not in refusals:
        raise next(filter(None, refusals))
    return tuple(candidate for candidate, refusal in zip(offered, refusals, strict=True) if refusal is None)


def _classifiers(outline: Outline) -> Iterator[Candidate]:
    groups = 1
    for facts in outline.features:
        groups *= facts.distinct + (facts.missing > 0)
    if len(outline.of_type("category")) == len(outline.features) and groups <= _MOST_RATE_GROUPS:
        yield _candidate("rate")
    if not outline.features:
        return
    yield _candidate("naive_bayes")
    yield _candidate("logistic_regression", l2="auto")
    measured = _is_narrow(outline) and bool(outline.of_type("number", "date"))
    if _is_narrow(outline):
        yield _candidate("gda")
    if measured:
        yield _candidate("naive_bayes", "if needed", numbers="buckets")
        yield _candidate("gda", "if needed", covariance="per_class", shrinkage=0.1)
    if outline.of_type("text") and outline.rows <= _MOST_ROWS_AT_HAND:
        yield _candidate("svm", C=1.0)
    if measured and outline.rows <= _MOST_KERNEL_ROWS and outline.classes <= _MOST_KERNEL_CLASSES:
        yield _candidate("svm", "if needed", kernel="rbf", C=1.0)
        yield _candidate("svm", "after a lead", kernel="rbf", C=10.0)


def _regressions(outline: Outline) -> Iterator[Candidate]:
    if (not outline.of_type("text") and outline.terms < outline.rows) or not outline.features:
        yield _candidate("linear_regression", l2=0.0)
    if outline.features:
        yield _candidate("linear_regression", l2="auto")
    if _is_narrow(outline) and outline.terms < outline.rows <= _MOST_ROWS_AT_HAND:
        yield _candidate("linear_regression", loss="absolute")


def _is_narrow(outline: Outline) -> bool:
    return not outline.of_type("text") and outline.terms <= _MOST_DENSE_TERMS


def _candidate(algorithm: str, tried: Turn = "always", /, **params: object) -> Candidate:
    learner = LEARNERS[algorithm]
    return Candidate(learner, learner.params(**params), tried)
