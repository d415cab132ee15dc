"""A weighted sum of terms."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from msgspec import Struct, structs

from models.arrays import Floats, Ints, require_shape
from models.features.encoder import Encoder
from models.features.exposure_terms import ExposureTerms
from models.features.part import RowNotice
from models.features.rows import Rows
from models.links import Link
from models.scores.explanation import Explanation, WordShares


class LinearScore(Struct, frozen=True, dict=True, tag="linear", tag_field="shape"):
    """score = bias + (x - typical)ᵀ weights, with x in the columns' own units.

    `weights` is terms × outputs. Measuring from the typical row keeps the digits that an intercept
    would cancel when a column is far from zero, and makes `bias` the base of every explanation.
    """

    encoder: Encoder
    weights: Floats
    bias: Floats
    link: Link = "identity"

    def __post_init__(self) -> None:
        require_shape("bias", self.bias, self.bias.size)
        require_shape("weights", self.weights, self.encoder.width, self.bias.size)

    @classmethod
    def of_standardized(cls, encoder: Encoder, weights: Floats, intercept: Floats) -> LinearScore:
        """From weights fitted on `encoder.standardized`."""
        own_units = np.ascontiguousarray(weights / encoder.scale[:, None])
        return cls(encoder, own_units, intercept + (encoder.typical - encoder.shift) @ own_units)

    def exposed_to(self, column: str | None) -> LinearScore:
        """With a last term, the log of that exposure."""
        if column is None:
            return self
        encoder = structs.replace(self.encoder, sparse=(*self.encoder.sparse, ExposureTerms(column)))
        return LinearScore(encoder, np.vstack([self.weights, [1.0]]), self.bias, self.link)

    @property
    def fitted(self) -> LinearScore:
        """Without an exposure's term."""
        if not (self.encoder.sparse and isinstance(self.encoder.sparse[-1], ExposureTerms)):
            return self
        encoder = structs.replace(self.encoder, sparse=self.encoder.sparse[:-1])
        return LinearScore(encoder, self.weights[:-1], self.bias, self.link)

    @property
    def outputs(self) -> int:
        return len(self.bias)

    @property
    def intercept(self) -> Floats:
        return self.bias - self.encoder.typical @ self.weights

    @cached_property
    def norms(self) -> Floats:
        """‖w‖ of each output, in the space that was fitted."""
        scale = self.encoder.scale
        scaled = self.weights if (scale == 1).all() else self.weights * scale[:, None]
        norms: Floats = np.sqrt(np.einsum("ij,ij->j", scaled, scaled))
        return norms

    def scores(self, rows: Rows) -> Floats:
        scores = self.bias[None].repeat(len(rows), 0)
        for part, span in self.encoder.spans:
            scores += part.project(rows, self.weights[span])
        return scores

    def doubts(self, rows: Rows) -> Iterator[RowNotice]:
        return self.encoder.doubts(rows)

    def explain_centred(self, rows: Rows, output: Ints) -> Explanation:
        """Of an output's score less the mean of all the outputs'."""
        return replace(self._centred.explain(rows, output), centred=True)

    @cached_property
    def _centred(self) -> LinearScore:
        weights = self.weights - self.weights.mean(axis=1, keepdims=True)
        return LinearScore(self.encoder, weights, self.bias - self.bias.mean())

    def explain(self, rows: Rows, output: Ints) -> Explanation:
        explanation = Explanation(self.bias[output])
        for part, span in self.encoder.spans:
            contributions = part.contributions(rows, self.weights[span], output)
            explanation.add_terms(part, contributions)
            if part.vocabulary is not None:
                explanation.by_word[part.columns[0]] = WordShares(*part.by_word(rows, contributions))
        return explanation
