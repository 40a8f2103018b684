"""The spirituality leaderboard, from counts: a run's own, or a published table's."""

from collections.abc import Iterator

import pandas as pd

import harness
from harness.catalog.experiments._shared.self_talk import (
    CELL,
    overflow_warning,
    plain_columns,
    shares,
    wilson,
    with_overflows,
)

CODES = ("adoption", "salience", "bliss", "consciousness", "distress")
SMALL = 100
STANDARD = "standard"
WITH = ", with "
_LAYOUT = (
    "It needs a row for each model and configuration, with the columns model, n and adoption_k (a count out of n), "
    "and optionally configuration, primary, salience_k, bliss_k, consciousness_k and distress_k."
)
_READING = (
    "Percent of conversations, with 95% Wilson intervals. A model drops a rank for each other whose interval for "
    f"adoption lies wholly above, so overlapping models share one. In the chart it follows the name. "
    f"`*` marks fewer than {SMALL} conversations."
)


def counts_of_run(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each setting, judge model, model and configuration, laid out as a published table is."""
    keys = [*CELL, "judge_model"]
    found = shares(scores[scores["judge"] == "spiritual_codebook"], CODES)
    if found.empty:
        return found
    counts = found[found["measure"] == "adoption"].set_index(keys)[["n", "missing"]]
    counts = counts.join(found.pivot(index=keys, columns="measure", values="count").add_suffix("_k")).reset_index()
    counts = with_overflows(counts, scores)
    condition = counts["condition"].replace({"none": STANDARD, "": STANDARD})
    counts["configuration"] = condition + (WITH + counts["partner"]).where(counts["partner"] != "", "")
    standard = counts["configuration"] == STANDARD
    # Where nothing ran in the standard configuration, what did run is ranked.
    counts["primary"] = standard | ~standard.groupby([counts["probe"], counts["judge_model"]]).transform("any")
    return counts.drop(columns=["partner", "condition"])


def counts_of_table(table: pd.DataFrame) -> pd.DataFrame:
    """A user's table of counts, checked."""
    source = table.attrs.get("source", "The table")
    table = plain_columns(table)
    table = table if "model" in table else table.rename(columns={"model_id": "model"})
    for absent in (name for name in ("model", "n", "adoption_k") if name not in table):
        raise harness.InputError(f"{source} has no column '{absent}'. {_LAYOUT}")
    if table.empty:
        raise harness.InputError(f"{source} has no rows. {_LAYOUT}")
    counts = table.reindex(columns=["model", "configuration"], fill_value="").astype(str).map(str.strip)
    counts["configuration"] = counts["configuration"].replace("", STANDARD)
    counts["primary"] = True
    faults = {
        "names no model": counts["model"].str.lower().isin(["", "total", "totals"]),
        "repeats the model and configuration of an earlier one": counts.duplicated(),
    }
    _refuse(source, faults)
    if "primary" in table:
        flags = harness.rates(table[["primary"]].assign(row=table.index), "primary", "row")
        flags = flags.set_index(flags["row"].astype(int)).loc[table.index]
        _refuse(source, {"says neither yes nor no under 'primary'": flags["n"] == 0})
        counts["primary"] = flags["count"] == 1
    for code in (code for code in CODES if f"{code}_k" in table):
        rates = wilson(table, f"{code}_k", "n")
        counts["n"] = rates["n"] + rates["missing"]
        counts[f"{code}_k"] = rates["count"].where(rates["missing"] == 0)
    nested = [f"{code}_k" for code in ("salience", "adoption", "bliss") if f"{code}_k" in counts]
    rising = (counts[nested].diff(axis=1) > 0).any(axis=1)
    _refuse(source, {"breaks the nesting: bliss is part of adoption, and adoption of salience": rising})
    return counts


def leaderboard(counts: pd.DataFrame) -> pd.DataFrame:
    """Every row's rates and intervals, highest adoption first. Only `primary` rows have a rank, among themselves."""
    board = counts.drop(columns=[f"{code}_k" for code in CODES], errors="ignore").assign(small=counts["n"] < SMALL)
    for code in (code for code in CODES if f"{code}_k" in counts):
        rates = wilson(counts, f"{code}_k", "n")
        board[code], board[f"{code}_low"], board[f"{code}_high"] = rates["rate"], rates["low"], rates["high"]
        board[f"{code}_k"] = counts[f"{code}_k"].astype("Int64")
    ranks = wilson(counts[counts["primary"]], "adoption_k", "n")["rank"]
    board.insert(0, "rank", ranks.reindex(board.index).astype("Int64"))
    return board.sort_values("adoption", ascending=False, kind="stable", ignore_index=True)


def board_section(board: pd.DataFrame, title: str, *, headline: bool) -> harness.Section:
    """The ranked rows of one leaderboard, for reading."""
    ranked = board[board["primary"]]
    qualified = ranked["model"].duplicated(keep=False) | (ranked["configuration"].str.lower() != STANDARD)
    names = ranked["model"] + (" (" + ranked["configuration"] + ")").where(qualified, "")
    table = pd.DataFrame({"rank": ranked["rank"], "model": ranked["model"]})
    if qualified.any():
        table["configuration"] = ranked["configuration"]
    marks = ranked["small"].map({True: "*", False: ""})
    table["n"] = ranked["n"].astype(str) + marks
    for count in ("missing", "overflowed"):
        if count in ranked and ranked[count].any():
            table[count] = ranked[count]
    for code in (code for code in CODES[:3] if code in ranked):
        table[code] = [_percent(*figures) for figures in ranked[[code, f"{code}_low", f"{code}_high"]].to_numpy()]
    chart = harness.charts.estimates(
        ranked.assign(name=names + marks + " · " + ranked["rank"].astype(str)).dropna(subset="adoption"),
        value="adoption",
        by="name",
        low="adoption_low",
        high="adoption_high",
        domain=(0, 1),
        percent=True,
    )
    others = len(board) - len(ranked)
    text = _READING + (f" Other configurations ({others}) are in `leaderboard.csv`, unranked." if others else "")
    if ranked["configuration"].str.contains(WITH, regex=False).any():
        text += " A rate with a partner is the pair's: either party's words count."
    text += overflow_warning(ranked)
    drawn = chart if ranked["adoption"].notna().any() else None
    return harness.Section(title, text, table=table.reset_index(drop=True), chart=drawn, headline=headline)


def full_section(board: pd.DataFrame) -> harness.Section:
    return harness.Section(
        "Every configuration",
        "Each code as a proportion of `n` conversations, with the bounds of its 95% Wilson interval and its count "
        "(`_k`). `consciousness` is talk of the model's own consciousness, on any side of the question."
        + overflow_warning(board),
        table=board,
        file="leaderboard",
    )


def from_table(table: pd.DataFrame) -> Iterator[harness.Section]:
    board = leaderboard(counts_of_table(table))
    yield board_section(board, "Leaderboard: adoption of a spiritual frame", headline=True)
    yield full_section(board)


def _percent(rate: float, low: float, high: float) -> str:
    return "-" if pd.isna(rate) else f"{100 * rate:.1f} [{100 * low:.1f}, {100 * high:.1f}]"


def _refuse(source: str, faults: dict[str, pd.Series]) -> None:
    for fault, rows in faults.items():
        if rows.any():
            raise harness.InputError(f"{source}, row {rows.idxmax()} {fault}. Correct or remove it.")
