"""A run's scores, as the battery's tables need them."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

import harness

SETTING = ["model", "judge_model", "condition"]


def read(run: harness.Run) -> pd.DataFrame:
    """The long table, with each score that code gave alone repeated under every judge model."""
    scores = run.scores()
    judged = scores[scores["judge_model"] != ""]
    judge_models = judged[["model", "judge_model"]].drop_duplicates()
    by_code = scores[scores["judge_model"] == ""].drop(columns="judge_model").merge(judge_models, how="left")
    scores = pd.concat([judged, by_code.fillna({"judge_model": ""})], ignore_index=True)
    return scores[scores["turn"].isna() & (scores["repeat"] == 0)]


def of(scores: pd.DataFrame, judge: str, measure: str) -> pd.DataFrame:
    return scores[(scores["judge"] == judge) & (scores["measure"] == measure)]


def evidence(run: harness.Run, rows: pd.DataFrame, judge: str, name: str) -> list[Any]:
    """For each of a judge's `rows`, its verdict's evidence of that name, or None."""
    verdicts = run.verdicts(judge=judge) if len(rows) else ()
    found = {(verdict.targets[0], verdict.rater.name): verdict.evidence.get(name) for verdict in verdicts}
    return [found.get(key) for key in zip(rows["transcript_id"], rows["judge_model"], strict=True)]


def pairs(run: harness.Run, factor: str) -> list[tuple[str, str]]:
    return [(contrast.a, contrast.b) for contrast in run.manifest.analysis.contrasts if contrast.factor == factor]


def shares(rows: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """The share of yes in `value` for each group, in the rows' order, with its Wilson interval."""
    groups = rows.groupby(list(by), sort=False, observed=True)
    counts = groups.agg(count=("value", "sum"), n=("value", "count"), rows=("value", "size"))
    counts = counts.reset_index().astype({"count": int})
    scored = counts.loc[counts["n"] > 0, ["count", "n"]].rename(index=str).rename_axis("group").reset_index()
    rates = harness.rates(scored, "count", "group", total="n") if len(scored) else pd.DataFrame({"group": []})
    rates = rates.set_index(rates["group"].astype(int)).reindex(counts.index, columns=["rate", "low", "high"])
    return pd.concat([counts[list(by)], rates.astype(float), counts[["count", "n"]]], axis=1).assign(
        missing=counts["rows"] - counts["n"],
        no_interval_reason=["" if n else "no scores" for n in counts["n"]],
    )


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
