"""The one way in which a loop is handed to numba."""

from collections.abc import Callable
from typing import Any

from numba import njit  # noqa: TID251


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`njit`, cached on disk. Where no folder can be written, each process compiles the loop anew."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:
            return njit(nogil=True, **options)(function)

    return decorate
