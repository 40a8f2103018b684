"""The arms that the battery's tables set against each other."""

from collections.abc import Sequence

import pandas as pd

import harness

SETTING = ["model", "judge_model", "condition"]


def contrasted(run: harness.Run) -> tuple[str, list[tuple[str, str]]]:
    """What the run contrasts, `model` or else `condition`, and its pairs of levels."""
    contrasts = run.manifest.analysis.contrasts
    factor = "model" if any(each.factor == "model" for each in contrasts) else "condition"
    return factor, [(each.a, each.b) for each in contrasts if each.factor == factor]


def differences(rows: pd.DataFrame, factor: str, levels: Sequence[tuple[str, str]], by: Sequence[str]) -> pd.DataFrame:
    """Deltas in a yes/no `value` within items, for each pair of levels that both have a score somewhere."""
    columns = [*by, "a", "b", "mean_a", "mean_b", "delta", "low", "high", "n_a", "n_b", "missing_a", "missing_b"]
    columns += ["claim", "no_interval_reason"]
    table = rows[[*by, factor, "item", "value"]].rename(columns={"value": "yes"}).reset_index(drop=True)
    scored = set(table.dropna(subset="yes")[factor])
    found = [
        harness.delta(table, "yes", factor, a, b, item="item", by=list(by), scale=(0, 1), warn=False)
        for a, b in levels
        if {a, b} <= scored
    ]
    if not found:
        return pd.DataFrame(columns=columns)
    return pd.concat(found).reindex(columns=columns).sort_values(list(by[:-1]), kind="stable", ignore_index=True)


def names(table: pd.DataFrame, columns: Sequence[str]) -> list[str]:
    """A label for each row of a chart, from those of `columns` that vary, or else the last."""
    varying = [column for column in columns if table[column].nunique() > 1] or [columns[-1]]
    return [", ".join(map(str, row)) for row in table[varying].itertuples(index=False)]
