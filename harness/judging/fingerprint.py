"""A hash of what users' code does, so editing a check or probe makes a new version and editing a comment does not.

It is part of no call's key: a new version replays every call that it has in common with the old one.
"""

import dataclasses
import functools
import inspect
import re
import sys
from collections import deque
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from operator import attrgetter, itemgetter
from pathlib import PurePath
from string import Template
from types import BuiltinMethodType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from pydantic import BaseModel

from harness.judging.syntax import as_written, nested
from harness.records import digest

_DUNDER = re.compile(r"__|_abc_")


def fingerprint(*things: Any) -> str:
    """Covers functions and classes, with the constants and the user's other functions that they name.

    It cannot see a file that is read only when the code runs.
    """
    return digest(_describe(things, {}))


def is_users(thing: Any) -> bool:
    """Whether a function or class comes from the catalog or a user's file, not from the engine or a library."""
    module = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", None) or "builtins"
    if module.partition(".")[0] == "harness":
        return module.startswith("harness.catalog.")
    if isinstance(thing, ModuleType) and not getattr(thing, "__file__", None):
        return False
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return module.partition(".")[0] not in sys.stdlib_module_names and "-packages" not in file


def _describe(thing: Any, seen: dict[int, Any]) -> Any:
    if thing is None or isinstance(thing, bool | int | float | str | bytes | range | slice | itemgetter | attrgetter):
        return repr(thing)
    if isinstance(thing, re.Pattern):
        return [repr(thing.pattern), thing.flags]
    if isinstance(thing, set | frozenset):
        return sorted(repr(_describe(item, seen)) for item in thing)
    if not isinstance(thing, tuple):
        if id(thing) in seen:
            return "as above"
        seen[id(thing)] = thing
    if isinstance(thing, list | tuple | deque):
        return [_describe(item, seen) for item in thing]
    if isinstance(thing, dict | MappingProxyType | BaseModel):
        return [_describe(pair, seen) for pair in dict(thing).items()]
    if isinstance(thing, functools.partial):
        return _describe([thing.func, thing.args, thing.keywords], seen)
    if isinstance(thing, SimpleNamespace | Template):
        return _describe(vars(thing), seen)
    if isinstance(thing, MethodType | BuiltinMethodType) and not isinstance(thing.__self__, ModuleType | None):
        return _describe([getattr(thing, "__func__", thing.__name__), thing.__self__], seen)
    if isinstance(thing, staticmethod | classmethod):
        return _describe(thing.__func__, seen)
    if isinstance(thing, property):
        return _describe(thing.fget, seen)
    if isinstance(thing, CodeType):
        return [thing.co_code.hex(), thing.co_names, _describe(thing.co_consts, seen)]
    if isinstance(thing, np.ndarray | np.generic):
        return _describe(thing.tolist(), seen)
    if type(thing).__module__.partition(".")[0] == "pandas" and hasattr(thing, "to_json"):
        return thing.to_json(orient="split", default_handler=str)
    if isinstance(thing, PurePath | date | timedelta | Decimal | Fraction | Enum):
        return str(thing)
    if not is_users(thing):
        return getattr(thing, "__qualname__", type(thing).__qualname__)
    if isinstance(thing, ModuleType):
        return thing.__name__
    if hasattr(thing, "__wrapped__"):
        return _describe(thing.__wrapped__, seen)
    if isinstance(thing, FunctionType):
        return _describe(_parts(thing), seen)
    if isinstance(thing, type):
        return _describe([_of_class(thing), thing.__bases__], seen)
    members = {name: member for name, member in getattr(thing, "__dict__", {}).items() if not _DUNDER.match(name)}
    members |= {name: getattr(thing, name, None) for name in getattr(thing, "__slots__", ()) if not _DUNDER.match(name)}
    return _describe([type(thing), members], seen)


def _parts(function: FunctionType) -> list[Any]:
    code = function.__code__
    constants = [None if isinstance(value, str) and value == function.__doc__ else value for value in code.co_consts]
    names = sorted({name for part in nested(code) for name in part.co_names})
    named = {name: function.__globals__[name] for name in names if name in function.__globals__}
    for module in [value for value in named.values() if isinstance(value, ModuleType) and is_users(value)]:
        named |= {f"{module.__name__}.{name}": vars(module)[name] for name in names if name in vars(module)}
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    body = as_written(code) or [code.co_code, code.co_names, constants]
    return [body, named, enclosed, function.__defaults__, function.__kwdefaults__]


def _of_class(kind: type) -> list[Any]:
    """What the user wrote, and not what `dataclass`, `NamedTuple` or `Enum` add, which differs between releases."""
    own = {name: member for name, member in vars(kind).items() if _is_written(kind, name, member)}
    if issubclass(kind, Enum):
        own = {name: member for name, member in own.items() if not (name.startswith("_") and name.endswith("_"))}
        return [dict(sorted(own.items())), [(member.name, member.value) for member in kind]]
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    return [dict(sorted(own.items())), [(each.name, each.default, each.default_factory) for each in fields]]


def _is_written(kind: type, name: str, member: Any) -> bool:
    if not isinstance(member, FunctionType):
        return not _DUNDER.match(name)
    generated = dataclasses.is_dataclass(kind) and inspect.unwrap(member).__code__.co_filename == "<string>"
    return not name.startswith("__") or (is_users(member) and not generated)
