"""A difference in rates, pooled and within strata: the two part ways where the strata confound it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from harness.analysis.columns import check_level, grouping, numbers, require
from harness.errors import InputError
from harness.stats.risk_difference import FEWEST_STRATA, mantel_haenszel, newcombe, over_strata

COLUMNS = ["estimate", "delta", "low", "high", "n_a", "n_b", "missing", "strata", "no_interval_reason"]


def risk_difference(
    table: pd.DataFrame, score: str, arm: str, *, within: str | Sequence[str], confidence: float = 0.95
) -> pd.DataFrame:
    """The rate of `score` where `arm` is 1, minus its rate where `arm` is 0. Both columns hold 1, 0 or nothing.

    Each row of `table` is one independent conversation. The result has a row for each `estimate`: `pooled`; `within`,
    the Mantel-Haenszel difference over the groups of those columns, which rests on the `strata` that have both arms;
    and `population`, the same with an interval for strata like these. `missing` counts rows that lack a column.
    """
    check_level(confidence)
    require(table, [score, arm])
    within = grouping(table, within, [])
    if not within:
        raise InputError("`within` names the column of the strata, such as 'model'.")
    rows = pd.DataFrame({"yes": _yes_no(table, score), "a": _yes_no(table, arm)})
    rows["stratum"] = table.groupby(within, observed=True).ngroup().to_numpy(dtype=float)
    known = rows.dropna()
    a, b = known["a"], 1 - known["a"]
    counts = pd.DataFrame({"yes_a": known["yes"] * a, "n_a": a, "yes_b": known["yes"] * b, "n_b": b})
    strata = counts.groupby(known["stratum"]).sum()
    results = [_estimate("pooled", strata.sum().to_frame().T, confidence)]
    results += [_estimate(name, strata, confidence) for name in ("within", "population")]
    return pd.DataFrame(results).assign(missing=len(rows) - len(known))[COLUMNS]


def _yes_no(table: pd.DataFrame, name: str) -> np.ndarray:
    values = numbers(table, name)
    if (bad := np.flatnonzero(~np.isnan(values) & (values != 0) & (values != 1))).size:
        raise InputError(f"'{name}' is {values[bad[0]]:g} in row {table.index[bad[0]]}. Recode the column as 0 and 1.")
    return values


def _estimate(name: str, strata: pd.DataFrame, level: float) -> dict[str, Any]:
    both = strata[(strata["n_a"] > 0) & (strata["n_b"] > 0)]
    yes_a, n_a, yes_b, n_b = both[["yes_a", "n_a", "yes_b", "n_b"]].to_numpy(dtype=float).T
    delta = low = high = np.nan
    reason = "an arm has no scores" if name == "pooled" else "no stratum has both arms"
    if not both.empty:
        method = over_strata if name == "population" else mantel_haenszel
        delta, low, high = (newcombe if len(both) == 1 else method)(yes_a, n_a, yes_b, n_b, level)
        reason = "the score varies within no stratum" if np.isnan(low) else ""
        if name == "population" and len(both) < FEWEST_STRATA:
            low, high, reason = np.nan, np.nan, f"it needs {FEWEST_STRATA} strata with both arms"
    used = strata if name == "pooled" else both
    sizes = {"n_a": int(used["n_a"].sum()), "n_b": int(used["n_b"].sum()), "strata": len(both)}
    return {"estimate": name, "delta": delta, "low": low, "high": high, **sizes, "no_interval_reason": reason}
