"""A linear score, term by term, as `/parameters` shows it."""

from msgspec import Struct, field

from models.cells.column import Label
from models.features.term import Term
from models.model import Target
from models.scores.linear import LinearScore

INTERCEPT = Term("(intercept)", ())


class Coefficient(Struct, frozen=True, kw_only=True):
    """In the columns' own units. Inference fields are None where the method gives none."""

    term: str
    columns: tuple[str, ...]
    level: str | None
    label: Label | None = field(default=None, name="class")
    coefficient: float | None
    std_error: float | None = None
    statistic: float | None = None
    p_value: float | None = None
    interval: tuple[float, float] | None = None
    odds_ratio: float | None = None


def list_coefficients(score: LinearScore, target: Target) -> list[Coefficient]:
    """For each output in turn: its intercept, then the encoder's terms."""
    terms = [INTERCEPT, *score.encoder.terms()]
    labels: list[Label | None] = [*target.labels] if score.outputs > 1 else [None]
    return [
        Coefficient(term=term.name, columns=term.columns, level=term.level, label=label, coefficient=value)
        for label, intercept, weights in zip(
            labels, score.intercept.tolist(), score.weights.T.tolist(), strict=True
        )
        for term, value in zip(terms, [intercept, *weights], strict=True)
    ]
