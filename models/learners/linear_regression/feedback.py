"""Learn and forget rows exactly, by adding them to the statistics or taking them out."""

from __future__ import annotations

import numpy as np
from msgspec.structs import replace

from models.features.examples import Encoded
from models.features.growth import grow_encoder, places_in
from models.features.number_terms import NumberTerms
from models.learners.learner import Feedback, Updated
from models.learners.linear_regression.direct import MOST_LEDGER_TERMS, Solved, conclude, finite
from models.learners.linear_regression.ledger import Ledger
from models.learners.linear_regression.params import LinearRegressionParams
from models.learners.linear_regression.state import LinearRegressionState
from models.learners.penalised import Findings
from models.model import Model
from models.notices import Notice, Refusal, Unsupported
from models.solvers.cholesky import plain_inverse_factor
from models.summaries.gram import CONSTANT, FIRST_TERM, Gram

# A sum that forgetting brings within this share of what it was is taken to be 0.
_NOTHING = 1e-11
_DIGITS_LOST = Notice(
    "precision_lost",
    "Rows that were forgotten held numbers so much larger than the rest that the statistics have lost"
    " digits. Train again for an exact fit.",
)


def update(model: Model[LinearRegressionState], feedback: Feedback) -> Updated[LinearRegressionState]:
    params, ledger = LinearRegressionParams(**model.fit.params), model.fit.state.ledger
    if params.loss == "absolute":
        message = "The absolute loss keeps no statistics to learn or forget with. The squared loss does."
        raise Unsupported("unsupported", message)
    if ledger is None:
        raise _too_wide()
    ledger = _grown(ledger, model, feedback)
    examples = feedback.examples
    rows = Gram.precise(ledger.origin, Encoded(ledger.encoder.encode(examples.rows), examples.answers))
    ledger = _without(ledger, rows) if feedback.forget else replace(ledger, gram=ledger.gram.merge(rows))
    exact = _has_nine_digits(finite(ledger))
    found = Findings(warnings=[] if exact else [_DIGITS_LOST])
    fit = conclude(Solved.of(ledger, params.penalty or 0.0, params.intercept), params, found)
    # A refit would weigh every word anew, which takes the rows themselves.
    keeps_old_idf = any(column.type == "text" for column in model.features)
    return Updated(fit, model.target, exact and not keeps_old_idf)


def _has_nine_digits(ledger: Ledger) -> bool:
    gram = ledger.gram
    # A column that is constant has no length of its own to compare with.
    constant = 1e-9 * np.maximum(np.abs(ledger.origin), 1)
    return bool((gram.rounding <= np.where(gram.lengths > 0, 3e-5 * gram.lengths, constant)).all())


def _too_wide() -> Unsupported:
    message = (
        f"A linear regression keeps the statistics to learn and forget with for up to {MOST_LEDGER_TERMS:,}"
        " terms, and this one needs more. Train it again on all the rows, or with fewer levels and words."
    )
    return Unsupported("unsupported", message)


def _grown(ledger: Ledger, model: Model[LinearRegressionState], feedback: Feedback) -> Ledger:
    encoder = grow_encoder(ledger.encoder, model.features, feedback.examples, ledger.gram.weight)
    if encoder.width == ledger.encoder.width:
        # Rows that bring no term may still bring a spelling.
        return ledger if feedback.forget else replace(ledger, encoder=encoder)
    if feedback.forget:
        known = set(ledger.encoder.terms())
        term = next(term for term in encoder.terms() if term not in known)
        raise _never_learned(f'no row that it learned had "{term.name}"', term.columns[0])
    if encoder.width > MOST_LEDGER_TERMS:
        raise _too_wide()
    places = np.append(range(FIRST_TERM), FIRST_TERM + places_in(ledger.encoder, encoder))
    origin = np.zeros(FIRST_TERM + encoder.width)
    origin[places] = ledger.origin
    return Ledger(encoder, origin, ledger.gram.placed(places, len(origin)))


def _without(ledger: Ledger, rows: Gram) -> Ledger:
    before, after = ledger.gram, ledger.gram.without(rows)
    if after.weight <= _NOTHING * before.weight:
        message = "Forgetting these rows would leave the model with none. Delete the model instead."
        raise Refusal("cannot_forget", message)
    counted = np.ones(ledger.encoder.width, bool)
    for part, span in ledger.encoder.spans:
        counted[span] = not isinstance(part, NumberTerms)
    had, left = (gram.sums.high[CONSTANT, FIRST_TERM:] for gram in (before, after))
    for place in np.flatnonzero(counted & (left < -_NOTHING * had)):
        term = ledger.encoder.terms()[place]
        raise _never_learned(f'fewer rows that it learned had "{term.name}"', term.columns[0])
    # Sums of squares and products of real rows have no negative variance in any direction.
    lengths = np.hypot(before.lengths, rows.lengths)
    lengths[lengths == 0] = 1
    scaled = after.sums.high / lengths[:, None] / lengths
    if plain_inverse_factor(scaled + _NOTHING * np.eye(len(lengths))) is None:
        raise _never_learned("taking them out would leave a negative variance")
    return replace(ledger, gram=after).keeping(~counted | (left > _NOTHING * had))


def _never_learned(cause: str, column: str | None = None) -> Refusal:
    message = f"The model cannot have learned these rows: {cause}. Send them exactly as they were learned."
    return Refusal("cannot_forget", message, column)
