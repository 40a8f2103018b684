"""A function as it is written, which unlike its bytecode is the same under every release of Python."""

import ast
import functools
import linecache
import warnings
from collections import defaultdict
from collections.abc import Iterator
from types import CodeType
from typing import Any

_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def as_written(code: CodeType) -> Any:
    """Its parameters and body, less comments, layout, and its own docstring and annotations.

    None unless its file compiles to this very code: the file may have been edited since it was imported.
    """
    return _as_written(code.co_filename, code)


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


@functools.lru_cache(maxsize=4096)
def _as_written(file: str, code: CodeType) -> Any:
    linecache.checkcache(file)
    if (node := _functions("".join(linecache.getlines(file))).get(code)) is None:
        return None
    given = node.args
    groups = given.posonlyargs, given.args, [given.vararg], given.kwonlyargs, [given.kwarg]
    parameters = [[each.arg for each in group if each] for group in groups]
    body = node.body if isinstance(node, ast.Lambda) else node.body[ast.get_docstring(node) is not None :]
    return [parameters, _plain(body)]


@functools.lru_cache(maxsize=64)
def _functions(source: str) -> dict[CodeType, _Function]:
    """Leaves out lambdas that share a line, which cannot be told apart."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
            module = compile(tree, "", "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return {}
    starting: dict[tuple[str, int], list[_Function]] = defaultdict(list)
    for node in ast.walk(tree):
        if isinstance(node, _Function):
            first = [*getattr(node, "decorator_list", ()), node][0]
            starting[getattr(node, "name", "<lambda>"), first.lineno].append(node)
    return {code: found[0] for code in nested(module) if len(found := starting[code.co_name, code.co_firstlineno]) == 1}


def _plain(node: Any) -> Any:
    """Leaves out empty fields, which newer releases add, and the empty strings that some put in f-strings."""
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):
        return ["f", *(part for part in map(_plain, node.values) if part != "''")]
    if isinstance(node, ast.AST):
        fields = {name: _plain(value) for name, value in ast.iter_fields(node) if value not in (None, [])}
        return [type(node).__name__, dict(sorted(fields.items()))]
    return [_plain(each) for each in node] if isinstance(node, list) else node
