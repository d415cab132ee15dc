"""Progress that adds up over the parts of a job, on whichever threads they run."""

from __future__ import annotations

import threading
from collections.abc import Callable


class Progress:
    """Call it with the fraction of its own work that is done."""

    def __init__(self, advance: Callable[[float, str], None], stage: str) -> None:
        self._advance, self._stage, self._done = advance, stage, 0.0

    @classmethod
    def reporting_to(cls, report: Callable[[float, str], None]) -> Progress:
        lock, total = threading.Lock(), 0.0

        def advance(step: float, stage: str) -> None:
            nonlocal total
            with lock:
                total = min(1.0, total + step)
                report(total, stage)

        return cls(advance, "")

    def __call__(self, fraction: float) -> None:
        self._step(min(fraction, 1.0) - self._done, self._stage)

    def part(self, share: float, stage: str | None = None) -> Progress:
        return Progress(lambda step, name: self._step(step * share, name), stage or self._stage)

    def _step(self, step: float, stage: str) -> None:
        self._done += max(step, 0.0)
        self._advance(max(step, 0.0), stage)
