"""Released names that nothing here uses any more, each as a short call of what replaced it."""

from dataclasses import dataclass

from models.features.bucket_terms import BucketTerms
from models.features.category_terms import CategoryTerms
from models.features.examples import Encoded
from models.features.gap_terms import GapTerms
from models.features.number_terms import NumberTerms
from models.features.word_terms import WordTerms
from models.learners.gda import UNTUNED, search_shrinkage
from models.learners.gda.statistics import Summariser
from models.learners.learner import Training
from models.learners.report import FitReport
from models.learners.svm.solving import search_cost
from models.notices import Notice
from models.solvers.kernels import Kernel

DensePart = NumberTerms | GapTerms | BucketTerms | CategoryTerms
SparsePart = CategoryTerms | WordTerms


@dataclass(frozen=True, slots=True)
class Tuned:
    shrinkage: float
    losses: dict[float, float]
    warnings: tuple[Notice, ...] = ()


def tune_shrinkage(training: Training, plan: Summariser) -> Tuned:
    tuning, found = search_shrinkage(training, plan), FitReport()
    best = found.of_tuning(tuning, UNTUNED, "shrinkage")
    return Tuned(best, tuning.losses if tuning else {}, tuple(found.warnings))


@dataclass(frozen=True)
class CostTuning:
    cost: float
    losses: dict[float, float]
    cut_short: bool = False


def tune_cost(held: Encoded, kernel: Kernel | None, training: Training) -> CostTuning:
    tuning = search_cost(held, kernel, training)
    return CostTuning(tuning.best, tuning.losses, tuning.cut_short) if tuning else CostTuning(1.0, {})
