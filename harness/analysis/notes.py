"""The cautions that stand beside an estimate."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from harness.analysis.options import CLAIMS
from harness.stats.grouped import Codes

ENOUGH_ITEMS = 30


def cautions(table: pd.DataFrame, items: Codes) -> list[np.ndarray]:
    """For each row, the ways in which its interval may cover less often than it says."""
    stated = table["low"].notna()
    few = (table["claim"] == CLAIMS["population"]) & (items < ENOUGH_ITEMS)
    return [
        np.where(stated & (table["kind"] == "count"), "approximate: the scores have no scale", ""),
        np.where(stated & few, f"tentative: fewer than {ENOUGH_ITEMS} items", ""),
    ]


def join_notes(*notes: Iterable[str]) -> pd.Series:
    return pd.Series(["; ".join(filter(None, parts)) for parts in zip(*notes, strict=True)], dtype=str)
