"""From the solver's weights to effects that can be read one by one. No training row's score changes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from models.arrays import Floats
from models.features.axes import Axis, LevelAxis, NumberAxis
from models.features.category_terms import CategoryTerms
from models.features.effect_terms import EffectTerms
from models.features.encoder import Encoder
from models.features.levels import Levels
from models.features.part import Part
from models.learners.additive.basis import Basis, is_pair
from models.links import Link
from models.scores.linear import LinearScore
from models.solvers.smoothing import Inverse

# A term whose mass is under this share of the rows' has no rows: what is left is rounding.
NOTHING = 1e-11


def centred(basis: Basis, mass: Floats, theta: Floats) -> tuple[Floats, list[Floats]]:
    """The constant and each part's weights. What a pair shares with its columns goes to their own effects,
    and each effect but a text's averages 0 over the rows. It is linear in θ."""
    masses, effects = basis.split(mass / mass[0]), [own.copy() for own in basis.split(theta)]
    return theta[0] + _centre(basis.parts, masses, effects), effects


def _centre(parts: Sequence[Part], masses: Sequence[Floats], effects: Sequence[Floats]) -> Floats | float:
    """In place. Gives what was taken out."""
    singles = {_key(part): at for at, part in enumerate(parts) if not is_pair(part)}
    for part, mass, effect in zip(parts, masses, effects, strict=True):
        if isinstance(part, EffectTerms) and is_pair(part):
            for axis, shared in zip(part.axes, _purify(part, mass, effect), strict=True):
                if (at := singles.get((axis.column, axis.name))) is not None:
                    effects[at][:] += _on_finer(axis, shared, parts[at])
    taken: Floats | float = 0.0
    for at in singles.values():
        if parts[at].vocabulary is None:
            taken = taken + (mean := masses[at] @ effects[at])
            effects[at][:] -= mean
            # A gap that training never saw is no evidence.
            effects[at][-1] *= masses[at][-1] > NOTHING or isinstance(parts[at], CategoryTerms)
    return taken


def _key(part: Part) -> tuple[str, str]:
    return part.columns[0], part.axes[0].name if isinstance(part, EffectTerms) else part.columns[0]


def _purify(pair: EffectTerms, mass: Floats, effect: Floats) -> tuple[Floats, Floats]:
    """Takes out the a[i] + b[j] that is nearest to the grid (Lengerich and others, 2020), and gives both."""
    mass, grid = mass.reshape(pair.shape), effect.reshape(*pair.shape, -1)
    rows, columns = mass.sum(axis=1), mass.sum(axis=0)
    normal = np.block([[np.diag(rows), mass], [mass.T, np.diag(columns)]])
    sums = np.vstack([np.einsum("ij,ijk->ik", mass, grid), np.einsum("ij,ijk->jk", mass, grid)])
    first, second = np.vsplit(np.linalg.pinv(normal, NOTHING, hermitian=True) @ sums, [len(rows)])
    grid -= first[:, None]
    grid -= second
    grid[-1] *= rows[-1] > NOTHING
    grid[:, -1] *= columns[-1] > NOTHING
    return first, second


def _on_finer(axis: Axis, values: Floats, single: Part) -> Floats:
    """A function along a pair's axis, at each term of that column's own effect."""
    if isinstance(axis, LevelAxis):
        assert isinstance(single, CategoryTerms)
        return values[axis.locate_levels(Levels.of([*single.levels, *[None] * single.missing_is_level]))]
    fine = single.axes[0] if isinstance(single, EffectTerms) else None
    assert isinstance(fine, NumberAxis)
    slots, fraction = axis.locate_values(np.array([*[-np.inf] * fine.steps, *fine.knots, np.nan]))
    if fraction is None:
        return values[slots]
    return values[slots] + fraction[:, None] * np.diff(values, axis=0, append=values[-1:])[slots]


def rough_importance(basis: Basis, mass: Floats, theta: Floats) -> Floats:
    """parts × outputs: each effect's standard deviation, as if every row stood on a knot."""
    own = zip(basis.split(mass / mass[0]), centred(basis, mass, theta)[1], strict=True)
    return np.sqrt(np.abs([shares @ effect**2 for shares, effect in own])).reshape(-1, theta.shape[1])


def score_of(basis: Basis, mass: Floats, theta: Floats, link: Link) -> LinearScore:
    bias, effects = centred(basis, mass, theta)
    parts = list(basis.parts)
    for at, (part, own) in enumerate(zip(basis.parts, basis.split(mass), strict=True)):
        if isinstance(part, CategoryTerms):
            parts[at] = replace(part, typical=own / own.sum())
        elif direction := basis.monotone.get(part.columns[0]):
            # The solver meets its constraints only to rounding.
            effects[at][:-1] = (np.maximum if direction == "increasing" else np.minimum).accumulate(
                effects[at][:-1]
            )
    return LinearScore(Encoder((), tuple(parts)), np.vstack([theta[:0], *effects]), bias, link)


def standard_errors(basis: Basis, mass: Floats, inverse: Inverse, dispersion: float) -> Floats:
    """terms × outputs, of the centred effects: the posterior's, whose covariance is φ H⁻¹."""
    variances, places = inverse.diagonal.T.copy(), [at for at, dense in enumerate(basis.dense) if dense]
    parts, masses = [basis.parts[at] for at in places], basis.split(mass / mass[0])
    is_dense, bounds = basis.smoothers.is_dense, np.cumsum([1, *(part.width for part in parts)])
    for output, root in enumerate(inverse.roots):
        whole = np.zeros((bounds[-1], len(root)))
        whole[basis.smoothers.free[is_dense]] = root
        _centre(parts, [masses[at] for at in places], np.vsplit(whole, bounds)[1:-1])
        variances[is_dense, output] = np.einsum("ij,ij->i", whole, whole)
    return np.asarray(np.sqrt(dispersion * variances[1:]))
