"""Many texts to word counts, in compiled loops. The result is that of `Words.of`."""

from itertools import chain
from typing import Any

import numpy as np

from models.arrays import Bools, Floats, Ints
from models.cells.column import Folding
from models.compiled import compiled
from models.features.words import Words, gather_runs, split_words

_SPACE = ord(" ")
# Each ASCII byte as it stands in a word, or a space if it is in none.
_FOLDED = np.array([ord((split_words(chr(byte)) or [" "])[0]) for byte in range(128)], np.uint8)
_FIRST_SLOT_BITS = 16


def count_words(joined: bytes, lengths: Ints, missing: Bools, ngrams: int, folding: Folding = 1) -> Words:
    """From the texts in UTF-8, with one space between them, and each one's length in bytes."""
    text = np.full(len(joined) + 1, _SPACE, np.uint8)
    text[:-1] = np.frombuffer(joined, np.uint8)
    ends = np.cumsum(lengths.astype(np.int64) + 1)
    all_ascii, most_pieces = _fold_ascii_rows(text, ends, _FOLDED), len(text) // 2 + 1
    bits = _FIRST_SLOT_BITS
    while (found := _code_pieces(text, ends, most_pieces, bits))[0][-1] < 0:
        bits += 3
    starts, sequence, spelled = found
    vocabulary = spelled.tobytes().decode().split(" ")[:-1]
    if not all_ascii:
        starts, sequence, vocabulary = _split_pieces(starts, sequence, vocabulary, folding)
    if ngrams > 1:
        owners = np.repeat(np.arange(len(ends)), np.diff(starts))
        return Words.count(owners, sequence.astype(np.int64), vocabulary, missing, ngrams)
    starts, codes, counts = _count_rows(starts, sequence, len(vocabulary))
    return Words(starts, codes, counts, vocabulary, missing)


def _split_pieces(
    starts: Ints, sequence: Ints, pieces: list[str], folding: Folding
) -> tuple[Ints, Ints, list[str]]:
    """Find the words of each distinct piece once."""
    split = [split_words(piece, folding) for piece in pieces]
    known: dict[str, int] = {}
    codes = np.array([known.setdefault(word, len(known)) for word in chain(*split)], np.int32)
    piece_starts, entries = gather_runs(np.cumsum([0, *map(len, split)]), sequence)
    return piece_starts[starts], codes[entries], list(known)


@compiled()
def _fold_ascii_rows(text: Any, ends: Ints, folded: Any) -> bool:
    """Leave only lower-case words and spaces in each ASCII row. Says whether all rows were ASCII."""
    start, all_ascii = 0, True
    for end in ends:
        row, seen = text[start:end], 0
        for at in range(len(row)):
            seen |= row[at]
        if seen < 128:
            for at in range(len(row)):
                row[at] = folded[row[at]]
        start, all_ascii = end, all_ascii and seen < 128
    return all_ascii


@compiled()
def _code_pieces(text: Any, ends: Ints, most_pieces: int, bits: int) -> tuple[Ints, Ints, Any]:
    """Number the pieces between spaces by first appearance, in a hash table of 2^bits slots.

    Gives where each row starts, each piece's code, and the distinct pieces with a space after each.
    The last start is -1 if the table is too small.
    """
    one, slots = np.uint64(1), np.full(1 << bits, -1, np.int32)
    mask, places = np.uint64(len(slots) - 1), np.zeros(len(slots) // 2 + 1, np.uint64)
    starts, sequence = np.full(len(ends) + 1, -1), np.empty(most_pieces, np.int32)
    spelled = np.empty(len(text), np.uint8)
    at, count, distinct = np.uint64(0), 0, 0
    for row in range(len(ends)):
        starts[row] = count
        while at < np.uint64(ends[row]):
            first, digest = at, np.uint64(0)
            while text[at] != _SPACE:
                digest = digest * np.uint64(257) + text[at]
                at += one
            at += one
            size = at - first
            if size == one:
                continue
            slot = digest * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - bits)
            while slots[slot] >= 0:
                place, same = places[slots[slot]], np.uint64(0)
                while same < size and spelled[place + same] == text[first + same]:
                    same += one
                if same == size:
                    break
                slot = (slot + one) & mask
            if slots[slot] < 0:
                if distinct + 1 == len(places):
                    return starts, sequence, spelled
                for step in range(size):
                    spelled[places[distinct] + step] = text[first + step]
                slots[slot], places[distinct + 1] = distinct, places[distinct] + size
                distinct += 1
            sequence[count] = slots[slot]
            count += 1
    starts[-1] = count
    return starts, sequence[:count], spelled[: places[distinct]]


@compiled()
def _count_rows(starts: Ints, sequence: Ints, words: int) -> tuple[Ints, Ints, Floats]:
    """One entry for each of a row's distinct words."""
    latest, new_starts = np.full(words, -1), np.zeros(len(starts), np.int64)
    codes, counts, entries = np.empty(len(sequence), np.int32), np.empty(len(sequence)), 0
    for row in range(len(starts) - 1):
        for word in sequence[starts[row] : starts[row + 1]]:
            if latest[word] >= new_starts[row]:
                counts[latest[word]] += 1
            else:
                latest[word], codes[entries], counts[entries] = entries, word, 1
                entries += 1
        new_starts[row + 1] = entries
    return new_starts, codes[:entries], counts[:entries]
