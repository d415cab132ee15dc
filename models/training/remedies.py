"""Makes a remedy whole. A learner names only what to change, since it never sees the request."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from models.cells.names import Names
from models.notices import Notice, Refusal, Remedy
from models.training.request import TrainingRequest


def completed(remedy: Remedy, request: Mapping[str, Any]) -> Remedy:
    """A remedy's field replaces the request's, so it must repeat the params and exclusions that stay."""
    if remedy.step != "train":
        return remedy
    fields = {name: value for name, value in remedy.set.items() if value is not None or name in request}
    if "algorithm" in fields:
        fields["params"] = {}
    elif "params" in fields:
        fields["params"] = _merged(request.get("params", {}), fields["params"])
    if "exclude" in fields and request.get("features"):
        gone = set(map(Names(request["features"]).find, fields.pop("exclude")))
        fields["features"] = [name for name in request["features"] if name not in gone]
    elif "exclude" in fields:
        fields["exclude"] = list(dict.fromkeys([*request.get("exclude", ()), *fields["exclude"]]))
    return Remedy("train", fields)


def _merged(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """None takes a param out."""
    both = {**old, **new}
    both |= {name: old.get(name, {}) | value for name, value in new.items() if isinstance(value, dict)}
    return {name: value for name, value in both.items() if value is not None}


def with_whole_remedy(notice: Notice, request: Mapping[str, Any] | None) -> Notice:
    return replace(notice, remedy=completed(notice.remedy, request or {})) if notice.remedy else notice


@contextmanager
def completing_remedies(request: TrainingRequest) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        remedy = refusal.remedy and completed(refusal.remedy, request.model_dump(exclude_unset=True))
        # Through `args`, it also reaches another process.
        refusal.remedy, refusal.args = remedy, (*refusal.args[:4], remedy)
        raise
