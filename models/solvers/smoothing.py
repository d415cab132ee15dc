"""Minimise loss + ½ Σⱼ λⱼ θⱼᵀSⱼθⱼ by Newton steps, and set each λⱼ on the way (Wood and Fasiolo, 2017).

θ is (1 + terms) × outputs. The Hessian is whole among the `dense` terms, and diagonal for the rest; outputs
are taken apart. Where that leaves something out, L-BFGS makes up for it.
"""

from __future__ import annotations

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import scipy

from models.arrays import Bools, Floats, Ints, Sparse
from models.chunks import Chunks
from models.features.examples import Targets
from models.solvers.curvature import damped_root
from models.solvers.families import Family, Squared, Tweedie, observed_curvatures
from models.solvers.quasi_newton import Descent, Evaluate, SolverOptions, backtrack, descend

# Each effect's variance is drawn towards that of its kind, as if by so many degrees of freedom.
_POOLING = 0.3
# In units of one row's curvature.
_FIRST_PENALTY, _LEAST_PENALTY, _MOST_PENALTY = 30.0, 1e-3, 1e9
# The penalties are settled when their next change would raise the log evidence by about this little.
_SETTLED = 0.5


@dataclass(frozen=True, slots=True)
class Block:
    """Some rows, as entries × rows. The first entry is the constant. `words` are the last terms."""

    places: Ints
    values: Floats
    words: Sparse | None
    targets: Targets

    def scores(self, theta: Floats) -> Floats:
        """outputs × rows, with the log of any exposure."""
        exposure = self.targets.exposure
        return self.times(theta) if exposure is None else self.times(theta) + np.log(exposure)

    def times(self, theta: Floats) -> Floats:
        from models.solvers.effect_loops import scores_of

        scores = np.array([scores_of(self.places, self.values, own) for own in theta.T.copy()])
        return scores if self.words is None else scores + (self.words @ theta[-self.words.shape[1] :]).T

    def add_by_term(self, factors: Floats, totals: Floats) -> None:
        """totals += factors X, both with a row for each output."""
        from models.solvers.effect_loops import add_by_term

        for own, total in zip(np.ascontiguousarray(factors), totals, strict=True):
            add_by_term(self.places, self.values, own, total)
        if self.words is not None:
            totals[:, -self.words.shape[1] :] += factors @ self.words


@dataclass(frozen=True)
class Smoothers:
    """`roughness` has each effect's Sⱼ on its diagonal. A term that it leaves out is held at 0."""

    roughness: Sparse
    # Each term's effect, after the constant, and each effect's kind.
    effect_of: Ints
    kinds: Ints
    # The terms of the first so many entries have a dense Hessian.
    is_dense: Bools
    dense_entries: int
    # Constraints on the dense terms: rising @ θ ≥ 0.
    rising: Sparse

    @cached_property
    def free(self) -> Bools:
        return np.append(True, self.roughness.diagonal()[1:] > 0)

    @cached_property
    def dense(self) -> Ints:
        return np.flatnonzero(self.is_dense & self.free)

    def matrix(self, penalties: Floats) -> Sparse:
        return scipy.sparse.diags_array(np.append(0, penalties[self.effect_of])) @ self.roughness

    def by_effect(self, by_term: Floats) -> Floats:
        return np.asarray(np.bincount(self.effect_of, by_term[1:], len(self.kinds)), float)


@dataclass(frozen=True, slots=True)
class Expansion:
    """The loss around some θ. `gradient` and `diagonal` are outputs × terms; `dense` has a matrix an output.

    `pearson` is Σ slope² / curvature, and `mass` each term's sum over the rows.
    """

    loss: float
    gradient: Floats
    pearson: float
    mass: Floats
    dense: Floats
    diagonal: Floats

    def merge(self, other: Expansion) -> Expansion:
        return Expansion(*(getattr(self, name) + getattr(other, name) for name in self.__slots__))


def expand(
    family: Family,
    smoothers: Smoothers | None,
    theta: Floats,
    blocks: Iterable[Block],
    observed: bool = False,
) -> Expansion:
    """To the first order only, without `smoothers`. `dense` is half of what it will be: see `Loss`."""
    from models.solvers.effect_loops import add_half_gram

    size, outputs = theta.shape
    loss, pearson, gradient, mass = 0.0, 0.0, np.zeros((outputs, size)), np.zeros((1, size))
    dense = smoothers.dense if smoothers else np.empty(0, np.intp)
    # Entries at terms that are held at 0 go to a last row and column.
    place = np.full(size, len(dense), np.int32)
    place[dense] = np.arange(len(dense))
    half, diagonal = np.zeros((outputs, len(dense) + 1, len(dense) + 1)), np.zeros((outputs, size))
    for block in blocks:
        weight, scores = block.targets.weight, block.scores(theta)
        with np.errstate(all="ignore"):  # A step that overflows has no finite loss, and is taken back.
            curvatures = family.curvatures(scores) * weight if smoothers or has_dispersion(family) else None
            if observed:
                curvatures = observed_curvatures(family, scores, block.targets.target) * weight
            value, slopes = family.evaluate(scores, block.targets.target, weight)
            if curvatures is not None:
                pearson += float((slopes / curvatures * slopes).sum())
        loss += value
        block.add_by_term(slopes, gradient)
        if smoothers and curvatures is not None:
            block.add_by_term(weight[None], mass)
            count, words = smoothers.dense_entries, None if block.words is None else block.words.power(2)
            Block(block.places[count:], block.values[count:] ** 2, words, block.targets).add_by_term(
                curvatures, diagonal
            )
            places = place[block.places[:count]]
            for own, total in zip(np.ascontiguousarray(curvatures), half, strict=True):
                add_half_gram(places, block.values[:count], own, total)
    return Expansion(loss, gradient, pearson, mass[0], half, diagonal)


def has_dispersion(family: Family) -> bool:
    return isinstance(family, Squared | Tweedie)


@dataclass(frozen=True)
class Loss:
    """Of all the rows. A weight counts rows, but for `inflation`: the weight that one observation has."""

    blocks: Chunks[Iterable[Block]]
    family: Family
    smoothers: Smoothers
    inflation: float = 1.0

    def first_order(self, theta: Floats) -> Expansion:
        return self.blocks.map_reduce(partial(expand, self.family, None, theta), Expansion.merge)

    def second_order(self, theta: Floats, *, observed: bool = False) -> Expansion:
        """With the expected Hessian, as in Fisher scoring, unless the `observed` one is asked for."""
        summarise = partial(expand, self.family, self.smoothers, theta, observed=observed)
        found = self.blocks.map_reduce(summarise, Expansion.merge)
        half = found.dense[:, :-1, :-1]
        return replace(found, dense=half + half.transpose(0, 2, 1))

    @property
    def is_dense(self) -> bool:
        return bool(self.smoothers.is_dense.all())

    @property
    def keeps_curvature(self) -> bool:
        return isinstance(self.family, Squared) or self.family == Tweedie(2)


@dataclass(frozen=True, slots=True)
class Inverse:
    """Of the penalised Hessian, for each output: root rootᵀ among the dense terms, and `diagonal`."""

    smoothers: Smoothers
    roots: list[Floats]
    diagonal: Floats
    # Terms that a step may move.
    free: Bools
    # Adding the same to every class changes no probability, and the penalty is least at a sum of 0.
    balanced: bool = True
    exact = True

    @classmethod
    def of(cls, smoothers: Smoothers, dense: Floats, diagonal: Floats, penalty: Sparse) -> Inverse:
        own, roots = penalty[smoothers.dense][:, smoothers.dense].tocoo(), []
        for hessian in dense:
            matrix = hessian.copy()
            matrix[own.row, own.col] += own.data
            roots.append(damped_root(matrix, np.ones(len(matrix), bool)))
        total, rest = diagonal + penalty.diagonal(), smoothers.free & ~smoothers.is_dense
        return cls(
            smoothers, roots, np.divide(1, total, out=np.zeros(total.shape), where=rest), smoothers.free
        )

    def step(self, gradient: Floats) -> Floats:
        gradient, dense = gradient * self.free[:, None], self.smoothers.dense
        step = gradient * self.diagonal.T
        for output, root in enumerate(self.roots):
            step[dense, output] = root @ (gradient[dense, output] @ root)
        if self.balanced and len(self.roots) > 1:
            step -= step.mean(axis=1, keepdims=True)
        return step * self.free[:, None]

    def nearest_feasible(self, theta: Floats) -> Floats:
        """In the Hessian's own metric, so that a Newton step ends at the constrained optimum."""
        (root,), dense, rising = self.roots, self.smoothers.dense, self.smoothers.rising
        slack = rising @ theta[:, 0]
        if (slack >= 0).all():
            return theta
        # The dual is to minimise ½ μᵀQμ + μᵀ slack over μ ≥ 0: least squares with Q's Cholesky factor.
        normals = rising[:, dense] @ root
        factor = np.linalg.qr(normals.T, mode="r")
        wanted = scipy.linalg.solve_triangular(factor, -slack, trans="T")
        moved = theta.copy()
        moved[dense, 0] += root @ (scipy.optimize.nnls(factor, wanted, maxiter=50 * len(slack))[0] @ normals)
        return moved

    def degrees_of_freedom(self, penalties: Floats) -> Floats:
        """Of each effect, over all outputs: its terms, less the trace of H⁻¹λS."""
        smoothers, dense = self.smoothers, self.smoothers.dense
        traces = self.diagonal.sum(axis=0) * smoothers.roughness.diagonal()
        own = smoothers.roughness[dense][:, dense]
        for root in self.roots:
            traces[dense] += np.einsum("ij,ij->i", own @ root, root)
        terms = len(self.roots) * smoothers.by_effect(smoothers.free.astype(float))
        return np.maximum(terms - penalties * smoothers.by_effect(traces), 1e-9)


def minimise_penalised(
    loss: Evaluate, penalty: Sparse, inverse: Inverse, theta: Floats, options: SolverOptions
) -> Descent:
    def evaluate(theta: Floats) -> tuple[float, Floats]:
        (value, gradient), pull = loss(theta), penalty @ theta
        return value + float(np.vdot(pull, theta)) / 2, gradient + pull

    smoothers = inverse.smoothers
    if not smoothers.rising.shape[0]:
        return descend(evaluate, lambda _: inverse, theta, options)
    value, gradient = evaluate(theta)
    curve, others = [value], replace(inverse, free=inverse.free & (abs(smoothers.rising).sum(axis=0) == 0))
    while len(curve) <= options.most_steps and time.monotonic() < options.deadline:
        step = theta - inverse.nearest_feasible(theta - inverse.step(gradient))
        if (decrement := float(np.vdot(gradient, step))) <= options.tolerance * abs(value):
            return Descent(theta - step, True, curve)
        if (found := backtrack(evaluate, theta, value, step, decrement)) is None:
            return Descent(theta, decrement <= np.sqrt(options.tolerance) * abs(curve[0]), curve)
        theta, value, gradient = found
        if not smoothers.is_dense.all():
            theta = descend(evaluate, lambda _: others, theta, replace(options, most_steps=20)).theta
            value, gradient = evaluate(theta)
        curve.append(value)
    return Descent(theta, False, curve)


@dataclass(frozen=True, slots=True)
class Smoothed:
    """`at` has the Hessian last measured. The loss over `dispersion` is a negative log likelihood."""

    loss: _Remembered
    theta: Floats
    penalties: Floats
    degrees_of_freedom: Floats
    dispersion: float
    at: Expansion
    inverse: Inverse
    converged: bool
    curve: list[float]

    def observed(self) -> Expansion:
        """The loss's own second-order expansion, which a log link's expected Hessian is not."""
        loss = self.loss.of_rows
        return loss.second_order(self.theta, observed=True) if loss.family.link == "log" else self.at

    def evidence(self, effect: int) -> float:
        """The log Bayes factor for a dense effect, by the ratio of Savage and Dickey."""
        smoothers = self.inverse.smoothers
        places = np.flatnonzero(np.append(-1, smoothers.effect_of)[smoothers.dense] == effect)
        terms = smoothers.dense[places]
        penalty = self.penalties[effect] * smoothers.roughness[terms][:, terms]
        prior = np.log(np.abs(scipy.sparse.linalg.splu(penalty.tocsc()).U.diagonal())).sum()
        total = 0.0
        for root, theta in zip(self.inverse.roots, self.theta[terms].T, strict=True):
            # The root is upper triangular.
            own = root[places, places[0] :]
            whitening = damped_root(own @ own.T, np.ones(len(terms), bool))
            fit = np.square(theta @ whitening).sum() / self.dispersion
            total += (fit + prior) / 2 - np.log(whitening.diagonal()).sum()
        return total

    def polished(self, tolerance: float, deadline: float) -> Smoothed:
        """At the optimum for these penalties."""
        options = SolverOptions(patience=1000, tolerance=tolerance, most_steps=500, deadline=deadline)
        matrix = self.inverse.smoothers.matrix(self.penalties)
        descent = minimise_penalised(self.loss.evaluate, matrix, self.inverse, self.theta, options)
        last = self.loss.first_order(descent.theta)
        at = replace(self.at, loss=last.loss, gradient=last.gradient)
        curve = self.curve + descent.curve[1:]
        return replace(self, theta=descent.theta, at=at, converged=descent.converged, curve=curve)


def smooth(loss: Loss, theta: Floats, penalties: Floats, rounds: int, deadline: float) -> Smoothed:
    """`penalties` are NaN where none is known. θ is left about a step short of its optimum."""
    smoothers, known = loss.smoothers, _Remembered(loss)
    at = known.second_order(theta)
    weight = float(at.mass[0])
    unit = float(at.dense[:, 0, 0].mean()) / weight * loss.inflation
    penalties, curve = np.where(np.isnan(penalties), _FIRST_PENALTY * unit, penalties), []
    steps = 1 if loss.is_dense and theta.shape[1] == 1 else 3 if loss.is_dense else 15
    rough = SolverOptions(patience=1000, tolerance=1e-7, most_steps=steps, deadline=deadline)
    observations, is_diagonal = (
        weight / loss.inflation,
        smoothers.by_effect((~smoothers.is_dense).astype(float)) > 0,
    )
    for turn in range(rounds):
        if turn and not loss.keeps_curvature:
            at = known.second_order(theta)
        matrix = smoothers.matrix(penalties)
        inverse = Inverse.of(smoothers, at.dense, at.diagonal, matrix)
        descent = minimise_penalised(known.evaluate, matrix, inverse, theta, rough)
        theta, freedom = descent.theta, inverse.degrees_of_freedom(penalties)
        curve.append(descent.curve[-1])
        # A diagonal Hessian counts what terms share once for each of them, which may be too much.
        left = len(at.dense) * (observations - 1) - freedom[~is_diagonal].sum()
        freedom[is_diagonal] *= np.clip(0.8 * left / max(freedom[is_diagonal].sum(), 1e-9), 1e-9, 1)
        dispersion = loss.inflation
        if has_dispersion(loss.family):
            dispersion = known.first_order(theta).pearson / max(observations - 1 - freedom.sum(), 0.01)
            dispersion = max(dispersion, 1e-300)
        proposed = _fellner_schall(smoothers, theta, freedom, dispersion)
        proposed = np.clip(proposed, _LEAST_PENALTY * unit, _MOST_PENALTY * unit)
        gain = (
            freedom @ np.log(proposed / penalties) ** 2 / 4 + (descent.curve[0] - curve[-1]) / dispersion / 20
        )
        if gain < _SETTLED * (1 + freedom.sum() / 100) or turn == rounds - 1 or time.monotonic() > deadline:
            break
        penalties = proposed
    return Smoothed(known, theta, penalties, freedom, dispersion, at, inverse, descent.converged, curve)


def _fellner_schall(smoothers: Smoothers, theta: Floats, freedom: Floats, dispersion: float) -> Floats:
    """λ = φ (e + c) / (q + c·v), with q = θᵀSθ, and v the geometric mean of q / e over a kind.

    An arithmetic mean would let a few strong columns loosen the penalty on all the others.
    """
    rough, kinds = smoothers.by_effect(((smoothers.roughness @ theta) * theta).sum(axis=1)), smoothers.kinds
    logs = np.log(np.maximum(rough / freedom, 1e-300))
    pooled = np.exp(np.bincount(kinds, freedom * logs)[kinds] / np.bincount(kinds, freedom)[kinds])
    with np.errstate(over="ignore", divide="ignore"):
        return np.asarray(dispersion * (freedom + _POOLING) / np.maximum(rough + _POOLING * pooled, 0))


class _Remembered:
    """The last θ is asked for again, as the penalties change, and costs no second pass."""

    def __init__(self, loss: Loss) -> None:
        self.of_rows = loss
        self._last: tuple[Floats, Expansion] | None = None

    def second_order(self, theta: Floats) -> Expansion:
        self._last = theta, self.of_rows.second_order(theta)
        return self._last[1]

    def first_order(self, theta: Floats) -> Expansion:
        if self._last is None or self._last[0] is not theta:
            self._last = theta, self.of_rows.first_order(theta)
        return self._last[1]

    def evaluate(self, theta: Floats) -> tuple[float, Floats]:
        found = self.first_order(theta)
        return found.loss, np.ascontiguousarray(found.gradient.T)
