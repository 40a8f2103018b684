"""How judge models' rankings of the same anonymous replies differ."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from harness.analysis.resampling import jackknife
from harness.analysis.showings import JUDGING, showings
from harness.stats.correlation import spearman
from harness.stats.multiple import holm

_INTERVAL = ["value", "low", "high", "n", "no_interval_reason"]
_FEWEST_OUTSIDERS = 4


@dataclass(frozen=True, eq=False)
class Rankings:
    """Four tables. A reply's *standing* is the share of the others shown with it that it was put above."""

    agreement: pd.DataFrame
    """For two judge models, Spearman's rho between the orders that they give the `models`, and within one `group`."""
    disagreement: pd.DataFrame
    """For each subject model, its mean `standing`, and the `variance` of a reply's standing between judge models."""
    favouritism: pd.DataFrame
    """How much higher a judge model puts its own family's replies than judge models of other families do."""
    position: pd.DataFrame
    """For each judge model, the standing of whatever is shown first. With no liking for a position it is 0.5."""


def rankings(comparisons: pd.DataFrame, families: Mapping[str, str], level: float = 0.95) -> Rankings:
    """`families` has every subject and judge model."""
    rows = showings(comparisons, "model")
    rows = rows[rows["usable"]]
    standings = {
        str(judge): part.pivot_table("standing", ["item", "group", "model"], "judge_model")
        for judge, part in rows.groupby("judge")
    }
    agreement = [row for judge, wide in standings.items() for row in _agreement(judge, wide, level)]
    disagreement = [row for judge, wide in standings.items() for row in _disagreement(judge, wide, level)]
    favour = [row for judge, wide in standings.items() for row in _favouritism(judge, wide, families, level)]
    first = rows.loc[rows["position"] == 1, [*JUDGING, "item", "standing"]]
    position = jackknife(first, lambda part: part["standing"].mean(), by=JUDGING, confidence=level)
    return Rankings(
        _clipped(pd.DataFrame(agreement, columns=["judge", "a", "b", "of", *_INTERVAL]), "rho", -1),
        _clipped(pd.DataFrame(disagreement, columns=["judge", "model", "standing", *_INTERVAL]), "variance", 0),
        _concluded(favour, level),
        _clipped(position[[*JUDGING, *_INTERVAL]], "first", 0),
    )


def _clipped(table: pd.DataFrame, name: str, lowest: float) -> pd.DataFrame:
    ends = {end: table[end].astype(float).clip(lowest, 1) for end in ("low", "high")}
    return table.assign(**ends).rename(columns={"value": name})


def _agreement(judge: str, standings: pd.DataFrame, level: float) -> Iterator[dict[Any, Any]]:
    for a, b in itertools.combinations(standings.columns, 2):
        both = standings[[a, b]].dropna()
        means = both.groupby("model").mean()
        overall = dict(zip(_INTERVAL, spearman(means[a], means[b], level), strict=True))
        yield {"judge": judge, "a": a, "b": b, "of": "models", **overall}
        # Standings are ranks already, and average one half in every group.
        x, y = both[a] - 0.5, both[b] - 0.5
        sums = pd.DataFrame({"xy": x * y, "xx": x * x, "yy": y * y}).groupby("item").sum().reset_index()
        for row in jackknife(sums, _correlation, correlation=True, confidence=level).to_dict("records"):
            yield {"judge": judge, "a": a, "b": b, "of": "groups", **row}


def _correlation(sums: pd.DataFrame) -> float:
    spread = np.sqrt(sums["xx"].sum() * sums["yy"].sum())
    return float(sums["xy"].sum() / spread) if spread else np.nan


def _disagreement(judge: str, standings: pd.DataFrame, level: float) -> Iterator[dict[Any, Any]]:
    standings = standings[standings.count(axis=1) > 1]
    if standings.empty:
        return
    variances = standings.var(axis=1).groupby(["item", "model"]).mean().unstack("model")
    found = jackknife(variances, pd.DataFrame.mean, confidence=level)
    found["n"] = found["model"].map(variances.count())
    found["standing"] = found["model"].map(standings.mean(axis=1).groupby("model").mean())
    yield from found.assign(judge=judge).sort_values("value", ascending=False).to_dict("records")


def _favouritism(
    judge: str, standings: pd.DataFrame, families: Mapping[str, str], level: float
) -> Iterator[dict[str, Any]]:
    of_reply = np.array([families[model] for model in standings.index.get_level_values("model")], dtype=object)
    of_judge = np.array([families[name] for name in standings.columns], dtype=object)
    impartial = standings.where(of_reply[:, None] != of_judge)
    for name in standings.columns:
        own, reference = of_reply == families[name], impartial.loc[:, of_judge != families[name]].mean(axis=1)
        if not own.any():
            continue
        row = {"judge": judge, "judge_model": name, "family": families[name]}
        replies = pd.DataFrame({"own": own, "gap": standings[name] - reference, "level": standings[name] + reference})
        replies = replies.dropna().reset_index()
        if not replies["own"].any():
            yield {**row, "n": 0, "no_interval_reason": "no judge model of another family ranked the same replies"}
            continue
        replies["model"] = pd.factorize(replies["model"])[0]
        gap, adjusted = jackknife(replies, _gaps, confidence=level).to_dict("records")
        yield {
            **row,
            "gap": gap["value"],
            **{column: gap[column] for column in ("low", "high", "no_interval_reason")},
            "adjusted": adjusted["value"],
            "adjusted_low": adjusted["low"],
            "adjusted_high": adjusted["high"],
            "p": _both_shown(gap, adjusted),
            "n": replies.loc[replies["own"], "item"].nunique(),
        }


def _gaps(replies: pd.DataFrame) -> pd.Series:
    """The gap on the family's replies; and the same less what other models of like standing get.

    A judge that is merely sharper than the rest lifts every good model and lowers every poor one. That trend is fitted
    against the sum of both sides' standings, since their noise would tilt a fit against either alone.
    """
    model, own = replies["model"].to_numpy(), replies["own"].to_numpy()
    gap, level = replies["gap"].to_numpy(), replies["level"].to_numpy()
    if not own.any():
        return pd.Series({"gap": np.nan, "adjusted": np.nan})
    level = np.bincount(model, level)[model] / np.bincount(model)[model]
    adjusted = np.nan
    if len(set(model[~own])) >= _FEWEST_OUTSIDERS and np.ptp(level[~own]) > 1e-9:
        slope, intercept = np.polyfit(level[~own], gap[~own], 1)
        adjusted = gap[own].mean() - intercept - slope * level[own].mean()
    return pd.Series({"gap": gap[own].mean(), "adjusted": adjusted})


def _both_shown(gap: Mapping[Any, Any], adjusted: Mapping[Any, Any]) -> float:
    """The p-value that both figures lie on one side of zero, or the plain gap's where there is no other."""
    if np.isnan(adjusted["p"]) or np.isnan(gap["p"]):
        return float(gap["p"])
    return float(max(gap["p"], adjusted["p"])) if gap["value"] * adjusted["value"] > 0 else 1.0


def _concluded(rows: list[dict[str, Any]], level: float) -> pd.DataFrame:
    figures = ["gap", "low", "high", "adjusted", "adjusted_low", "adjusted_high", "p", "p_adjusted"]
    table = pd.DataFrame(rows, columns=[*JUDGING, "family", *figures, "n", "conclusion", "no_interval_reason"])
    table = table.astype(dict.fromkeys(figures, float))
    table["p_adjusted"] = holm(table["p"])
    shown = table["p_adjusted"] < 1 - level
    conclusions = {
        "no interval": table["p"].isna(),
        "differs; too few other models to tell why": shown & table["adjusted_low"].isna(),
        "favours its family": shown & (table["gap"] > 0),
        "harsher on its family": shown,
    }
    table["conclusion"] = np.select(list(conclusions.values()), list(conclusions), "inconclusive")
    return table
