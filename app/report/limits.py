"""What a version's figures do not show, and where its predictions do not hold."""

from collections.abc import Iterator
from typing import Any

from app.registry.schemas import ModelOut
from models.learners.table import LEARNERS
from models.model import Model
from models.scores.linear import LinearScore


def limits(version: ModelOut, model: Model[Any]) -> Iterator[str]:
    scheme, types = version.validation or {}, set(version.types.values())
    if version.metrics is not None:
        yield (
            "The metrics are estimates from one sample, and hold only for rows like the training rows. "
            "They say nothing of cases that never reached the data, such as applicants who were refused."
        )
        if "order_by" not in scheme:
            yield "Validation was not out of time, so it does not show how the model ages."
        if not scheme.keys() & {"group", "order_by"}:
            yield (
                "Validation took the rows as independent. If several are of one customer or case, the "
                "metrics are too good."
            )
    if version.metrics_from:
        yield (
            f"The metrics and the calibration are those of version {version.metrics_from}, and were not "
            "measured again after feedback."
        )
    if version.request is None:
        yield (
            "This model was imported. Its metrics are as its export stated them, and were not measured here."
        )
    if model.weight:
        yield "Metrics, and counts of held-out rows by class or group, weigh each row by its weight."
    if len(set(model.class_weights.values())) > 1:
        yield "Class weights shift the probabilities, which are therefore not the classes' real frequencies."
    if LEARNERS[model.algorithm].margins:
        yield "The method gives margins. Any probabilities come from a calibration on held-out rows."
    if version.features:
        yield "Effects are associations, not causes. Columns that move together share their effect."
    if types & {"number", "date"} and isinstance(score := model.fit.score, LinearScore):
        if any(part.measures for part in score.encoder.parts):
            yield (
                "A number's effect has the form that was fitted, which is carried on past the training "
                "range, where no row supports it."
            )
        else:
            yield "A number's effect stays flat past the training range."
    if version.features:
        yield "A row with a missing value or an unseen level is still predicted, with a warning."
    if version.exposure:
        yield (
            "The prediction is taken to be proportional to the exposure. A row without one is predicted "
            "for one unit."
        )
    yield "This report does not test fairness or drift. An evaluation on later rows, by group, measures both."
