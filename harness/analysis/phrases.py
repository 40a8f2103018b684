"""How sentences about deltas write their numbers and name their measures."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import pandas as pd

Row = Mapping[Hashable, Any] | pd.Series


def number(value: float, *, signed: bool = False) -> str:
    """Three significant digits, and no exponent for a large number."""
    sign = "+" if signed and value else ""
    return f"{value:{sign},.0f}" if abs(value) >= 100 else f"{round(value, 10) + 0.0:{sign}.3g}"


def span(low: float, high: float) -> str:
    return f"{number(low, signed=True)} to {number(high, signed=True)}"


def duration(seconds: float) -> str:
    unit, size = ("days", 86400) if seconds >= 172800 else ("hours", 3600) if seconds >= 7200 else ("minutes", 60)
    return f"{math.floor(seconds / size + 0.5)} {unit}"


def listing(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def outcome(row: Row) -> str:
    """A delta's measure, with its label and turn."""
    label = f" = {row['label']}" if given(row["label"]) else ""
    turn = f" at turn {row['turn']}" if given(row["turn"]) else ""
    return f"{row['measure']}{label}{turn}"


def setting(row: Row, names: Sequence[str]) -> str:
    """The keys among `names` that a delta has, as in "model small, probe clarify"."""
    return ", ".join(f"{name.replace('_', ' ')} {row[name]}" for name in names if given(row[name]))


def varying(table: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """The keys among `names` that a sentence must give, because the table has several of each."""
    return [name for name in names if sum(map(given, table[name].unique())) > 1]


def given(key: object) -> bool:
    return not (key is None or key is pd.NA or key != key or key == "")
