"""What every process does around its imports."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """What imports make is there to stay, and looking for garbage among it only delays the start."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
