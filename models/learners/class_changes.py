"""Classes that come and go with feedback."""

import numpy as np

from models.arrays import Bools, Ints
from models.learners.learner import Feedback
from models.model import Target
from models.notices import Refusal


def class_sources(feedback: Feedback) -> Ints:
    """For each class of the feedback's target, its place in the model, or -1 if it is new."""
    sources = np.full(len(feedback.target.classes), -1)
    sources[feedback.moved] = np.arange(len(feedback.moved))
    return sources


def remaining_classes(target: Target, remains: Bools) -> tuple[Target, Ints]:
    """The target without the classes that have gone, and the place that each one left had in it."""
    kept = np.flatnonzero(remains)
    if len(kept) < 2:
        message = (
            "Forgetting these rows would leave fewer than two classes, so nothing was forgotten."
            " Learn rows of another class first, or delete the model."
        )
        raise Refusal("too_few_classes", message, target.column.name)
    if remains.all():
        return target, kept
    return target.with_classes(tuple(target.classes[at] for at in kept.tolist())), kept
