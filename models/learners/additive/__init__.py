"""An additive model: score = b + Σ f(column) + Σ f(column, column), with a penalty on each f's roughness."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from models.arrays import Floats
from models.chunks import Chunks
from models.features.axes import Axis, NumberAxis
from models.features.category_terms import MOST_DENSE_LEVELS, CategoryTerms
from models.features.effect_terms import EffectTerms
from models.features.examples import Examples, Targets
from models.features.part import Part
from models.features.rows import Rows
from models.learners.additive.basis import Basis, is_pair, most_dense_terms
from models.learners.additive.effects import NOTHING, score_of, standard_errors
from models.learners.additive.fitting import AdditiveParams, Fitter, family_of
from models.learners.additive.sampling import Sample
from models.learners.additive.statistics import MOST_CLASSES, AdditiveState, Quadratic, basis_of, update
from models.learners.coefficients import list_coefficients
from models.learners.learner import Influence, Learner, Outline, Proposal, Training, require_memory
from models.learners.log_link import check_target, family_proposed
from models.learners.report import FitReport, report, search_cut_short, stopped_short
from models.model import Fit, Model
from models.notices import Refusal, Unsupported, setting
from models.scores.linear import LinearScore
from models.scores.shapes import responses
from models.solvers.families import Family, Squared

# Copies of the dense Hessians that a pass over many chunks holds.
_HESSIAN_COPIES = 10
_MOST_MONOTONE = 100
_ROWS_FOR_IMPORTANCE = 20_000
# For `auto` to propose it.
_FEWEST_ROWS, _MOST_COLUMNS = 50, 500


def check(outline: Outline, params: AdditiveParams) -> None:
    if outline.classes > MOST_CLASSES:
        message = f"additive takes up to {MOST_CLASSES} classes, and there are {outline.classes:,}."
        remedy = setting(algorithm="logistic_regression")
        raise Refusal("too_many_classes", f"{message} Use logistic_regression.", remedy=remedy)
    for fault in _contradictions(outline, params):
        raise Refusal("contradictory_request", fault)
    if params.family not in ("auto", "gaussian"):
        check_target(outline, params.family)
    types = {facts.column.name: facts.column.type for facts in outline.features}
    paired = [name for pair in _named_pairs(params) for name in pair]
    for option, names, allowed in (
        ("monotone", params.monotone, ["number"]),
        ("pairs", paired, ["number", "category", "date"]),
    ):
        for name in names:
            if name not in types:
                message = (
                    f'"{option}" names "{name}", which is not a feature. Add it to "features", or drop it.'
                )
                raise Refusal("unknown_column", message, name)
            if types[name] not in allowed:
                message = f'"{option}" cannot take "{name}", which is a {types[name]} column.'
                raise Refusal(
                    "wrong_column_type", f'{message} Drop it, or change its type with "types".', name
                )
    outputs = outline.classes if outline.classes > 2 else 1
    terms = min(most_dense_terms(outputs), outline.rows + 20 * outline.terms)
    needed = 8 * outputs * (_HESSIAN_COPIES * terms**2 + 40 * outline.terms)
    require_memory(needed, outline.memory, "An additive fit", "Use a linear model, or fewer columns.")


def _named_pairs(params: AdditiveParams) -> list[list[str]]:
    return params.pairs if isinstance(params.pairs, list) else []


def _contradictions(outline: Outline, params: AdditiveParams) -> Iterator[str]:
    if outline.encoding.polynomial > 1:
        yield 'additive finds its own curves and pairs. Leave out "polynomial".'
    if outline.classes and params.family != "auto":
        yield '"family" is for a regression, and this target has classes. Leave it out, or set "task".'
    if params.monotone and outline.classes > 2:
        yield f'"monotone" is of one score, and {outline.classes} classes each have their own. Leave it out.'
    if len(params.monotone) > _MOST_MONOTONE:
        yield f'"monotone" takes up to {_MOST_MONOTONE} columns.'
    dates = {facts.column.name for facts in outline.of_type("date")}
    for first, second in _named_pairs(params):
        if first == second and first not in dates:
            yield f'"pairs" pairs "{first}" with itself. Only a date can be, as hour by weekday.'
        for name in sorted({first, second} & params.monotone.keys()):
            yield f'A pair could undo the direction of "{name}". Take it out of "pairs" or of "monotone".'


def fit(training: Training, params: AdditiveParams) -> Fit[Any]:
    stage = (fitter := Fitter(training, params)).fit()
    basis, found, family = stage.basis, stage.found, stage.family
    score = score_of(basis, found.at.mass, found.theta, family.link)
    told = FitReport(report(found.converged, found.curve))
    told.diagnostics["degrees_of_freedom"] = float(basis.outputs + found.degrees_of_freedom.sum())
    if not found.converged:
        told.warnings.append(stopped_short(len(found.curve), "Leave out columns with many levels or words."))
    if fitter.cut_short:
        told.warnings.append(search_cut_short("pairs"))
    pairs = [list(part.columns) for part in basis.parts if is_pair(part)] or 0
    resolved = params.model_dump(exclude={"family", "power"}) | {"pairs": pairs} | fitter.family
    state = None
    if training.stored:
        state = AdditiveState(
            **Quadratic.of(basis.smoothers, found.theta, found.observed()).fields(),
            class_weights=fitter.sample.class_weights,
            exact=isinstance(family, Squared) and all(basis.dense),
            gapped=basis.gapped,
            penalties=found.penalties,
            importance=_importance(score, fitter.sample),
            dispersion=found.dispersion,
            errors=standard_errors(basis, found.at.mass, found.inverse, found.dispersion),
        )
    return Fit(resolved, score.exposed_to(training.exposure), state, told.diagnostics, tuple(told.warnings))


def _importance(score: LinearScore, sample: Sample) -> Floats:
    """parts × outputs: the standard deviation of each effect over the rows."""
    total = len(sample.examples.rows)
    chosen = np.arange(count := min(total, _ROWS_FOR_IMPORTANCE)) * total // count
    rows, weight = sample.examples.rows.take(chosen), sample.weights_in_all[chosen]
    shares, sizes = weight / weight.sum(), np.zeros((len(score.encoder.parts), score.outputs))
    for at, (part, span) in enumerate(score.encoder.spans):
        own = part.project(rows, score.weights[span])
        sizes[at] = np.sqrt(shares @ np.square(own - shares @ own))
    return sizes


def describe(model: Model[AdditiveState]) -> dict[str, Any]:
    score, state, target = model.fit.score, model.fit.state, model.target
    assert isinstance(score, LinearScore)
    score = score.fitted
    effects: list[dict[str, Any]] = []
    for (part, span), importance in zip(score.encoder.spans, state.importance, strict=True):
        for output, label in enumerate(target.labels if score.outputs > 1 else [None]):
            effect = {"columns": part.columns, "class": label, "importance": float(importance[output])}
            if part.vocabulary is None:
                figures = score.weights[span, output], state.errors[span, output], state.mass[1:][span]
                effect |= _drawn(part, *figures, NOTHING * state.mass[0])
            effects.append(effect)
    effects.sort(key=lambda effect: -effect["importance"])
    return {"link": score.link, "terms": list_coefficients(score, target), "effects": effects}


def _drawn(part: Part, weights: Floats, errors: Floats, mass: Floats, nothing: float) -> dict[str, Any]:
    figures = {"y": weights, "low": weights - 1.96 * errors, "high": weights + 1.96 * errors, "rows": mass}
    if isinstance(part, CategoryTerms):
        levels, shown = [*part.levels, None], np.sort(np.argsort(-mass, kind="stable")[:MOST_DENSE_LEVELS])
        drawn: dict[str, Any] = {"shapes": ["levels"], "x": [levels[at] for at in shown]}
        return drawn | {name: own[shown].tolist() for name, own in figures.items()}
    assert isinstance(part, EffectTerms)
    grid = mass.reshape(part.shape)
    # The last slot of an axis is shown only where rows were in it.
    counts = [axis.size - (grid.take(-1, at).sum() <= nothing) for at, axis in enumerate(part.axes)]
    points = [_points(axis)[:count] for axis, count in zip(part.axes, counts, strict=True)]
    drawn = {
        "shapes": [_shape(axis) for axis in part.axes],
        "calendar": [getattr(axis, "calendar", None) for axis in part.axes],
    }
    if is_pair(part):
        cut = {
            name: own.reshape(part.shape)[: counts[0], : counts[1]].tolist() for name, own in figures.items()
        }
        return drawn | {"x": points[0], "y": points[1], "grid": cut.pop("y"), **cut}
    drawn |= {"x": points[0]} | {name: own[: part.width - 1].tolist() for name, own in figures.items()}
    if counts[0] == part.width:
        drawn |= {"x": points[0][:-1], "missing": {name: float(own[-1]) for name, own in figures.items()}}
    return drawn


def _shape(axis: Axis) -> str:
    return "levels" if not isinstance(axis, NumberAxis) else "steps" if axis.steps else "line"


def _points(axis: Axis) -> list[Any]:
    """A line's knots, or the names of the steps or groups. None stands for a missing number."""
    if isinstance(axis, NumberAxis):
        return [*(axis.labels[:-1] if axis.steps else axis.positions), None]
    return axis.labels


def influence(
    model: Model[AdditiveState], row: Rows, top: int, training_rows: Callable[[], Chunks[Examples]]
) -> list[Influence]:
    """A prediction moves by sᵢ = weightᵢ xᵀ(XᵀWX + S)⁻¹xᵢ for each unit of yᵢ, to the first order."""
    state, basis = model.fit.state, basis_of(model)
    if model.target.classes or basis.monotone or not all(basis.dense):
        message = "An additive model gives influence for a regression without text or monotone columns."
        raise Unsupported("unsupported", f"{message} An svm and a linear_regression do too.")
    family, own = family_of(model.target, model.fit.params), np.zeros((1, len(state.theta)))
    block = basis.block(Examples(row, Targets(np.ones(1), np.ones(1), np.zeros(1, int), np.zeros(1, int))))
    block.add_by_term(responses(model.fit.score, row) if family.link == "log" else np.ones((1, 1)), own)
    inverse = Quadratic.stored(state).inverse(basis.smoothers, basis.smoothers.matrix(state.penalties))
    weightiest = partial(_weightiest, basis, family, state.theta, inverse.step(own.T), top)
    return training_rows().map_reduce(weightiest, partial(Influence.weightiest, top))


def _weightiest(
    basis: Basis, family: Family, theta: Floats, direction: Floats, top: int, chunk: Examples
) -> list[Influence]:
    found: list[Influence] = []
    for block in basis.blocks(chunk):
        scores, targets = block.scores(theta), block.targets
        shares = block.times(direction) * family.curvatures(scores) * targets.weight
        shares = (shares / np.exp(scores) if family.link == "log" else shares)[0]
        found = Influence.weightiest(top, found, Influence.of_shares(shares, targets, top))
    return found


def _term_shares(model: Model[AdditiveState], part: Part) -> Floats | None:
    score, mass = model.fit.score, model.fit.state.mass
    assert isinstance(score, LinearScore)
    span = next(span for other, span in score.encoder.spans if other is part)
    return None if part.vocabulary is not None else mass[1:][span] / mass[0]


def _proposals(outline: Outline) -> Iterator[Proposal]:
    tabular = outline.of_type("number", "date", "category")
    can_gain = outline.of_type("number", "date") or len(tabular) > 1
    if can_gain and outline.rows >= _FEWEST_ROWS and len(tabular) <= _MOST_COLUMNS:
        if family := family_proposed(outline):
            yield Proposal(64, {"family": family})
        yield from () if outline.exposure else [Proposal(65, {}, "if needed")]


LEARNER = Learner(
    name="additive",
    task=None,
    params=AdditiveParams,
    state=AdditiveState,
    check=check,
    fit=fit,
    describe=describe,
    update=update,
    influence=influence,
    title="Additive model",
    distributes=lambda params: True,
    forgets=True,
    takes_exposure=lambda params: params.family != "gaussian",
    proposals=_proposals,
    term_shares=_term_shares,
)
