"""Seeded data that Plainfit and its peers both make, with NumPy alone."""

from pathlib import Path
from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]


def numbers(rows: int, columns: int, seed: int = 0) -> tuple[Array, Array]:
    """Features that correlate by 0.7 with their neighbours, on scales 1,000× apart and off centre; and a
    linear signal in them, with a standard deviation of 2. The seed changes the rows, not the law."""
    law = np.random.default_rng(columns)
    places = np.arange(columns)
    correlation = 0.7 ** abs(places[:, None] - places)
    direction, scale = law.normal(size=columns), law.permutation(np.geomspace(0.1, 100, columns))
    x = np.random.default_rng(seed).standard_normal((rows, columns)) @ np.linalg.cholesky(correlation).T
    signal = x @ direction * 2 / np.sqrt(direction @ correlation @ direction)
    x += law.normal(size=columns)
    x *= scale
    return x, signal


def regression(rows: int, columns: int, seed: int = 0) -> tuple[Array, Array]:
    x, signal = numbers(rows, columns, seed)
    return x, signal + np.random.default_rng([seed, 1]).standard_t(5, rows)


def classification(rows: int, columns: int, seed: int = 0) -> tuple[Array, Array]:
    x, signal = numbers(rows, columns, seed)
    return x, (signal + np.random.default_rng([seed, 1]).logistic(size=rows) > 0.5).astype(int)


def counts(rows: int, columns: int) -> tuple[Array, Array]:
    x, signal = numbers(rows, columns)
    return x, np.random.default_rng(1).poisson(np.exp(signal / 4 - 1))


def few_terms(rows: int, columns: int) -> tuple[Array, Array]:
    """Ten of the columns matter."""
    x = numbers(rows, columns)[0]
    true = x[:, :: columns // 10]
    return x, (true / true.std(axis=0)).sum(axis=1) + np.random.default_rng(1).normal(0, 2, rows)


def table(rows: int, number_columns: int, category_columns: int, seed: int = 0) -> dict[str, Array]:
    """Numbers x0, x1, ..., categories c0, c1, ... of 3, 5, 7, ... levels, and the targets."""
    x, signal = numbers(rows, number_columns, seed)
    chance = np.random.default_rng([seed, 1])
    columns = {f"x{at}": x[:, at].round(4) for at in range(number_columns)}
    for at in range(category_columns):
        codes = chance.integers(0, 3 + 2 * at, rows)
        columns[f"c{at}"] = np.array([f"level {code}" for code in range(3 + 2 * at)])[codes]
        signal += np.sin(codes) / 2
    noisy = signal + chance.logistic(size=rows)
    return columns | {"amount": noisy.round(4), "label": np.where(noisy > 0.5, "yes", "no")}


def messages(rows: int, sms: Path | None) -> tuple[list[str], Array]:
    """The collection's ASCII messages, repeated; or about 15 words each from 9,000, by Zipf's law."""
    if sms:
        lines = [line.split("\t", 1) for line in sms.read_text("utf-8").splitlines() if line.isascii()]
        lines = (lines * (rows // len(lines) + 1))[:rows]
        return [text for _, text in lines], np.array([label == "spam" for label, _ in lines], int)
    chance = np.random.default_rng(0)
    words = ["".join(chance.choice(list("etaoinshrdlucmfw"), chance.integers(2, 9))) for _ in range(9000)]
    spelled = np.array([[word, word, word, word.title(), f"{word},", f"{word}!"] for word in words], object)
    spam, lengths = chance.random(rows) < 0.15, chance.integers(3, 28, rows)
    zipf = 1 / np.arange(1, 9001)
    ranks = chance.choice(9000, lengths.sum(), p=zipf / zipf.sum())
    ranks = np.where(np.repeat(spam, lengths) & (ranks > 20), ranks * 7 % 9000, ranks)
    pieces = spelled[ranks, chance.integers(0, 6, len(ranks))]
    return [" ".join(text) for text in np.split(pieces, lengths.cumsum()[:-1])], spam.astype(int)
