"""How a version is named: `name`, `name@3` or `name@staging`."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Path

from app.errors import Problem
from app.http.schemas import MODEL_NAME

LIVE = "live"
LAST_NUMBER = 2**31 - 1

_ALIAS = "[A-Za-z][A-Za-z0-9_-]{0,63}"
_REF = re.compile(f"({MODEL_NAME})(?:@(?:([0-9]{{1,10}})|({_ALIAS})))?")

_A_REF = "`name` (its `live` version), `name@3` or `name@staging`."
_A_NAME = "Up to 64 letters, digits, `-` and `_`."
# The models that the examples of `train` and `import` make.
_TRAINED: dict[str, Any] = {"penguins": {"value": "penguins"}}
_IMPORTED: dict[str, Any] = {"imported": {"value": "imported"}}

RefPath = Annotated[str, Path(description=_A_REF, openapi_examples=_TRAINED)]
NamePath = Annotated[str, Path(description=_A_NAME, openapi_examples=_TRAINED)]
ImportedRef = Annotated[str, Path(description=_A_REF, openapi_examples=_IMPORTED)]
ImportedName = Annotated[str, Path(description=_A_NAME, openapi_examples=_IMPORTED)]


@dataclass(frozen=True, slots=True)
class Ref:
    """Exactly one of `number` and `alias` is set."""

    name: str
    number: int | None = None
    alias: str | None = None

    def __str__(self) -> str:
        return f"{self.name}@{self.alias or self.number}"


def parse_ref(text: str) -> Ref:
    """What is not spelled like a reference cannot exist, so it is a 404."""
    found = _REF.fullmatch(text)
    if found is None or int(found[2] or 0) > LAST_NUMBER:
        detail = f'There is no model "{text}". A reference is name, name@3 or name@alias.'
        raise Problem(404, "no_such_model", detail)
    name, number, alias = found.groups()
    return Ref(name, number=int(number)) if number else Ref(name, alias=alias or LIVE)


def parse_name(text: str) -> str:
    """For routes that concern a whole model."""
    name = parse_ref(text).name
    if name != text:
        raise Problem(422, "invalid_name", f'This route takes the name alone: "{name}", not "{text}".')
    return name


def check_name(name: str) -> None:
    if not re.fullmatch(MODEL_NAME, name):
        detail = (
            f'"{name}" cannot name a model. Use up to 64 letters, digits, "-" and "_", and no "@version".'
        )
        raise Problem(422, "invalid_name", detail)


def check_alias(alias: str) -> None:
    if not re.fullmatch(_ALIAS, alias):
        detail = f'"{alias}" cannot be an alias. Use up to 64 letters, digits, "-" and "_", a letter first.'
        raise Problem(422, "invalid_alias", detail)
