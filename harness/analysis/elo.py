"""Bradley-Terry ratings on the Elo scale, from forced choices or rankings."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from harness.analysis.columns import check_level, grouping
from harness.analysis.showings import JUDGING, showings
from harness.stats.bradley_terry import ELO_PER_LOGIT, centred_strengths
from harness.stats.grouped import Floats

COLUMNS = ["rating", "low", "high", "won", "n", "missing", "items", "no_interval_reason", "note"]
MEAN_RATING = 1500


def ratings(
    comparisons: pd.DataFrame, across: str = "model", by: str | Sequence[str] = (), level: float = 0.95
) -> pd.DataFrame:
    """A row for each judge, judge model, group of `by` and level of `across`, best first, with `COLUMNS`."""
    check_level(level)
    keys = list(dict.fromkeys([*JUDGING, *grouping(comparisons, by, [*COLUMNS, across])]))
    parts = [
        _rate(rows, across, level).assign(**dict(zip(keys, map(str, names), strict=True)))
        for names, rows in showings(comparisons, across, keys[2:]).groupby(keys)
    ]
    columns = [*keys, across, *COLUMNS]
    return pd.concat(parts, ignore_index=True)[columns] if parts else pd.DataFrame(columns=columns)


def _rate(rows: pd.DataFrame, across: str, level: float) -> pd.DataFrame:
    players, usable = pd.Index(sorted(set(rows[across])), name=across), rows[rows["usable"]]
    table = pd.DataFrame(np.nan, index=players, columns=["rating", "low", "high"])
    table["won"] = usable.groupby([across, "group"])["standing"].mean().groupby(across).mean()
    counts = {"n": (usable, "group"), "missing": (rows[~rows["usable"]], "group"), "items": (usable, "item")}
    for name, (part, column) in counts.items():
        table[name] = part.groupby(across)[column].nunique().reindex(players, fill_value=0)

    wins = _wins_by_item(usable, across, players)
    _, pool = connected_components(wins.sum(axis=0), directed=False)
    rated = (pool == np.bincount(pool).argmax()) & (table["n"] > 0).to_numpy()
    if rated.any():
        pivot = centred_strengths(wins[:, rated][:, :, rated])
        logits = np.column_stack([pivot.centre, *pivot.interval(level)])
        table.loc[rated, ["rating", "low", "high"]] = MEAN_RATING + ELO_PER_LOGIT * logits
    reasons = {
        "it has no usable comparison": table["n"] == 0,
        "no chain of comparisons links it to the rest": ~rated,
        "an interval needs two items": table["low"].isna(),
    }
    table["no_interval_reason"] = np.select(list(reasons.values()), list(reasons), "")
    notes = {
        "unbeaten: it could be any higher": table["won"] == 1,
        "never won: it could be any lower": table["won"] == 0,
    }
    table["note"] = np.select(list(notes.values()), list(notes), "")
    return table.sort_values("rating", ascending=False, kind="stable").reset_index()


def _wins_by_item(rows: pd.DataFrame, across: str, players: pd.Index) -> Floats:
    """A group of two is one game, however often it was shown. A ranking of m is its pairs, worth m - 1 games in all."""
    item, items = pd.factorize(rows["item"], sort=True)
    orders = rows.groupby("group")["comparison"].transform("nunique")
    sides = pd.DataFrame({"comparison": rows["comparison"], "rank": rows["rank"]})
    sides["player"] = players.get_indexer(pd.Index(rows[across]))
    pairs = sides.assign(item=item, weight=2 / rows["shown"] / orders).merge(
        sides, on="comparison", suffixes=("", "_rival")
    )
    pairs = pairs[pairs["player"] != pairs["player_rival"]]
    won = (1 + np.sign(pairs["rank_rival"] - pairs["rank"])) / 2 * pairs["weight"]
    wins = np.zeros((len(items), len(players), len(players)))
    np.add.at(wins, tuple(pairs[["item", "player", "player_rival"]].to_numpy(dtype=int).T), won.to_numpy())
    return wins
