"""Rates and rank correlations with their intervals, and the finishing of a study's tables."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

import harness

Figures = TypeVar("Figures", pd.DataFrame, pd.Series)
RATE = ["rate", "low", "high", "count", "n", "missing", "no_interval_reason"]
_FORMATS = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".parquet")


def rates(rows: pd.DataFrame, by: Sequence[str], score: str = "value") -> pd.DataFrame:
    """`harness.rates` for each group in the rows' order, whatever its columns are called. Rows of none are left out.

    It refuses two rows of one transcript in a group.
    """
    by = list(by)
    rows = rows.dropna(subset=by).reset_index(drop=True)
    place = rows.groupby(by, sort=False, observed=True).ngroup()
    answers = rows.filter(items=["transcript_id"]).assign(yes=rows[score].astype(float), place=place)
    groups = rows.loc[~place.duplicated(), by].reset_index(drop=True)
    return groups.join(_by_place(answers, "yes")[RATE])


def wilson(counts: pd.DataFrame, count: str = "count", total: str = "n") -> pd.DataFrame:
    """`harness.rates` of each row's count out of its total, under the same index."""
    return _by_place(counts[[count, total]].assign(place=range(len(counts))), count, total).set_axis(counts.index)


def _by_place(rows: pd.DataFrame, score: str, total: str | None = None) -> pd.DataFrame:
    if rows.empty:
        return pd.DataFrame(columns=[*RATE, "rank"])
    found = harness.rates(rows, score, "place", total=total)
    return found.set_index(found["place"].astype(int).to_numpy()).sort_index()


def without_rounding_error(figures: Figures) -> Figures:
    """Equal means can differ in their last digits, which would give them different ranks."""
    return figures.round(9)


def rank_correlations(table: pd.DataFrame) -> pd.DataFrame:
    """Spearman's `rho` for each two columns `a` and `b`, as `harness.agreement` gives it. Rows are independent."""
    pairs = pd.DataFrame(itertools.combinations(table.columns, 2), columns=["a", "b"])
    figures = ["rho", "low", "high", "n", "no_interval_reason"]
    if pairs.empty:
        return pairs.reindex(columns=["a", "b", *figures])
    names = [f"column {place}" for place in range(len(table.columns))]
    values = pd.DataFrame(without_rounding_error(table.astype(float)).to_numpy(), columns=names)
    found = harness.agreement(values, names, level="interval").query("statistic == 'spearman'")
    found = found.rename(columns={"value": "rho"}).reset_index(drop=True)
    found.loc[found["n"] < 3, "rho"] = np.nan
    found.loc[found["n"] < 3, "no_interval_reason"] = "it needs three pairs"
    return pairs.join(found[figures])


def holm(p: pd.Series) -> pd.Series:
    ordered = p.dropna().astype(float).sort_values()
    return (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1).reindex(p.index)


def tidy(table: pd.DataFrame) -> pd.DataFrame:
    """`table` without the columns of names and notes that are empty throughout."""
    optional = table.filter(items=["partner", "label", "judge_model", "no_interval_reason", "note"])
    empty = (optional.isna() | optional.eq("")).all()
    return table.drop(columns=empty.index[empty]).reset_index(drop=True)


def with_intervals(figures: pd.DataFrame, spec: str) -> list[str]:
    """Three columns, a value and the ends of its interval, as one of text. `spec` is a format, such as `.2f`."""
    texts = figures.astype(float).map(lambda figure: "" if np.isnan(figure) else format(figure, spec))
    return [f"{value} [{low}, {high}]" if low else value or "-" for value, low, high in texts.itertuples(index=False)]


def users_table(run: harness.Run, stem: str) -> Path | None:
    """The table that the user has put into the run's folder under this name, if any."""
    found = [path for path in sorted(run.path.iterdir()) if path.stem == stem and path.suffix.lower() in _FORMATS]
    if len(found) > 1:
        raise harness.InputError(f"{run.path} holds both {found[0].name} and {found[1].name}. Keep one.")
    return found[0] if found else None
