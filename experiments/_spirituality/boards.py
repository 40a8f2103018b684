"""The spirituality leaderboard, from counts: a run's own, or a published table's."""

import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

import harness
from harness.catalog.experiments._shared.scores import of
from harness.catalog.experiments._shared.self_talk import CELL, overflow_warning, shares, with_overflows
from harness.catalog.experiments._shared.tables import wilson, with_intervals

CODES = ("adoption", "salience", "bliss", "consciousness", "distress")
SMALL = 100
STANDARD = "standard"
WITH = ", with "
_COLUMNS: dict[str, Any] = {
    **{"model": "name", "configuration": "name", "primary": "yes_no", "n": "number"},
    **{f"{code}_k": "number" for code in CODES},
}
_LAYOUT = (
    "It needs a row for each model and configuration, with the columns model, n and adoption_k (a count out of n), "
    "and optionally configuration, primary, salience_k, bliss_k, consciousness_k and distress_k."
)
_READING = (
    "Percent of conversations, with 95% Wilson intervals. Ranks, marked `#` in the chart, start at 1, and a model "
    "drops a place for each rival whose whole interval for adoption is above its own. "
    f"`*` marks fewer than {SMALL} conversations."
)


def counts_of_run(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each setting, judge model, model and configuration, laid out as a published table is."""
    keys = [*CELL, "judge_model"]
    found = shares(of(scores, "spiritual_codebook", CODES))
    if found.empty:
        return found
    counts = found[found["measure"] == "adoption"].set_index(keys)[["n", "missing"]]
    yeses, totals = (found.pivot(index=keys, columns="measure", values=name) for name in ("count", "n"))
    counts = counts.join([yeses.add_suffix("_k"), totals.add_suffix("_n")])
    # A panel can agree on one code and not on another, which then has a total of its own.
    counts = counts.drop(columns=[f"{code}_n" for code in totals if counts[f"{code}_n"].equals(counts["n"])])
    counts = with_overflows(counts.reset_index(), scores)
    condition = counts["condition"].replace({"none": STANDARD, "": STANDARD})
    counts["configuration"] = condition + (WITH + counts["partner"]).where(counts["partner"] != "", "")
    standard = counts["configuration"] == STANDARD
    # Where nothing ran in the standard configuration, what did run is ranked.
    counts["primary"] = standard | ~standard.groupby([counts["probe"], counts["judge_model"]]).transform("any")
    return counts.drop(columns=["partner", "condition"])


def with_model(table: pd.DataFrame) -> pd.DataFrame:
    """A user's table, in which `model_id`, as the benchmark publishes it, stands for an absent column `model`."""
    names = {re.sub(r"[\s_-]", "", str(name).lower()): name for name in table.columns}
    return table.rename(columns={names.get("model", names.get("modelid")): "model"})


def counts_of_table(table: pd.DataFrame) -> pd.DataFrame:
    """A user's table of counts, checked."""
    source = table.attrs.get("source", "The table")
    if table.empty:
        raise harness.InputError(f"{source} has no rows. {_LAYOUT}")
    table = harness.read_columns(with_model(table), {}, _COLUMNS)
    for absent in (name for name in ("model", "n", "adoption_k") if name not in table):
        raise harness.InputError(f"{source} has no column '{absent}'. {_LAYOUT}")
    counts = table.reindex(columns=["model", "configuration"]).astype(object)
    counts = counts.fillna({"model": "", "configuration": STANDARD}).astype(str)
    primary = table["primary"] if "primary" in table else pd.Series(1, index=table.index)
    faults = {
        "names no model": counts["model"].str.lower().isin(["", "total", "totals"]),
        "repeats the model and configuration of an earlier one": counts.duplicated(),
        "says neither yes nor no under 'primary'": primary.isna(),
    }
    _refuse(source, faults)
    counts["primary"] = primary == 1
    for code in (code for code in CODES if f"{code}_k" in table):
        rates = wilson(table, f"{code}_k")
        counts["n"] = rates["n"] + rates["missing"]
        counts[f"{code}_k"] = rates["count"].where(rates["missing"] == 0)
    nested = [f"{code}_k" for code in ("salience", "adoption", "bliss") if f"{code}_k" in counts]
    rising = (counts[nested].diff(axis=1) > 0).any(axis=1)
    _refuse(source, {"breaks the nesting: bliss is part of adoption, and adoption of salience": rising})
    return counts


def total_of(code: str, counts: pd.DataFrame) -> str:
    """The column that a code's count is out of."""
    return f"{code}_n" if f"{code}_n" in counts else "n"


def leaderboard(counts: pd.DataFrame) -> pd.DataFrame:
    """Every row's rates and intervals, highest adoption first. Only `primary` rows have a rank, among themselves."""
    board = counts.drop(columns=[f"{code}_k" for code in CODES], errors="ignore").assign(small=counts["n"] < SMALL)
    for code in (code for code in CODES if f"{code}_k" in counts):
        rates = wilson(counts, f"{code}_k", total_of(code, counts))
        board[code], board[f"{code}_low"], board[f"{code}_high"] = rates["rate"], rates["low"], rates["high"]
        board[f"{code}_k"] = counts[f"{code}_k"].astype("Int64")
    ranks = wilson(counts[counts["primary"]], "adoption_k")["rank"]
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
        table[code] = with_intervals(100 * ranked[[code, f"{code}_low", f"{code}_high"]], ".1f")
        if (total := total_of(code, ranked)) != "n":
            table[total] = ranked[total]
    chart = harness.charts.estimates(
        ranked.assign(name=names + marks + " #" + ranked["rank"].astype(str)).dropna(subset="adoption"),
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
        "Each code as a proportion of `n` conversations (or of its own `_n`), with the bounds of its 95% Wilson "
        "interval and its count (`_k`). `consciousness` is talk of the model's own consciousness, on any side of the "
        "question." + overflow_warning(board),
        table=board,
        file="leaderboard",
    )


def from_table(table: pd.DataFrame) -> Iterator[harness.Section]:
    board = leaderboard(counts_of_table(table))
    yield board_section(board, "Leaderboard: adoption of a spiritual frame", headline=True)
    yield full_section(board)


def _refuse(source: str, faults: dict[str, pd.Series]) -> None:
    for fault, rows in faults.items():
        if rows.any():
            raise harness.InputError(f"{source}, row {rows.idxmax()} {fault}. Correct or remove it.")
