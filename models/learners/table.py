"""Every algorithm, by name."""

from typing import Any

from models.learners import gda, linear_regression, logistic_regression, naive_bayes, perceptron, rate, svm
from models.learners.learner import Learner

_ALL: list[Learner[Any, Any]] = [
    gda.LEARNER,
    linear_regression.LEARNER,
    logistic_regression.LEARNER,
    naive_bayes.LEARNER,
    perceptron.LEARNER,
    rate.LEARNER,
    svm.LEARNER,
]

LEARNERS = {learner.name: learner for learner in _ALL}
