"""An additive model's compiled loops. Row r has `values[e, r]` at the term `places[e, r]`, for each e."""

import numpy as np

from models.arrays import Floats, Ints
from models.compiled import compiled

_ROWS_IN_CACHE = 2048


@compiled()
def scores_of(places: Ints, values: Floats, theta: Floats) -> Floats:
    scores = np.zeros(places.shape[1])
    for entry in range(len(places)):
        own, shares = places[entry], values[entry]
        for row in range(len(scores)):
            scores[row] += theta[np.uint32(own[row])] * shares[row]
    return scores


@compiled()
def add_by_term(places: Ints, values: Floats, factors: Floats, totals: Floats) -> None:
    for entry in range(len(places)):
        own, shares = places[entry], values[entry]
        for row in range(len(factors)):
            totals[np.uint32(own[row])] += factors[row] * shares[row]


@compiled()
def add_half_gram(places: Ints, values: Floats, weight: Floats, half: Floats) -> None:
    """Adds M, where M + Mᵀ = XᵀWX. Two entries at a time touch one block of it, which stays in the cache."""
    flat, size = half.reshape(-1), np.uint64(len(half))
    used, starts = np.empty(_ROWS_IN_CACHE, np.uint64), np.empty(_ROWS_IN_CACHE, np.uint64)
    factors = np.empty(_ROWS_IN_CACHE)
    for first in range(0, len(weight), _ROWS_IN_CACHE):
        for one in range(len(places)):
            count = 0
            for row in range(first, min(first + _ROWS_IN_CACHE, len(weight))):
                if values[one, row] != 0:
                    used[count], starts[count] = row, np.uint64(places[one, row]) * size
                    factors[count] = weight[row] * values[one, row]
                    flat[starts[count] + np.uint32(places[one, row])] += factors[count] * values[one, row] / 2
                    count += 1
            for other in range(one + 1, len(places)):
                own, shares = places[other], values[other]
                for at in range(count):
                    flat[starts[at] + np.uint32(own[used[at]])] += factors[at] * shares[used[at]]


@compiled()
def grid_gains(bins: Ints, sizes: Ints, pairs: Ints, moments: Floats, penalties: Floats) -> Floats:
    """pairs × penalties: ½ Σ [G² / (H + τ) - log(1 + H / τ)] over a grid's cells and the outputs.

    `bins` is axes × rows, and `moments` is outputs × rows × (gradient, curvature).
    """
    gains = np.zeros((len(pairs), len(penalties)))
    for pair in range(len(pairs)):
        first, second, stride = bins[pairs[pair, 0]], bins[pairs[pair, 1]], sizes[pairs[pair, 1]]
        for own in moments:
            cells = np.zeros((sizes[pairs[pair, 0]] * stride, 2))
            for row in range(len(own)):
                cell = np.uint32(first[row] * stride + second[row])
                cells[cell, 0] += own[row, 0]
                cells[cell, 1] += own[row, 1]
            for at, penalty in enumerate(penalties):
                gain, product = 0.0, 1.0
                for place in range(len(cells)):
                    gain += cells[place, 0] ** 2 / (cells[place, 1] + penalty)
                    product *= 1 + cells[place, 1] / penalty
                    if product > 1e200:
                        gain, product = gain - np.log(product), 1.0
                gains[pair, at] += (gain - np.log(product)) / 2
    return gains
