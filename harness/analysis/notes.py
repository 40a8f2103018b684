"""The cautions that stand beside an estimate."""

from collections.abc import Iterable

import pandas as pd

from harness.analysis.options import CLAIMS
from harness.analysis.units import Units
from harness.stats.grouped import Codes, Mask, total

ENOUGH_ITEMS = 30


def cautions(table: pd.DataFrame, items: Codes) -> list[list[str]]:
    """For each row, the ways in which its interval may cover less often than it says."""
    stated = table["low"].notna()
    few = (table["claim"] == CLAIMS["population"]) & (items < ENOUGH_ITEMS)
    return [
        note_where(stated & (table["kind"] == "count"), "approximate: the scores have no scale"),
        note_where(stated & few, f"tentative: fewer than {ENOUGH_ITEMS} items"),
    ]


def cautions_in(note: object) -> list[str]:
    """The word for each caution that an estimate's `note` holds."""
    return [word for word in ("approximate", "tentative") if f"{word}:" in str(note)]


def note_where(holds: pd.Series | Mask, text: str) -> list[str]:
    return [text if applies else "" for applies in holds.tolist()]


def unscored_turns(units: Units, used: Mask, row: Codes, rows: int) -> list[str]:
    """For each row, how many turns are absent from the means of the conversations that it uses."""
    counts = total(row, units.figures.get("unscored_turns", 0) * used, rows).astype(int).tolist()
    return [
        f"conversations' means leave out {count} unscored turn{'s' * (count > 1)}" if count else "" for count in counts
    ]


def join_notes(*notes: Iterable[str]) -> pd.Series:
    return pd.Series(["; ".join(filter(None, parts)) for parts in zip(*notes, strict=True)], dtype=str)
