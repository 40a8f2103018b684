"""Cost against agreement: the cheapest set-up that the labels do not show to be worse than the best."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from harness.calibration.estimates import Estimate, mean
from harness.calibration.scoring import Scored

PER = 1000
"""Costs are of this many cases."""


def standings(scored: Scored) -> pd.DataFrame:
    """A row for each set-up. With labels it has the agreement over all measures, and the best comes first."""
    table = []
    for setup, rows in scored.rows.groupby("setup", sort=False):
        verdicts = rows.drop_duplicates(["spot", "repeat", "swapped"])
        unusable, cases = mean(verdicts["unusable"], verdicts), verdicts["spot"].nunique()
        spent = {name: verdicts[name].sum(skipna=False) * PER / cases for name in ("cost", "tokens")}
        agreement = mean(rows["agrees"], rows)
        figures = agreement.columns("agreement") if scored.rows["labelled"].any() else {}
        figures |= {"n": agreement.n if figures else unusable.n} | unusable.columns("unusable_share", "unusable_")
        table.append({"setup": setup, **figures, **{f"{name}_per_{PER}": amount for name, amount in spent.items()}})
    frame = pd.DataFrame(table)
    if "agreement" not in frame:
        return frame
    frame = frame.sort_values("agreement", ascending=False, kind="stable", ignore_index=True)
    gaps = leads(scored, frame["setup"][0], frame["setup"].tolist())
    frame = frame.join(pd.DataFrame([each.columns("behind_best", "behind_") for each in gaps]))
    frame.loc[0, ["behind_low", "behind_high"]] = np.nan
    frame["shown_worse"] = frame["behind_low"] > 0
    return frame


def leads(scored: Scored, ahead: str, others: Sequence[str]) -> list[Estimate]:
    """How much more one set-up agrees with gold than each of the others, on the cases that both judged."""
    wide = scored.rows.groupby(["unit", "cluster", "setup"])["agrees"].mean().unstack()
    places = wide.index.to_frame()
    return [mean(wide[ahead] - wide[other], places, -1, 1) for other in others]


def cost_columns(table: pd.DataFrame) -> list[str]:
    """What tells these set-ups' costs apart: dollars, or where a price is unknown or the same for all, tokens."""
    known = [name for name in (f"cost_per_{PER}", f"tokens_per_{PER}") if table[name].notna().all()]
    return [name for name in known if table[name].nunique() > 1]


def never_usable(table: pd.DataFrame) -> "pd.Series[bool]":
    """For each set-up of the standings, whether it gave no verdict that could be set against a label."""
    return (table["unusable_share"] >= 1) & (table["agreement"] <= 0)


def recommend(table: pd.DataFrame) -> str | None:
    """Of equally cheap set-ups, the one that agrees most. Never one that gave no usable verdict."""
    if "agreement" not in table or (len(table) > 1 and table["n"][0] < 2) or never_usable(table).iloc[0]:
        return None
    # One that has nothing to set against the best is not shown to be worse, and not shown to be anything.
    contenders = table[~table["shown_worse"] & (table["behind_low"].notna() | (table.index == 0))]
    contenders = contenders[~never_usable(contenders)]
    if costs := cost_columns(contenders):
        contenders = contenders.sort_values(costs[0], kind="stable")
    return str(contenders["setup"].iloc[0])
