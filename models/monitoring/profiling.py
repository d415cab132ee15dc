"""How a newly trained model's predictions are spread, for the drift of later ones."""

import numpy as np

from models.arrays import Floats
from models.evaluation.classification import probability_of
from models.evaluation.metrics import log_losses
from models.evaluation.validation import draw_scored
from models.features.examples import Targets
from models.monitoring.reference import HeldOut, PredictionProfile, class_profile
from models.monitoring.traffic import profiled_values
from models.prediction.decisions import classes_of, positive_of, probabilities_of
from models.prediction.predictions import Predictions, predict
from models.training.train import Trained

_ROWS_PROFILED, _BINS = 5000, 10
# A fit whose error on its own rows is under this share of that on held-out ones is surer of them too.
_OVERFITTED = 0.9


def profile_predictions(trained: Trained) -> PredictionProfile | None:
    """From the stored fit's own rows, unless it overfits them. Held-out predictions are the second choice:
    they come from other fits, which shows where predictions take few values."""
    model, sample = trained.model, trained.method.problem.sample
    target, held_out = model.target, HeldOut.of(model)
    if (size := len(sample.rows)) > _ROWS_PROFILED:
        sample = sample.take(np.random.default_rng(0).choice(size, _ROWS_PROFILED, replace=False))
    said = predict(model, sample.rows)
    if not len(sample.rows) or not said.finite.all():
        return None
    if held_out and trained.validated and _overfits(said, sample.targets, held_out):
        scores = draw_scored(trained.validated.held_out, _ROWS_PROFILED).scores
        said = Predictions(scores[:, 0], np.ones(len(scores), bool))
        if target.classes:
            chosen, probabilities = classes_of(scores, target), probabilities_of(scores, target)
            said = Predictions(said.score, said.finite, chosen, probabilities)
    values = profiled_values(target.outputs, positive_of(target), said)
    # Without validation nothing shows whether the probabilities of new rows will be like these.
    if said.classes is not None and (values is None or held_out is None):
        predicted = np.bincount(said.classes, minlength=len(target.classes))
        return class_profile(model, predicted.tolist(), len(said.classes))
    assert values is not None
    if not np.isfinite(values).all():
        return None
    cuts = _cuts(values)
    counts = np.bincount(cuts.searchsorted(values, "right"), minlength=len(cuts) + 1)
    return PredictionProfile(len(values), tuple((counts / len(values)).tolist()), tuple(cuts.tolist()))


def _overfits(said: Predictions, targets: Targets, held_out: HeldOut) -> bool:
    if said.classes is None:
        errors, fair = np.abs(said.score - targets.target), held_out.mae
    elif said.probabilities is not None:
        errors, fair = log_losses(probability_of(said.probabilities, targets.classes)), held_out.log_loss
    else:
        return False
    return fair is not None and bool(np.average(errors, weights=targets.weight) < _OVERFITTED * fair)


def _cuts(values: Floats) -> Floats:
    """Near the deciles, halfway between values that occur, so that a slightly changed fit crosses few."""
    ordered = np.sort(values)
    apart = np.flatnonzero(np.diff(ordered) > 1e-9 * np.abs(ordered[1:]))
    if not len(apart):
        return ordered[:0]
    wanted = np.arange(1, _BINS) * len(ordered) / _BINS
    places = np.unique(apart[np.abs(apart[:, None] + 1 - wanted).argmin(axis=0)])
    cuts: Floats = ordered[places] / 2 + ordered[places + 1] / 2
    return cuts
