"""What an additive model keeps of its rows, a quadratic model of their loss, and how rows join or leave it.

Under squared loss that is the loss itself, and so `learn` and `forget` are exact.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy
from msgspec import Struct, structs

from models.arrays import Floats, Ints, Sparse, require_shape
from models.chunks import LocalChunks
from models.features.axes import LevelAxis
from models.features.category_terms import CategoryTerms
from models.features.effect_terms import EffectTerms
from models.features.encoder import Encoder
from models.features.growth import places_in
from models.features.part import Part
from models.features.survey import Survey
from models.learners.additive.basis import Basis
from models.learners.additive.effects import NOTHING, rough_importance, score_of, standard_errors
from models.learners.additive.fitting import AdditiveParams, family_of
from models.learners.classes import remaining_classes
from models.learners.learner import Feedback, Updated, require_memory
from models.learners.log_link import require_in_range
from models.model import Model, Target
from models.notices import Refusal
from models.scores.kernel import SparseTerms
from models.scores.linear import LinearScore
from models.scores.odds import outputs_of
from models.solvers.cholesky import plain_inverse_factor
from models.solvers.families import Squared
from models.solvers.quasi_newton import SolverOptions
from models.solvers.smoothing import Expansion, Inverse, Loss, Smoothers, minimise_penalised

MOST_CLASSES = 20


class AdditiveState(Struct, frozen=True, kw_only=True):
    """Over the constant and the terms: `theta`, before it is centred, and there the loss, its `gradient`,
    the upper triangle of each output's Hessian, and each term's `mass`."""

    theta: Floats
    loss: float
    gradient: Floats
    hessians: tuple[SparseTerms, ...]
    mass: Floats
    # Of each class, or of all rows for a regression.
    class_weights: Floats
    # The quadratic model is the loss itself.
    exact: bool
    gapped: tuple[str, ...]
    # For each part: λ, and the standard deviation of its share of training's scores.
    penalties: Floats
    importance: Floats
    dispersion: float
    # terms × outputs, of the score's weights.
    errors: Floats

    def __post_init__(self) -> None:
        size, outputs = self.mass.size, len(self.hessians)
        for name, shape in {"theta": (size, outputs), "gradient": (size, outputs), "mass": (size,)}.items():
            require_shape(name, getattr(self, name), *shape)
        require_shape("errors", self.errors, size - 1, outputs)
        require_shape("importance", self.importance, len(self.penalties), outputs)
        for hessian in self.hessians:
            hessian.check(size, size)
        if not (self.dispersion >= 0 and self.mass[0] > 0 and (self.penalties > 0).all()):
            raise ValueError("the dispersion, the mass or a penalty is out of range")


def basis_of(model: Model[AdditiveState]) -> Basis:
    score, state = model.fit.score, model.fit.state
    assert isinstance(score, LinearScore)
    score = score.fitted
    require_shape("theta", state.theta, 1 + score.encoder.width, score.outputs)
    require_shape("penalties", state.penalties, len(score.encoder.parts))
    return Basis(
        score.encoder.parts, score.outputs, state.gapped, AdditiveParams(**model.fit.params).monotone
    )


@dataclass(frozen=True)
class Quadratic:
    """`AdditiveState`'s model of the loss, with each Hessian whole."""

    theta: Floats
    loss: float
    gradient: Floats
    hessians: Sequence[Sparse]
    mass: Floats

    @classmethod
    def of(cls, smoothers: Smoothers, theta: Floats, at: Expansion) -> Quadratic:
        size, hessians = len(theta), []
        for dense, diagonal in zip(at.dense, at.diagonal, strict=True):
            own = scipy.sparse.coo_array(dense)
            entries = (own.data, (smoothers.dense[own.row], smoothers.dense[own.col]))
            hessians.append(
                scipy.sparse.csr_array(entries, (size, size)) + scipy.sparse.diags_array(diagonal)
            )
        return cls(theta, at.loss, at.gradient.T.copy(), hessians, at.mass)

    @classmethod
    def stored(cls, state: AdditiveState) -> Quadratic:
        size = len(state.theta)
        uppers = [scipy.sparse.csr_array((h.values, h.terms, h.starts), (size, size)) for h in state.hessians]
        hessians = [upper + scipy.sparse.triu(upper, 1).T for upper in uppers]
        return cls(state.theta, state.loss, state.gradient, hessians, state.mass)

    def fields(self) -> dict[str, Any]:
        uppers = (scipy.sparse.triu(hessian, format="csr").sorted_indices() for hessian in self.hessians)
        hessians = tuple(SparseTerms(u.data, u.indices.astype(np.int32), u.indptr) for u in uppers)
        return vars(self) | {"hessians": hessians}

    def evaluate(self, theta: Floats) -> tuple[float, Floats]:
        step = theta - self.theta
        change = np.column_stack([hessian @ own for hessian, own in zip(self.hessians, step.T, strict=True)])
        return self.loss + float(np.vdot(self.gradient + change / 2, step)), self.gradient + change

    def at(self, theta: Floats) -> Quadratic:
        return Quadratic(theta, *self.evaluate(theta), self.hessians, self.mass)

    def plus(self, other: Quadratic, sign: int = 1) -> Quadratic:
        own = self.at(other.theta)
        hessians = [a + sign * b for a, b in zip(own.hessians, other.hessians, strict=True)]
        loss, gradient = own.loss + sign * other.loss, own.gradient + sign * other.gradient
        return Quadratic(own.theta, loss, gradient, hessians, own.mass + sign * other.mass)

    def mapped(self, matrix: Sparse) -> Quadratic:
        """With terms added or taken away: `matrix` is new × old."""
        hessians = [matrix @ hessian @ matrix.T for hessian in self.hessians]
        return Quadratic(matrix @ self.theta, self.loss, matrix @ self.gradient, hessians, matrix @ self.mass)

    def dense(self, smoothers: Smoothers) -> Floats:
        return np.array([hessian[smoothers.dense][:, smoothers.dense].toarray() for hessian in self.hessians])

    def inverse(self, smoothers: Smoothers, penalty: Sparse) -> Inverse:
        diagonal = np.maximum([hessian.diagonal() for hessian in self.hessians], 0)
        return replace(Inverse.of(smoothers, self.dense(smoothers), diagonal, penalty), balanced=False)


def update(model: Model[AdditiveState], feedback: Feedback) -> Updated[AdditiveState]:
    """The knots, the pairs and the penalties stay as training chose them."""
    state, target, examples = model.fit.state, feedback.target, feedback.examples
    before, family = basis_of(model), family_of(target, model.fit.params)
    if family.link == "log":
        targets = examples.targets
        require_in_range(target, model.fit.params["family"], targets.target.min(), np.inf, targets)
    basis, moves = _grown(model, before, feedback)
    smoothers = basis.smoothers
    penalty = smoothers.matrix(state.penalties)
    known = _with_classes(Quadratic.stored(state).mapped(moves), model.target, feedback, penalty)
    rows = Loss(LocalChunks.of([list(basis.blocks(examples))]), family, smoothers)
    own = Quadratic.of(smoothers, known.theta, rows.second_order(known.theta, observed=True))
    options = SolverOptions(patience=1000, tolerance=1e-15, most_steps=200)
    class_weights = _class_weights(state, feedback)
    if feedback.forget:
        after = known.plus(own, -1)
        basis, moves = _without_empty_levels(basis, _checked(basis, known, after, penalty))
        after, smoothers = after.mapped(moves), basis.smoothers
        penalty = smoothers.matrix(state.penalties)
        if target.classes and class_weights.min() <= NOTHING * known.mass[0]:
            target, kept = remaining_classes(target, class_weights > NOTHING * known.mass[0])
            after, class_weights = _of_classes(after, kept, target, penalty), class_weights[kept]
            basis = replace(basis, outputs=target.outputs)
        evaluate = after.evaluate
    else:
        after = known.plus(own)

        def evaluate(theta: Floats) -> tuple[float, Floats]:
            (value, gradient), new = known.evaluate(theta), rows.first_order(theta)
            return value + new.loss, gradient + new.gradient.T

    if not np.isfinite(after.loss):
        raise Refusal("overflow", "These rows hold numbers too large to learn from. Check their units.")
    inverse = after.inverse(smoothers, penalty)
    theta = minimise_penalised(evaluate, penalty, inverse, after.theta, options).theta
    exact = state.exact and isinstance(family, Squared) and bool(smoothers.is_dense.all())
    if feedback.forget or exact:
        after = after.at(theta)
    else:
        after = known.plus(Quadratic.of(smoothers, theta, rows.second_order(theta, observed=True)))
    if exact and after.loss < -1e-9 * max(known.loss, own.loss):
        raise _never_learned("taking them out would leave a negative variance")
    score, importance = score_of(basis, after.mass, theta, family.link), state.importance
    if target.classes != model.target.classes:
        importance = rough_importance(basis, after.mass, theta)
    errors = standard_errors(basis, after.mass, inverse, state.dispersion)
    changes = {"exact": exact, "errors": errors, "importance": importance, "class_weights": class_weights}
    state = structs.replace(state, **after.fields(), **changes)
    return Updated(
        structs.replace(model.fit, score=score.exposed_to(model.exposure), state=state, warnings=()),
        target,
        exact,
    )


def _class_weights(state: AdditiveState, feedback: Feedback) -> Floats:
    targets, classes = feedback.examples.targets, len(feedback.target.classes)
    sent = (
        np.bincount(targets.classes, targets.weight, classes)
        if classes
        else targets.weight.sum(keepdims=True)
    )
    weights: Floats = np.asarray(sent, float) * (-1.0 if feedback.forget else 1.0)
    weights[feedback.moved if classes else 0] += state.class_weights if classes else state.class_weights[0]
    if classes and weights.min() < -NOTHING * state.mass[0]:
        raise _never_learned("a class has fewer rows than are to be forgotten")
    return weights


def _of_classes(known: Quadratic, kept: Ints, target: Target, penalty: Sparse) -> Quadratic:
    """The classes that are left keep their odds against each other."""
    theta, hessians = known.theta[:, kept], [known.hessians[at] for at in kept.tolist()]
    if target.positive is not None:
        theta, hessians = outputs_of(theta, target.positive), [(hessians[0] + hessians[1]) / 2]
    return Quadratic(theta, known.loss, -(penalty @ theta), hessians, known.mass)


def _grown(model: Model[AdditiveState], before: Basis, feedback: Feedback) -> tuple[Basis, Sparse]:
    features = [column for column in model.features if column.name != model.exposure]
    target, survey = feedback.target, Survey.of(features, feedback.examples)
    if len(target.classes) > MOST_CLASSES or (before.monotone and target.outputs > 1):
        most = "two classes, as it is monotone" if before.monotone else f"{MOST_CLASSES} classes"
        message = (
            f"This additive model takes at most {most}, and these rows would make {len(target.classes)}."
        )
        raise Refusal("too_many_classes", message, target.column.name)
    columns, weight = (
        {column.name: column for column in features},
        model.fit.state.mass[0] + survey.weight,
    )
    grown = replace(before, parts=tuple(part.grown(columns, survey, weight) for part in before.parts))
    if feedback.forget:
        for old, new in zip(before.parts, grown.parts, strict=True):
            if new.width > old.width and (term := min({*new.terms()} - {*old.terms()}, key=str)):
                raise _never_learned(f'no row that it learned had "{term.name}"', term.columns[0])
        grown = before
    grown = replace(grown, outputs=target.outputs)
    needed = 8 * target.outputs * (40 * grown.encoder.width + 8 * len(grown.smoothers.dense) ** 2)
    way_out = "Send rows with fewer new words, levels or classes."
    require_memory(needed, feedback.memory, f"Learning with {grown.encoder.width:,} terms", way_out)
    return grown, _moves(before, grown)


def _moves(fewer: Basis, more: Basis) -> Sparse:
    """more × fewer: a 1 where a term is the same."""
    places: list[Ints] = [np.zeros(1, np.intp)]
    for old, (new, span) in zip(fewer.parts, more.encoder.spans, strict=True):
        same = old.width == new.width
        own = np.arange(old.width) if same else places_in(Encoder((), (old,)), Encoder((), (new,)))
        places.append(1 + span.start + own)
    size = 1 + fewer.encoder.width
    entries = (np.ones(size), (np.concatenate(places), np.arange(size)))
    return scipy.sparse.csr_array(entries, shape=(1 + more.encoder.width, size))


def _with_classes(known: Quadratic, before: Target, feedback: Feedback, penalty: Sparse) -> Quadratic:
    """A new class starts as rare as its rows are, and each earlier row counts a little against it."""
    classes, targets = len(feedback.target.classes), feedback.examples.targets
    if classes == len(before.classes):
        return known
    theta, hessians = known.theta, list(known.hessians)
    if before.outputs == 1:
        theta, hessians = theta * np.where(np.arange(2) == before.positive, 0.5, -0.5), hessians * 2
    shares = np.bincount(targets.classes, targets.weight, classes) / known.mass[0]
    grown, usual = np.zeros((len(theta), classes)), sum(hessians[1:], hessians[0])
    grown[0] = scipy.special.logsumexp(theta[0]) + np.log(np.maximum(shares, 1e-12))
    grown[:, feedback.moved] = theta
    gradient, by_class = (
        np.outer(known.mass, shares),
        [usual * (s * known.mass[0] / usual[0, 0]) for s in shares],
    )
    gradient[:, feedback.moved] = -(penalty @ theta)
    for place, hessian in zip(feedback.moved.tolist(), hessians, strict=True):
        by_class[place] = hessian
    return Quadratic(grown, known.loss, gradient, by_class, known.mass)


def _checked(basis: Basis, before: Quadratic, after: Quadratic, penalty: Sparse) -> Floats:
    """Gives each term's mass as a share of what the rows had, unless they cannot have been learned."""
    shares: Floats = after.mass / before.mass[0]
    if shares[0] <= NOTHING:
        message = "Forgetting these rows would leave the model with none. Delete the model instead."
        raise Refusal("cannot_forget", message)
    if shares.min() < -NOTHING:
        term = basis.encoder.terms()[shares.argmin() - 1]
        raise _never_learned(f'fewer rows that it learned had "{term.name}"', term.columns[0])
    own = penalty[basis.smoothers.dense][:, basis.smoothers.dense].toarray()
    for hessian in after.dense(basis.smoothers):
        if plain_inverse_factor((whole := hessian + own) + 1e-9 * np.diag(whole.diagonal())) is None:
            raise _never_learned("taking them out would leave a negative variance")
    return shares


def _without_empty_levels(basis: Basis, shares: Floats) -> tuple[Basis, Sparse]:
    """Nor do words stay that no row holds any more."""
    parts = [part.subset(own > NOTHING) for part, own in zip(basis.parts, basis.split(shares), strict=True)]
    known = {part.column: part for part in parts if isinstance(part, CategoryTerms)}
    fewer = replace(basis, parts=tuple(_within(part, known) for part in parts))
    return fewer, _moves(fewer, basis).T.tocsr()


def _within(part: Part, known: dict[str, CategoryTerms]) -> Part:
    def cut(axis: LevelAxis) -> LevelAxis:
        kept = [
            at for at, level in enumerate(axis.levels) if known[axis.column].index.find(level) is not None
        ]
        return structs.replace(
            axis, levels=tuple(axis.levels[at] for at in kept), groups=axis.groups[[*kept, -1]]
        )

    if not isinstance(part, EffectTerms):
        return part
    return EffectTerms(tuple(cut(axis) if isinstance(axis, LevelAxis) else axis for axis in part.axes))


def _never_learned(cause: str, column: str | None = None) -> Refusal:
    message = f"The model cannot have learned these rows: {cause}. Send them exactly as they were learned."
    return Refusal("cannot_forget", message, column)
