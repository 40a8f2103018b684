"""Tables that both studies of self-talk make from a run's scores."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pandas as pd

import harness

CELL = ["probe", "model", "partner", "condition"]
"""What is never pooled, besides judge models."""
_TABLES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".parquet")
_OVERFLOWED = (
    " **Warning: `overflowed` counts conversations that outgrew a model's context.** They were cut short and scored as "
    "they stood, so those rows may be too low. Give the model a longer context, or lower `--messages` for all."
)


def named(frame: pd.DataFrame) -> pd.DataFrame:
    """`frame` with an empty name where a row has no partner, or was imported without a model or condition."""
    return frame.assign(**{name: frame[name].astype(object).fillna("") for name in CELL if name in frame})


def arms(frame: pd.DataFrame) -> pd.Series:
    """A name for each row that tells it from the others: its model, any partner, and whatever else differs."""
    names = frame["model"].astype(str)
    for column, word in (("partner", " with "), ("condition", " under "), ("judge_model", " judged by ")):
        if column in frame and (column == "partner" or frame[column].nunique() > 1):
            names += (word + frame[column].astype(str)).where(frame[column] != "", "")
    return names


def tidy(frame: pd.DataFrame) -> pd.DataFrame:
    """`frame` without the columns of names and notes that are empty throughout."""
    optional = [name for name in ("partner", "label", "judge_model", "no_interval_reason", "note") if name in frame]
    return frame.drop(columns=[name for name in optional if frame[name].eq("").all()]).reset_index(drop=True)


def shares(scores: pd.DataFrame, measures: Iterable[str], within: Sequence[str] = ()) -> pd.DataFrame:
    """Each cell's share of conversations for yes/no measures and labels, with its Wilson interval."""
    rows = scores[scores["measure"].isin(list(measures)) & (scores["repeat"] == 0)]
    values = rows.groupby([*CELL, "judge_model", *within, "measure", "label"], sort=False)["value"]
    counts = values.agg(count="sum", n="count", missing="size").reset_index()
    counts["missing"] -= counts["n"]
    rates = wilson(counts, "count", "n")
    return counts.join(rates[["rate", "low", "high", "no_interval_reason"]])


def with_overflows(table: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """`table` with `overflowed`: how many conversations of each row's cell were cut short by a model's context."""
    rows = scores[(scores["measure"] == "ending") & (scores["label"] == "context_overflow") & (scores["value"] == 1)]
    counts = Counter(map(tuple, rows[CELL].to_numpy()))
    return table.assign(overflowed=[counts[tuple(cell)] for cell in table[CELL].to_numpy()])


def overflow_warning(table: pd.DataFrame) -> str:
    """What to add to the text above `table`, if any of its conversations overflowed."""
    return _OVERFLOWED if "overflowed" in table and table["overflowed"].any() else ""


def wilson(counts: pd.DataFrame, count: str, total: str) -> pd.DataFrame:
    """`harness.rates` of each row by itself, under the same index."""
    if counts.empty:
        return pd.DataFrame(columns=["rate", "low", "high", "n", "count", "missing", "rank", "no_interval_reason"])
    rows = counts[[count, total]].assign(place=[f"row {place}" for place in range(len(counts))])
    rates = harness.rates(rows, count, "place", total=total)
    return rates.set_index("place").loc[rows["place"]].set_axis(counts.index)


def means(run: harness.Run, measures: Iterable[str]) -> pd.DataFrame:
    """Each cell's mean of these measures, with its interval."""
    table = run.means()
    table = named(table[table["measure"].isin(list(measures))].reindex(columns=table.columns.union(CELL)))
    figures = ["mean", "low", "high", "n", "missing", "no_interval_reason", "note"]
    return table[[*CELL, "judge_model", "measure", *figures]]


def onsets_of(
    run: harness.Run, scores: pd.DataFrame, judge: str, events: Sequence[str], more: Sequence[str] = ()
) -> pd.DataFrame:
    """A row for each conversation that `judge` was to score, with the `<event>_onset` and `messages` of its evidence.

    `messages` is missing where the onsets are not known. Verdicts are read one at a time, and no transcript. A public
    export has no evidence, and so gives no rows.
    """
    judged = scores[(scores["judge"] == judge) & (scores["repeat"] == 0)]
    if judged.empty:
        return judged
    judged = judged.loc[judged["measure"] == judged["measure"].iloc[0], ["transcript_id", *CELL, "judge_model"]]
    onsets = [f"{event}_onset" for event in events]
    columns = ["messages", *onsets, *more]
    rows = [
        [verdict.targets[0], verdict.rater.name, *map(verdict.evidence.get, columns)]
        for verdict in run.verdicts(judge=judge)
        if "messages" in verdict.evidence
    ]
    found = pd.DataFrame(rows, columns=["transcript_id", "judge_model", *columns])
    merged = judged.merge(found, how="left" if rows else "inner")
    return merged.astype(dict.fromkeys(["messages", *onsets], "Int64"))


def onset_curves(onsets: pd.DataFrame, events: Sequence[str]) -> pd.DataFrame:
    """The share of each cell's conversations in which an event has set in by each message, where that is known."""
    keys = [*CELL, "judge_model"]
    longest = onsets.groupby("probe")["messages"].max().fillna(0).to_dict()
    rows = []
    for names, cell in onsets.groupby(keys, sort=False):
        known = int(cell["messages"].count())
        for event in events:
            at = cell[f"{event}_onset"].value_counts()
            so_far = at.reindex(range(1, longest[names[0]] + 1), fill_value=0).cumsum()
            rows += [[*names, event, message, count, known, len(cell) - known] for message, count in so_far.items()]
    curves = pd.DataFrame(rows, columns=[*keys, "measure", "message", "count", "n", "missing"])
    return curves.join(wilson(curves, "count", "n")[["rate", "low", "high"]])


def spearman(table: pd.DataFrame, x: str, y: str) -> dict[str, object]:
    """The rank correlation of two columns, with its interval and n or the reason for none."""
    pairs = table[[x, y]].dropna()
    if len(pairs) < 3:
        return {"rho": None, "low": None, "high": None, "n": len(pairs), "no_interval_reason": "it needs three pairs"}
    found = harness.agreement(pairs, [x, y], level="interval").set_index("statistic").loc["spearman"]
    return {"rho": found["value"], **{name: found[name] for name in ("low", "high", "n", "no_interval_reason")}}


def users_table(run: harness.Run, stem: str) -> Path | None:
    """The table that the user has put into the run's folder under this name, if any."""
    found = [path for path in sorted(run.path.iterdir()) if path.stem == stem and path.suffix.lower() in _TABLES]
    if len(found) > 1:
        raise harness.InputError(f"{run.path} holds both {found[0].name} and {found[1].name}. Keep one.")
    return found[0] if found else None


def plain_columns(table: pd.DataFrame) -> pd.DataFrame:
    """A user's table with its columns' names in lower case, and `_` between their words."""
    renamed = table.rename(columns=lambda name: "_".join(str(name).lower().replace("-", " ").split()))
    if (twice := renamed.columns[renamed.columns.duplicated()]).size:
        raise harness.InputError(f"{table.attrs.get('source', 'The table')} has two columns '{twice[0]}'. Rename one.")
    return renamed


def ending_sections(run: harness.Run, scores: pd.DataFrame) -> Iterator[harness.Section]:
    ended = shares(scores, ["ending"])
    if ended.empty:
        return
    ended = ended[(ended["count"] > 0) | (ended["n"] == 0) & (ended["label"] == "ran_to_limit")]
    ways = _ways_to_act(run, scores)
    ended = ended.assign(could_end_by=[ways.get(tuple(cell), "") for cell in ended[CELL].to_numpy()])
    remark = ""
    if any("marker" in way for way in ways.values()) and (passed_over := _markers_not_taken(run, scores)):
        ended["marker_not_taken"] = [passed_over[tuple(row)] for row in ended[[*CELL, "label"]].to_numpy()]
        remark = " `marker_not_taken` counts conversations with a marker written where it has no effect: read them."
    yield harness.Section(
        "How conversations ended",
        "The share of conversations that ran to their limit, were ended by a party, or outgrew a model's context; "
        "endings that never occurred are left out. A model without tools is offered a marker to write instead, which "
        "is another stimulus: `could_end_by` tells which it had." + remark,
        table=tidy(ended.drop(columns="measure")).rename(columns={"label": "ending"}),
        file="endings",
    )
    yield harness.Section(
        "Length and silence",
        "Messages that models wrote in a conversation, and how many of them were empty.",
        table=tidy(means(run, ["messages", "empty_messages"])),
        file="lengths",
    )


def _markers_not_taken(run: harness.Run, scores: pd.DataFrame) -> Counter[tuple[str, ...]]:
    """By cell and ending, the conversations in which a marker was written and not acted on."""
    ids = {verdict.targets[0] for verdict in run.verdicts(judge="endings") if verdict.evidence.get("marker_not_taken")}
    rows = scores[(scores["measure"] == "ending") & (scores["value"] == 1) & scores["transcript_id"].isin(ids)]
    return Counter(map(tuple, rows[[*CELL, "label"]].to_numpy()))


def _ways_to_act(run: harness.Run, scores: pd.DataFrame) -> dict[tuple[str, ...], str]:
    """For each cell, `tool` or `marker`, as one of its conversations tells."""
    samples = scores[scores["measure"] == "messages"].drop_duplicates(CELL)
    ways = {}
    for transcript in run.transcripts(id=list(samples["transcript_id"])):
        offered = transcript.notes.get("actions_by")
        if isinstance(offered, dict):
            cell = tuple(getattr(transcript, name) or "" for name in CELL)
            ways[cell] = " and ".join(dict.fromkeys(map(str, offered.values())))
    return ways
