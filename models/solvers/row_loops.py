"""What a compiled row-by-row solver does with a row."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils as _cgutils
from numba.extending import intrinsic as _intrinsic

from models.arrays import Floats
from models.compiled import compiled
from models.solvers.compressed import Compressed

# numba's annotations do not cover code generation.
cgutils: Any = _cgutils
intrinsic: Any = _intrinsic


@compiled(fastmath={"reassoc", "contract"}, inline="always")
def dot_row(x: Compressed, row: int, weights: Floats) -> float:
    total = 0.0
    for term in range(x.dense.shape[1]):
        total += x.dense[row, term] * weights[term]
    for entry in range(x.starts[row], x.starts[row + 1]):
        total += x.values[entry] * weights[x.terms[entry]]
    return total


@compiled(inline="always")
def add_row(x: Compressed, row: int, factor: float, weights: Floats) -> None:
    for term in range(x.dense.shape[1]):
        weights[term] += factor * x.dense[row, term]
    for entry in range(x.starts[row], x.starts[row + 1]):
        weights[x.terms[entry]] += factor * x.values[entry]


def _define_prefetch(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = cgutils.ir.FunctionType(cgutils.ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # For reading, into every level of the data cache.
        builder.call(
            prefetch, [builder.inttoptr(arguments[0], cgutils.voidptr_t), *map(cgutils.int32_t, (0, 3, 1))]
        )

    return types.void(types.intp), generate


_prefetch = intrinsic(_define_prefetch)


@compiled(inline="always")
def prefetch_row(x: Compressed, row: int) -> None:
    """Start to load a row's dense terms: in a shuffled pass, waiting for memory is most of the time."""
    size = 8 * x.dense.shape[1]
    for offset in range(0, size, 64):
        _prefetch(np.intp(x.dense.ctypes.data) + row * size + offset)
