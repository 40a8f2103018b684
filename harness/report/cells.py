"""Numbers and table cells as text, rounded the same way in the terminal, the report and exported tables."""

import math
import re
from collections.abc import Iterable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from harness.analysis.phrases import listing

ABSENT = "-"
_ROUNDED = re.compile(r"[-+<\[\]\d.,/ ]{0,30}|none")
"""Figures that are already text, such as `[-0.1, +0.3]`, line up as numbers do."""
_P_VALUES = ("p", "p_adjusted", "p_value")


class Column(NamedTuple):
    name: str
    cells: list[str]
    numeric: bool


def is_absent(value: Any) -> bool:
    return pd.api.types.is_scalar(value) and bool(pd.isna(value))


def decimals_for(values: Iterable[Any]) -> int:
    """The decimals that give the largest of `values` three significant digits, and at least one decimal."""
    largest = max((abs(value) for value in values if not is_absent(value) and math.isfinite(value)), default=0)
    return max(1, 2 - math.floor(math.log10(largest))) if largest else 2


def number(value: Any, decimals: int, *, signed: bool = False) -> str:
    """`value` to `decimals` places, or to as many more as it takes not to look like zero."""
    if is_absent(value):
        return ABSENT
    sign = "+" if signed else ""
    if abs(value) < 1e-12:
        return f"{0:.{decimals}f}"
    if decimals > 6 or round(value, decimals) == 0:
        return f"{value:{sign}.2g}"
    return f"{value:{sign}.{decimals}f}"


def p_value(value: Any) -> str:
    return ABSENT if is_absent(value) else "<0.001" if value < 0.001 else f"{value:.3f}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Iterable[object], limit: int = 6) -> str:
    """`a, b and c`, or the first few and how many more."""
    words = [str(name) for name in names]
    if len(words) > limit:
        words = [*words[: limit - 1], f"{len(words) - limit + 1} more"]
    return listing(words)


def with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """`frame`, with an index that says something (it has a name, or labels) as its first columns."""
    if pd.api.types.is_integer_dtype(frame.index) and not any(frame.index.names):
        return frame
    return frame.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)


def columns(frame: pd.DataFrame) -> list[Column]:
    return [_column(name, values.tolist()) for name, values in with_index(frame).items()]


def _column(label: Any, values: list[Any]) -> Column:
    name = " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label)
    present = [value for value in values if not is_absent(value)]
    if not present or not all(isinstance(value, Real) and not isinstance(value, bool) for value in present):
        cells = [_text(value) for value in values]
        return Column(name, cells, numeric=bool(present) and all(map(_ROUNDED.fullmatch, cells)))
    if name in _P_VALUES:
        return Column(name, [p_value(value) for value in values], numeric=True)
    if all(float(value).is_integer() for value in present):
        return Column(name, [number(value, 0) for value in values], numeric=True)
    largest = max(map(abs, present))
    decimals = max(decimals_for(present), 3 if largest <= 1 else 2 if min(map(abs, present)) < 10 else 1)
    return Column(name, [number(value, decimals) for value in values], numeric=True)


def _text(value: Any) -> str:
    if is_absent(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    return f"{value:.4g}" if isinstance(value, float) and not value.is_integer() else str(value)
