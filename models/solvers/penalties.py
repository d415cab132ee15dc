"""What an objective adds to its loss. θ is (1 + terms) × outputs, and `scale` runs over its rows."""

from dataclasses import dataclass

import numpy as np

from models.arrays import Floats


@dataclass(frozen=True, slots=True)
class Block:
    """θ[rows]ᵀ matrix θ[rows], for each output: the roughness of a curve, say. `matrix` is symmetric."""

    rows: slice
    matrix: Floats


@dataclass(frozen=True, slots=True)
class Penalties:
    """l2 Σⱼ (scaleⱼ θⱼ)² + l1 Σⱼ |scaleⱼ θⱼ| + the blocks. It is false where the fit is unpenalised.

    The methods are of the smooth part, which is quadratic. `minimise` deals with `l1` itself.
    """

    l2: float = 0.0
    l1: float = 0.0
    blocks: tuple[Block, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.l2 or self.l1 or self.blocks)

    def gradient(self, scale: Floats, theta: Floats) -> Floats:
        """Its product with θ is twice the value."""
        gradient = (2 * self.l2 * scale**2).astype(theta.dtype)[:, None] * theta
        for block in self.blocks:
            gradient[block.rows] += 2 * block.matrix @ theta[block.rows]
        return gradient

    def diagonal(self, scale: Floats) -> Floats:
        """Of the Hessian."""
        diagonal = 2 * self.l2 * scale**2
        for block in self.blocks:
            diagonal[block.rows] += 2 * block.matrix.diagonal()
        return diagonal

    def add_hessian(self, scale: Floats, coupling: Floats, hessian: Floats) -> None:
        """To one of outputs × rows × outputs × rows. `coupling` is outputs × outputs."""
        rows = range(len(scale))
        hessian[:, rows, :, rows] += (2 * self.l2 * scale**2)[:, None, None] * coupling
        for block in self.blocks:
            hessian[:, block.rows, :, block.rows] += np.einsum("ab,ij->aibj", coupling, 2 * block.matrix)


UNPENALISED = Penalties()
