"""What a row is told about its gaps and its keys."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

from models.notices import Notice

_LONGEST_QUOTE = 80
_NEARLY = 0.8
_SEPARATORS = re.compile(r"[\W_]+")


def missing_value(column: str) -> Notice:
    return Notice("missing_value", f'Column "{column}" has no value, so it counts as missing.', column)


def unknown_key(key: str) -> Notice:
    return Notice("unknown_key", f'"{shortened(key)}" is not a column of this model, so it is ignored.', key)


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…"


def nearly_spelled(key: str, names: Iterable[str]) -> str | None:
    """The name that `key` is most likely a slip for: another case or separator, or a letter or two astray.

    >>> [nearly_spelled(key, ["age", "body_mass_g"]) for key in ("Body Mass (g)", "aeg", "order")]
    ['body_mass_g', 'age', None]
    """
    matcher = SequenceMatcher(b=(typed := _letters(key)), autojunk=False)
    best, best_likeness = None, 0.0
    for name in names:
        matcher.set_seq1(meant := _letters(name))
        if matcher.real_quick_ratio() < _NEARLY or matcher.quick_ratio() < _NEARLY:
            continue
        likeness = max(matcher.ratio(), _NEARLY * _swaps_neighbours(typed, meant))
        if likeness >= _NEARLY and likeness > best_likeness:
            best, best_likeness = name, likeness
    return best


def _letters(name: str) -> str:
    return _SEPARATORS.sub("", name.casefold()) or name


def _swaps_neighbours(typed: str, meant: str) -> bool:
    swapped = (typed[:at] + typed[at + 1] + typed[at] + typed[at + 2 :] for at in range(len(typed) - 1))
    return len(typed) > 2 and meant in swapped
