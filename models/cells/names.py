"""Matching a name in a request to a column."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

_LONGEST_COMPARED = 200


def name_key(name: str) -> str:
    """Names that differ only in case, white space or Unicode form share a key."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("\ufeff", "").casefold().split())


class Names:
    """The names of some columns.

    >>> names = Names(["Price", "quantity"])
    >>> names.find(" price"), names.find("quantty"), names.nearest("quantty")
    ('Price', None, 'quantity')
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

    def nearest(self, name: str) -> str | None:
        """The column that `name` nearly spells: other punctuation, or a slip of the keys."""
        if len(name) > _LONGEST_COMPARED:
            return None
        letters = {_letters(key): alike[0] for key, alike in self._by_key.items()}
        close = difflib.get_close_matches(_letters(name_key(name)), letters, n=1, cutoff=0.8)
        swapped = (known for known in letters if _is_swap(known, _letters(name_key(name))))
        found = close[0] if close else next(swapped, None)
        return None if found is None else letters[found]

    def hint(self, name: str) -> str:
        """A sentence to follow the news that `name` is no column."""
        if (nearest := self.nearest(name)) is not None:
            return f'Did you mean "{nearest}"?'
        shown = ", ".join(f'"{known}"' for known in list(self._exact)[:12])
        return f"The columns are {shown}{', …' if len(self._exact) > 12 else '.'}"


def _letters(key: str) -> str:
    return re.sub(r"[\s_.-]", "", key) or key


def _is_swap(left: str, right: str) -> bool:
    """Two neighbours changed places, which in a short name is too much for a ratio of likeness."""
    if len(left) != len(right) or len(left) < 3:
        return False
    return any(left[:at] + left[at + 1] + left[at] + left[at + 2 :] == right for at in range(len(left) - 1))
