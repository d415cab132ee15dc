"""A bounded sample of the rows, gathered into one chunk."""

from functools import partial

import numpy as np

from models.chunks import Chunks
from models.evaluation.shuffling import scramble
from models.features.examples import Examples
from models.features.joining import join_examples


def gather(examples: Chunks[Examples], share: float, seed: int) -> Examples:
    """About that share of the rows, in their order."""
    parts = examples.map_reduce(partial(_thinned, share, seed), lambda left, right: left + right)
    return join_examples(parts) if len(parts) > 1 else parts[0]


def _thinned(share: float, seed: int, chunk: Examples) -> list[Examples]:
    if share >= 1:
        return [chunk]
    chosen = scramble(chunk.targets.index, seed + 2**32) < np.uint64(share * 2**64)
    return [join_examples([chunk.take(np.flatnonzero(chosen))])]
