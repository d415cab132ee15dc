"""Keeps the Python names of the first release working, from `table.py`. Nothing else need know of them."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial, wraps
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from operator import attrgetter
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from models.released.table import ARGUMENTS, MEMBERS, MODULES, NAMES, TAKING_CHUNKS

_KEYWORD = inspect.Parameter.KEYWORD_ONLY
_WRAPPED: dict[str, dict[str, str]] = {name: {} for name in TAKING_CHUNKS} | ARGUMENTS
_AMENDED = {*NAMES, *(owner.partition(":")[0] for owner in (*MEMBERS, *_WRAPPED))}


def install() -> None:
    sys.meta_path.insert(0, _Finder())


class _Finder(MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in MODULES:
            return ModuleSpec(name, _MovedLoader())
        if name in _AMENDED and (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _AmendingLoader(name, spec.origin)
            return spec
        return None


class _MovedLoader(Loader):
    """Gives the new module itself, or a copy with the old names where any of those differ."""

    def exec_module(self, module: ModuleType) -> None:
        path = module.__name__
        new = import_module(MODULES[path])
        if path not in NAMES:
            sys.modules[path] = new
            return
        vars(module).update({name: value for name, value in vars(new).items() if not name.startswith("__")})
        vars(module).update({name: _old_name(path, name) for name in NAMES[path]})


class _AmendingLoader(SourceFileLoader):
    """Loads a module that still exists, and then gives it and its classes their old names too."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        if self.name in NAMES:
            vars(module)["__getattr__"] = partial(_old_name, self.name)
        for path, renamed in self._own(_WRAPPED).items():
            *classes, name = path.split(".")
            owner = attrgetter(*classes)(module) if classes else module
            function = vars(owner)[name]
            if isinstance(function, classmethod):
                setattr(owner, name, classmethod(_taking(function.__func__, renamed)))
            else:
                setattr(owner, name, _taking(function, renamed))
        for name, renamed in self._own(MEMBERS).items():
            for old, new in renamed.items():
                _add_member(getattr(module, name), old, new)

    def _own(self, table: Mapping[str, dict[str, str]]) -> dict[str, dict[str, str]]:
        start = f"{self.name}:"
        return {key.removeprefix(start): value for key, value in table.items() if key.startswith(start)}


def _old_name(module: str, name: str) -> Any:
    if name == "__all__":  # For `import *`.
        return [*(own for own in vars(sys.modules[module]) if not own.startswith("_")), *NAMES[module]]
    if name not in NAMES[module]:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    new = NAMES[module][name]
    return resolve_name(new if ":" in new else f"{MODULES.get(module, module)}:{new}")


def _add_member(owner: Any, old: str, new: str) -> None:
    member = vars(owner).get(new)
    if inspect.isfunction(member):
        _alias(owner, old, new)
        earlier = vars(owner).get("__init_subclass__")

        def alias_overrides(subclass: Any, /, **options: Any) -> None:
            inherited = (
                earlier.__get__(None, subclass) if earlier else super(owner, subclass).__init_subclass__
            )
            inherited(**options)
            _alias(subclass, old, new)

        setattr(owner, "__init_subclass__", classmethod(alias_overrides))  # noqa: B010
    elif isinstance(member, float):
        setattr(owner, old, member)
    else:
        setattr(owner, old, property(attrgetter(new), lambda self, value: setattr(self, new, value)))


def _alias(owner: type, old: str, new: str) -> None:
    """A class that defines a method by one of its names gets it by the other too."""
    for defined, other in ((old, new), (new, old)):
        if defined in vars(owner) and other not in vars(owner):
            setattr(owner, other, vars(owner)[defined])


def _taking(function: Callable[..., Any], renamed: dict[str, str]) -> Callable[..., Any]:
    """An argument that has become a field of another is renamed as `other.field`."""
    signature = inspect.signature(function)
    parameters = signature.parameters
    positional = sum(each.kind is each.POSITIONAL_OR_KEYWORD for each in parameters.values())

    @wraps(function)
    def take(*given: Any, **named: Any) -> Any:
        kinds: list[Any] = [*map(type, (*given, *named.values()))]
        for kind in kinds:
            if callable(getattr(kind, "fold", None)) and not hasattr(kind, "map_reduce"):
                kind.map_reduce = kind.fold
        if len(given) > positional:
            named |= zip(renamed, given[positional:], strict=True)
        for old in renamed.keys() & named.keys() if named else ():
            new, _, field = renamed[old].partition(".")
            value = named.pop(old)
            named[new] = (
                replace(named.get(new, parameters[new].default), **{field: value}) if field else value
            )
        return function(*given[:positional], **named)

    # Both spellings are shown: the old in its place, and the new as a keyword.
    olds = {new: old for old, new in renamed.items()}
    shown = [each.replace(name=olds.get(name, name)) for name, each in parameters.items()]
    shown += [parameters[new].replace(kind=_KEYWORD, default=None) for new in olds if "." not in new]
    kind = _KEYWORD if positional < 2 else inspect.Parameter.POSITIONAL_OR_KEYWORD
    shown += [inspect.Parameter(old, kind, default=None) for new, old in olds.items() if "." in new]
    vars(take)["__signature__"] = signature.replace(parameters=sorted(shown, key=attrgetter("kind")))
    return take
