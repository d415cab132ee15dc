"""The training rows that a score is made of, and their part in one prediction."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy
from msgspec import Struct

from models.arrays import Floats, Ints, require_shape
from models.chunks import Chunks
from models.features.encoder import Encoder
from models.features.examples import Encoded, Examples
from models.features.rows import Rows
from models.learners.coefficients import list_coefficients
from models.learners.learner import Influence
from models.learners.margins.options import KernelParams
from models.model import Model
from models.notices import Unsupported
from models.scores.kernel import KernelScore, SparseTerms
from models.scores.linear import LinearScore
from models.solvers.kernels import Kernel


class Support(Struct, frozen=True):
    """`index` is each support vector's place in the dataset. A kernel score holds their weights itself;
    for a linear one they are `duals`, outputs × support vectors."""

    index: Ints
    duals: SparseTerms | None = None

    def __post_init__(self) -> None:
        require_shape("index", self.index, self.index.size)
        if self.duals is not None:
            self.duals.check(max(self.duals.starts.size - 1, 1), len(self.index))

    @classmethod
    def of_linear(cls, index: Ints, duals: Floats) -> Support:
        """From rows × outputs."""
        used = duals.any(axis=1)
        return cls(index[used].astype(np.int64), SparseTerms.of(scipy.sparse.csr_array(duals[used].T)))


def kernel_score(
    encoder: Encoder, kernel: Kernel, held: Encoded, duals: Floats, bias: Floats
) -> tuple[KernelScore, Support]:
    """`duals` is rows × outputs."""
    used = np.flatnonzero(duals.any(axis=1)) if duals.any() else np.arange(1)
    score = KernelScore.of(encoder, kernel, held.design.take(used), duals[used], bias)
    return score, Support(held.targets.index[used].astype(np.int64))


def describe(model: Model[Any]) -> dict[str, Any]:
    score = model.fit.score
    if isinstance(score, LinearScore):
        return {"terms": list_coefficients(score, model.target)}
    assert isinstance(score, KernelScore)
    labels = model.target.labels if score.outputs > 1 else [None]
    counts = np.count_nonzero(score.weights, axis=0).tolist()
    return {
        "kernel": {
            name: value for name, value in model.fit.params.items() if name in KernelParams.model_fields
        },
        "support_vectors": len(score.weights),
        "scores": [
            {"class": label, "intercept": intercept, "support_vectors": count}
            for label, intercept, count in zip(labels, score.bias.tolist(), counts, strict=True)
        ],
    }


def rank_support(
    model: Model[Any], row: Rows, top: int, training_rows: Callable[[], Chunks[Examples]]
) -> list[Influence]:
    """A support vector contributes its signed dual times K(x, it). With the intercept, they add up to the
    score of the predicted class (of two, the positive one)."""
    score, support = model.fit.score, model.fit.state
    output = int(score.scores(row)[0].argmax())
    if support and isinstance(score, KernelScore) and len(support.index) == len(score.weights):
        index, weights, kernel_values = support.index, score.weights[:, output], score.kernel_values(row)
    elif (
        support
        and isinstance(score, LinearScore)
        and support.duals
        and output + 1 < len(support.duals.starts)
    ):
        entries = slice(*support.duals.starts[output : output + 2])
        index, weights = support.index[support.duals.terms[entries]], support.duals.values[entries]
        terms = score.encoder.standardized(row).to_dense()[0]
        kernel_values = training_rows().map_reduce(partial(_products, score.encoder, terms, index), np.add)
    else:
        message = (
            "This model keeps no support vectors, so it has no influence to give."
            " An svm, a perceptron with a kernel and a linear_regression do."
        )
        raise Unsupported("unsupported", message)
    contributions = weights * kernel_values
    ranked = np.argsort(-np.abs(contributions), kind="stable")
    return [
        Influence(int(index[at]), float(weights[at]), float(contributions[at]))
        for at in ranked[weights[ranked] != 0][:top]
    ]


def _products(encoder: Encoder, terms: Floats, index: Ints, examples: Examples) -> Floats:
    """xᵀz for each row z of `index` that is in this chunk, and 0 for the others."""
    _, wanted, found = np.intersect1d(index, examples.targets.index, return_indices=True)
    products = np.zeros(len(index))
    products[wanted] = encoder.standardized(examples.rows.take(found)).times(terms)
    return products
