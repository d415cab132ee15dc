"""What a request says of a version's decisions: its threshold and its points."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from msgspec import structs

from models.evaluation.classification import ClassSummary
from models.evaluation.thresholds import cheapest_threshold, confusion_at
from models.evaluation.validation import Validated
from models.learners.table import LEARNERS
from models.model import Costs, Model, PointScale, Target
from models.notices import Notice, Refusal, Remedy, setting
from models.prediction.decisions import log_odds_factor, positive_of
from models.training.request import AUTO, ByCosts, TrainingRequest

# With fewer held-out rows of a class, the cheapest threshold is much a matter of chance.
_FEW_ROWS = 30


def _asked(request: TrainingRequest) -> list[str]:
    return [field for field in ("threshold", "points") if getattr(request, field) is not None]


def check_deciding(request: TrainingRequest, classes: int) -> None:
    for field in _asked(request):
        if classes != 2:
            instead = f"has {classes:,}" if classes else "is taken as a number"
            message = f'"{field}" needs two classes, and "{request.target}" {instead}. Leave it out.'
            raise Refusal("needs_two_classes", message, field, remedy=setting(**{field: None}))
        if request.validation == "none" and request.algorithm != AUTO and LEARNERS[request.algorithm].margins:
            raise _no_probabilities(field, setting(validation={}))
    if isinstance(request.threshold, ByCosts) and request.validation == "none":
        raise _nothing_held_out('Leave out "validation": "none"', setting(validation={}))


def _no_probabilities(field: str, remedy: Remedy | None = None) -> Refusal:
    message = (
        f'"{field}" needs probabilities, and an svm or perceptron has them only from held-out rows. '
        "Train it with validation, or use logistic_regression."
    )
    return Refusal("needs_validation", message, field, remedy=remedy)


def _nothing_held_out(way_out: str, remedy: Remedy | None = None) -> Refusal:
    message = (
        f'A threshold is chosen by "costs" on held-out rows of both classes. {way_out}, or give a number.'
    )
    return Refusal("needs_validation", message, "threshold", remedy=remedy)


def decided(
    request: TrainingRequest, target: Target, validated: Validated | None
) -> tuple[Target, Validated | None]:
    """The target as it is stored, and the validation with that threshold's mistakes."""
    check_deciding(request, len(target.classes))
    if request.points:
        target = structs.replace(target, points=PointScale(**request.points.model_dump()))
    if (asked := request.threshold) is None:
        return target, validated
    summary = validated.summary if validated else None
    if isinstance(asked, ByCosts):
        if not isinstance(summary, ClassSummary) or not summary.rankings[0].is_defined:
            raise _nothing_held_out("Add rows")
        costs = Costs(**asked.costs.model_dump())
        target = structs.replace(
            target, costs=costs, threshold=cheapest_threshold(summary.rankings[0], costs)
        )
    else:
        target = structs.replace(target, threshold=asked)
    if validated and isinstance(summary, ClassSummary):
        summary = replace(summary, confusion=confusion_at(target, validated.held_out))
        validated = replace(validated, summary=summary)
    return target, validated


def require_probabilities(request: TrainingRequest, model: Model[Any]) -> None:
    if (asked := _asked(request)) and log_odds_factor(model) is None:
        raise _no_probabilities(asked[0])


def deciding_notices(
    request: TrainingRequest, target: Target, validated: Validated | None
) -> Iterator[Notice]:
    if target.points and request.class_weight is not None:
        message = (
            '"class_weight" shifts the probabilities, so the points do not stand for the odds that "points" '
            'names. Leave it out, and set "threshold" to favour a class.'
        )
        yield Notice("points_not_calibrated", message, None, setting(class_weight=None))
    if target.threshold is None or validated is None or not isinstance(validated.summary, ClassSummary):
        return
    summary = validated.summary
    if not (predicted := summary.confusion.sum(axis=0)).all():
        message = (
            f"At this threshold {'every' if predicted[positive_of(target)] else 'no'} held-out row is "
            "predicted "
            f'positive, so the model decides nothing. Check "threshold" and "positive".'
        )
        yield Notice("one_sided_threshold", message)
    share = summary.rankings[0].share or 0
    if target.costs and (rarer := round(summary.rows * min(share, 1 - share))) < _FEW_ROWS:
        message = (
            f"The threshold was chosen on about {rarer} held-out rows of the rarer class, so other rows may "
            'give quite another. Add rows, or give "threshold" as a number.'
        )
        yield Notice("uncertain_threshold", message)
