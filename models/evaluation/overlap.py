"""Which columns the others nearly determine, so that a fit cannot tell their effects apart."""

from collections.abc import Mapping

import numpy as np

from models.arrays import Floats

# A variance inflation factor of 5.
_MOST_EXPLAINED = 0.8
_RIDGE = 1e-6
_MOST_NAMED, _LEAST_PART = 3, 0.2


def find_overlaps(columns: Mapping[str, Floats]) -> dict[str, tuple[str, ...]]:
    """By the adjusted R² of each column on the others, with those that have most part in it (Pratt, 1987).

    NaN is a gap, and stands for the column's mean.

    >>> a, b, c = np.random.default_rng(0).normal(size=(3, 100))
    >>> find_overlaps({"a": a, "b": b, "near a": a + c / 10})
    {'a': ('near a',), 'near a': ('a',)}
    """
    units = {}
    for name, values in columns.items():
        gaps = np.isnan(values)
        centred = np.where(gaps, 0, values - values[~gaps].sum() / (~gaps).sum())
        if 0 < (length := np.linalg.norm(centred)) < np.inf:
            units[name] = centred / length
    names, matrix = list(units), np.array(list(units.values()))
    if len(names) < 2 or (rows := matrix.shape[1]) <= len(names):
        return {}
    correlations = matrix @ matrix.T
    precision = np.linalg.inv(correlations + _RIDGE * np.eye(len(names)))
    explained = 1 - (rows - 1) / (rows - len(names)) / precision.diagonal()
    parts = -precision / precision.diagonal()[:, None] * correlations
    return {
        name: foremost(dict(zip(names, own.tolist(), strict=True)))
        for name, own, share in zip(names, parts, explained, strict=True)
        if share > _MOST_EXPLAINED
    }


def foremost(parts: Mapping[str, float]) -> tuple[str, ...]:
    """The few with the largest parts above 0."""
    least = _LEAST_PART * max([0, *parts.values()])
    return tuple(sorted((name for name in parts if parts[name] > least), key=lambda name: -parts[name]))[
        :_MOST_NAMED
    ]
