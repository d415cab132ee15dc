"""The log joint probability of a generative model that is not linear."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from msgspec import Struct

from models.arrays import Bools, Floats, Ints, require_shape
from models.features.part import RowNotice
from models.features.rows import Rows
from models.links import Link
from models.notices import Notice
from models.scores.densities import DiagonalGaussians, FullGaussians
from models.scores.explanation import Explanation, WordShares
from models.scores.linear import LinearScore
from models.scores.odds import RULED_OUT, outputs_of

_ALL_RULED_OUT = Notice(
    "all_classes_ruled_out",
    "Each class is ruled out by something that its training rows never held, so the answer is the prior."
    ' Train with "smoothing" above 0 to weigh such rows.',
)


class GaussianScore(Struct, frozen=True, tag="gaussian", tag_field="shape"):
    """Every part has one output a class, for two classes too. For each class c:

    1. joint[c] = linear.scores[c] + the log density of each of `bells` + that of `ellipsoids`.
    2. With `zeros`, which counts a row's factors of probability 0: c is ruled out where
       zeros.scores[c] > 0, and joint[c] becomes the largest joint of the classes left, less RULED_OUT.
       Where none is left, joint = log_prior.
    3. The score is joint[positive] - joint[the other] for two classes, and otherwise joint itself.

    `bells` and `ellipsoids` are the stored names of the diagonal and the full Gaussians.
    `linear` already holds the prior in its bias, and may have no terms.
    """

    link: ClassVar[Link] = "identity"

    linear: LinearScore
    log_prior: Floats
    positive: int | None
    bells: tuple[DiagonalGaussians, ...] = ()
    ellipsoids: FullGaussians | None = None
    zeros: LinearScore | None = None

    def __post_init__(self) -> None:
        classes = self.linear.outputs
        require_shape("log_prior", self.log_prior, classes)
        sizes = [len(part.means) for part in self._densities] + ([self.zeros.outputs] if self.zeros else [])
        if classes < 2 or set(sizes) - {classes}:
            raise ValueError("every part needs one output for each of two or more classes")
        if self.positive not in ((0, 1) if classes == 2 else (None,)):
            raise ValueError("positive is 0 or 1 for two classes, and otherwise null")

    @property
    def outputs(self) -> int:
        return self.linear.outputs if self.positive is None else 1

    @property
    def _densities(self) -> tuple[DiagonalGaussians | FullGaussians, ...]:
        return (*self.bells, self.ellipsoids) if self.ellipsoids else self.bells

    def scores(self, rows: Rows) -> Floats:
        joint = self._joint(rows)
        if self.zeros:
            joint = self._rule_out(joint, self.zeros.scores(rows) > 0)
        return outputs_of(joint, self.positive)

    def doubts(self, rows: Rows) -> Iterator[RowNotice]:
        yield from self.linear.doubts(rows)
        if self.ellipsoids:
            yield from self.ellipsoids.encoder.doubts(rows)
        if self.zeros:
            for row in np.flatnonzero((self.zeros.scores(rows) > 0).all(axis=1)).tolist():
                yield row, _ALL_RULED_OUT

    def explain(self, rows: Rows, output: Ints) -> Explanation:
        if self.positive is None:
            return self._explain_joint(rows, output)
        positive = np.full(len(rows), self.positive)
        explanation = self._explain_joint(rows, positive)
        _add(explanation, self._explain_joint(rows, 1 - positive), np.full(len(rows), -1.0))
        return explanation

    def explain_centred(self, rows: Rows, output: Ints) -> Explanation:
        """Past two classes: of a class's score less the mean of all the classes'."""
        # What is linear is centred in its weights. The rest is explained once for each class.
        if self.zeros:
            explanation, explain = Explanation(np.zeros(len(rows)), centred=True), self._explain_joint
        else:
            explanation, explain = self.linear.explain_centred(rows, output), self._explain_densities
        for c in range(self.outputs):
            _add(explanation, explain(rows, np.full(len(rows), c)), (output == c) - 1 / self.outputs)
        return explanation

    def _explain_densities(self, rows: Rows, classes: Ints) -> Explanation:
        explanation = Explanation(np.zeros(len(rows)))
        for part in self._densities:
            part.explain(rows, classes, explanation)
        return explanation

    def _joint(self, rows: Rows) -> Floats:
        joint = self.linear.scores(rows)
        for part in self._densities:
            joint += part.log_densities(rows)
        return joint

    def _rule_out(self, joint: Floats, ruled_out: Bools) -> Floats:
        best = np.where(ruled_out, -np.inf, joint).max(axis=1, keepdims=True)
        marked = np.where(ruled_out, best - RULED_OUT, joint)
        return np.where(ruled_out.all(axis=1, keepdims=True), self.log_prior, marked)

    def _explain_joint(self, rows: Rows, classes: Ints) -> Explanation:
        explanation = self.linear.explain(rows, classes)
        _add(explanation, self._explain_densities(rows, classes), np.ones(len(rows)))
        return self._blame(explanation, self.zeros, rows, classes) if self.zeros else explanation

    def _blame(self, explanation: Explanation, zeros: LinearScore, rows: Rows, classes: Ints) -> Explanation:
        """What ruling a class out takes from its joint is shared among the factors of probability 0."""
        counts, joint, own = zeros.scores(rows), self._joint(rows), (np.arange(len(rows)), classes)
        hopeless = (counts > 0).all(axis=1)
        loss = (self._rule_out(joint, counts > 0) - joint)[own]
        each = np.divide(loss, counts[own], out=np.zeros(len(rows)), where=(counts[own] > 0) & ~hopeless)
        blamed = Explanation(np.where(hopeless, self.log_prior[classes], 0.0))
        _add(blamed, explanation, np.where(hopeless, 0.0, 1.0))
        _add(blamed, _zeros_by_column(zeros, rows, classes), each)
        return blamed


def _zeros_by_column(zeros: LinearScore, rows: Rows, classes: Ints) -> Explanation:
    """The bias counts Bernoulli terms whose absence has probability 0. Gap weights split it by column."""
    counts = zeros.explain(rows, classes)
    for part, span in zeros.encoder.spans:
        if part.marks_gaps:
            for column, gap in zip(part.columns, zeros.weights[span], strict=True):
                counts.add(column, -gap[classes])
                counts.base[:] += gap[classes]
    for words in counts.by_word.values():
        np.maximum(words.shares.data, 0, out=words.shares.data)
    return counts


def _add(total: Explanation, other: Explanation, factor: Floats) -> None:
    total.base[:] += factor * other.base
    for column, contribution in other.by_column.items():
        total.add(column, factor * contribution)
    for column, words in other.by_word.items():
        shares = words.shares.multiply(factor[:, None]).tocsr()
        if column in total.by_word:
            shares = shares + total.by_word[column].shares
        total.by_word[column] = WordShares(words.words, shares)
