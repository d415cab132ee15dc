from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Duties:
    """What a worker can do. Functions are named as `module:function`, so that this package imports none."""

    # For each kind of job, its `Handler`.
    kinds: Mapping[str, str]
    # Functions of the `Runtime`, run at start and every minute.
    chores: Sequence[str] = ()
    # Modules that the handlers load late, and that a job should not have to wait for.
    preload: Sequence[str] = ()
