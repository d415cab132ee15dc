"""Text to word counts."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, pairwise

import numpy as np
import regex
import scipy

from models.arrays import Bools, Floats, Ints
from models.cells.column import Folding
from models.cells.values import fold_letters

_UNSPACED_SCRIPTS = r"[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_WORD_CHARACTER = r"[\p{L}\p{M}\p{N}_]"
_ASCII_RUN = re.compile(r"[a-z0-9_]+")
_RUN = regex.compile(
    rf"([{_WORD_CHARACTER}&&{_UNSPACED_SCRIPTS}]+)|([{_WORD_CHARACTER}--{_UNSPACED_SCRIPTS}]+)", regex.V1
)
# A flag, or pictographs joined into one.
_EMOJI = r"\p{Regional_Indicator}{2}|\p{Extended_Pictographic}(?:\u200d\p{Extended_Pictographic})*"
_RUN_OR_EMOJI = regex.compile(f"{_RUN.pattern[:-1]}|{_EMOJI})", regex.V1)
# Skin tones, the choice of text or picture, and the box of a keycap.
_EMOJI_STYLES = dict.fromkeys([*range(0x1F3FB, 0x1F400), 0xFE0E, 0xFE0F, 0x20E3])
# It is in no word, and starts the name of a run of characters.
_RUN_MARK = "~"
# Runs come from so many of a word's characters at most.
_LONGEST_WORD = 40


def split_words(text: str, folding: Folding = 1) -> list[str]:
    """Case-folded runs of letters, marks, digits and `_`; character pairs where a script has no spaces.

    >>> split_words("Drugs! Buy drugs, 很喜欢")
    ['drugs', 'buy', 'drugs', '很喜', '喜欢']
    >>> split_words("İyi👍🏽👍", 2)
    ['iyi', '👍', '👍']
    """
    if text.isascii():
        return _ASCII_RUN.findall(text.lower())
    words: list[str] = []
    text, runs = unicodedata.normalize("NFKC", text).casefold(), _RUN
    if folding > 1:
        text, runs = fold_letters(text).translate(_EMOJI_STYLES), _RUN_OR_EMOJI
    for unspaced, word in runs.findall(text):
        words += map("".join, pairwise(unspaced)) if len(unspaced) > 1 else [word or unspaced]
    return words


def is_pair(word: str) -> bool:
    return " " in word


def is_run(word: str) -> bool:
    return word.startswith(_RUN_MARK)


@lru_cache(maxsize=20_000)
def runs_of(word: str) -> tuple[str, ...]:
    """The runs of 2 to 5 characters, of which the word's two ends are one each.

    >>> runs_of("to")
    ('~[t', '~to', '~o]', '~[to', '~to]', '~[to]')
    """
    padded = "" if is_pair(word) else f"[{word[:_LONGEST_WORD]}]"
    return tuple(_RUN_MARK + padded[at : at + n] for n in range(2, 6) for at in range(len(padded) - n + 1))


@dataclass(frozen=True, slots=True)
class Words:
    """A text column as compressed sparse rows: row i has the entries from starts[i] to starts[i + 1].

    The vocabulary belongs to these rows alone, is in no order, and may hold words that no row has.
    """

    starts: Ints
    codes: Ints
    counts: Floats
    vocabulary: Sequence[str]
    missing: Bools

    @classmethod
    def of(cls, texts: Sequence[str | None], ngrams: int, folding: Folding = 1) -> Words:
        split = [split_words(text or "", folding) for text in texts]
        known: dict[str, int] = {}
        sequence = np.array([known.setdefault(word, len(known)) for word in chain(*split)], np.int64)
        owners = np.repeat(np.arange(len(texts)), [len(words) for words in split])
        return cls.count(owners, sequence, list(known), np.array([t is None for t in texts], bool), ngrams)

    @classmethod
    def count(cls, owners: Ints, sequence: Ints, vocabulary: list[str], missing: Bools, ngrams: int) -> Words:
        """From every word's code in reading order, and the row that owns it."""
        if ngrams > 1:
            owners, sequence, vocabulary = _with_pairs(owners, sequence, vocabulary)
        bits = len(vocabulary).bit_length()
        entries, counts = np.unique(owners << bits | sequence, return_counts=True)
        starts = np.searchsorted(entries, np.arange(len(missing) + 1) << bits)
        codes = (entries & ((1 << bits) - 1)).astype(np.int32)
        return cls(starts, codes, counts.astype(float), vocabulary, missing)

    @property
    def owners(self) -> Ints:
        """The row of each entry."""
        return np.repeat(np.arange(len(self.missing)), np.diff(self.starts))

    @property
    def nbytes(self) -> int:
        return self.starts.nbytes + self.codes.nbytes + self.counts.nbytes + 64 * len(self.vocabulary)

    def runs(self) -> tuple[list[str], Ints, Ints]:
        """The distinct runs of characters in the vocabulary; where each word's start, and their codes."""
        of_words = list(map(runs_of, self.singles()))
        known: dict[str, int] = {}
        codes = np.array([known.setdefault(run, len(known)) for run in chain(*of_words)], np.int32)
        return list(known), np.cumsum([0, *map(len, of_words)]), codes

    def singles(self) -> list[str]:
        """The vocabulary, with a space for each pair and for each word that no row holds."""
        held = np.bincount(self.codes, minlength=len(self.vocabulary)).tolist()
        return [
            word if rows and not is_pair(word) else " "
            for word, rows in zip(self.vocabulary, held, strict=True)
        ]

    def with_runs(self) -> Words:
        """With each row's runs of characters counted beside its words."""
        runs, starts, codes = self.runs()
        size = len(self.vocabulary)
        of_words = scipy.sparse.csr_array((np.ones(len(codes)), codes, starts), shape=(size, len(runs)))
        words = scipy.sparse.csr_array(
            (self.counts, self.codes, self.starts), shape=(len(self.missing), size)
        )
        both = scipy.sparse.hstack([words, words @ of_words], format="csr")
        return Words(both.indptr, both.indices, both.data, [*self.vocabulary, *runs], self.missing)

    def take(self, positions: Ints) -> Words:
        starts, entries = gather_runs(self.starts, positions)
        return Words(
            starts, self.codes[entries], self.counts[entries], self.vocabulary, self.missing[positions]
        )


def gather_runs(starts: Ints, chosen: Ints) -> tuple[Ints, Ints]:
    """Lay the chosen runs end to end: where each now starts, and where each of their entries was."""
    lengths = np.diff(starts)[chosen]
    new_starts = np.concatenate([[0], np.cumsum(lengths)])
    return new_starts, np.repeat(starts[chosen] - new_starts[:-1], lengths) + np.arange(new_starts[-1])


def _with_pairs(owners: Ints, sequence: Ints, vocabulary: list[str]) -> tuple[Ints, Ints, list[str]]:
    size, adjacent = len(vocabulary), owners[1:] == owners[:-1]
    pairs, codes = np.unique((sequence[:-1] * size + sequence[1:])[adjacent], return_inverse=True)
    spelled = [f"{vocabulary[pair // size]} {vocabulary[pair % size]}" for pair in pairs.tolist()]
    return (
        np.concatenate([owners, owners[1:][adjacent]]),
        np.concatenate([sequence, codes + size]),
        vocabulary + spelled,
    )
