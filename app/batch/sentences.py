"""Each row's explanation as a sentence, for a reader of the scored file."""

from collections.abc import Iterator, Mapping

from models.cells.column import Label
from models.prediction.answers import Reasons, label_key

_MOST_A_SIDE = 3
# Of a row's largest push. A lesser one is not worth a reader's time.
_LEAST_SHARE = 0.05


def sentence(
    reasons: Reasons, cells: Mapping[str, Label | None], towards: float, least: float, *, in_units: bool
) -> str:
    """`towards` is -1 where the score speaks against the label that was predicted, and otherwise 1.

    >>> from models.prediction.answers import Contribution
    >>> parts = [Contribution("age", -2.0), Contribution("plan", 1.5), Contribution("zip", 0.01)]
    >>> sentence(Reasons(0, -0.49, parts), {"age": 71, "plan": None, "zip": 1}, -1, 0, in_units=False)
    'For: age is 71. Against: plan is empty.'
    """
    pushes = sorted(_pushes(reasons, cells), key=lambda entry: -abs(entry[1]))
    floor = max(least, _LEAST_SHARE * abs(pushes[0][1])) if pushes else 0
    sides = []
    for title, sign in zip(("Up", "Down") if in_units else ("For", "Against"), (1, -1), strict=True):
        strongest = [(what, push) for what, push in pushes if sign * towards * push > floor][:_MOST_A_SIDE]
        if strongest:
            named = (f"{what} ({_signed(push)})" if in_units else what for what, push in strongest)
            sides.append(f"{title}: {'; '.join(named)}.")
    return " ".join(sides) or "Nothing in this row moves the prediction."


def _pushes(reasons: Reasons, cells: Mapping[str, Label | None]) -> Iterator[tuple[str, float]]:
    for part in reasons.contributions:
        words = part.words or ()
        yield from ((f'"{word.word}"', word.contribution) for word in words)
        if words:
            yield f"the rest of {part.feature}", part.contribution - sum(word.contribution for word in words)
        elif part.feature in cells:
            cell = cells[part.feature]
            yield f"{part.feature} is {'empty' if cell is None else label_key(cell)}", part.contribution
        else:
            yield f"{part.feature} as a whole", part.contribution


def _signed(push: float) -> str:
    return f"{push:+,.0f}" if abs(push) >= 100 else f"{push:+.3g}"
