"""Matching a name in a request to a column."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import SequenceMatcher

_NEARLY = 0.8
_SEPARATORS = re.compile(r"[\W_]+")


def name_key(name: str) -> str:
    """Names that differ only in case, white space or Unicode form share a key."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("\ufeff", "").casefold().split())


class Names:
    """The names of some columns.

    >>> names = Names(["Price", "quantity"])
    >>> names.find(" price"), names.find("quantty")
    ('Price', None)
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._exact = dict.fromkeys(names)
        self._by_key: dict[str, list[str]] = {}
        for name in self._exact:
            self._by_key.setdefault(name_key(name), []).append(name)

    def find(self, name: str) -> str | None:
        """The column of this very name, or else the only one that shares its key."""
        if name in self._exact:
            return name
        alike = self._by_key.get(name_key(name), [])
        return alike[0] if len(alike) == 1 else None

    def hint(self, name: str) -> str:
        """A sentence to follow the news that `name` is no column."""
        if (nearest := nearly_spelled(name, self._exact)) is not None:
            return f'Did you mean "{nearest}"?'
        shown = ", ".join(f'"{known}"' for known in list(self._exact)[:12])
        return f"The columns are {shown}{', …' if len(self._exact) > 12 else '.'}"


def nearly_spelled(key: str, names: Iterable[str]) -> str | None:
    """The name that `key` is most likely a slip for: another case or separator, or a letter or two astray.

    >>> [nearly_spelled(key, ["age", "body_mass_g"]) for key in ("Body Mass (g)", "aeg", "order")]
    ['body_mass_g', 'age', None]
    """
    matcher = SequenceMatcher(b=(typed := _letters(key)), autojunk=False)
    best, best_similarity = None, 0.0
    for name in names:
        matcher.set_seq1(meant := _letters(name))
        if matcher.real_quick_ratio() < _NEARLY or matcher.quick_ratio() < _NEARLY:
            continue
        similarity = max(matcher.ratio(), _NEARLY * _swaps_neighbours(typed, meant))
        if similarity >= _NEARLY and similarity > best_similarity:
            best, best_similarity = name, similarity
    return best


def _letters(name: str) -> str:
    return _SEPARATORS.sub("", name_key(name)) or name


def _swaps_neighbours(typed: str, meant: str) -> bool:
    swapped = (typed[:at] + typed[at + 1] + typed[at] + typed[at + 2 :] for at in range(len(typed) - 1))
    return len(typed) > 2 and meant in swapped
