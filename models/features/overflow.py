"""The refusals of numbers whose squares pass the range of a double."""

from models.features.term import Term
from models.notices import Refusal


def term_too_large(term: Term) -> Refusal:
    message = f'"{term.name}" holds numbers too large to square. Rescale the column, or leave it out.'
    return Refusal("overflow", message, term.columns[0])


def target_too_large() -> Refusal:
    return Refusal("overflow", "The target holds numbers too large to square. Rescale it.")
