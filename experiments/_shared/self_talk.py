"""Tables that both studies of self-talk make from a run's scores."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

import harness
from harness.catalog.experiments._shared.scores import evidence, of
from harness.catalog.experiments._shared.tables import rates, tidy, wilson

CELL = ["probe", "model", "partner", "condition"]
"""What is never pooled, besides judge models."""
_OVERFLOWED = (
    " **Warning: `overflowed` counts conversations that outgrew a model's context.** They were cut short and scored as "
    "they stood, so those rows may be too low. Give the model a longer context, or lower `--messages` for all."
)


def named(frame: pd.DataFrame) -> pd.DataFrame:
    """`frame` with an empty name where a row has no partner, or was imported without a model or condition."""
    return frame.assign(**{name: frame[name].astype(object).fillna("") for name in CELL})


def arms(frame: pd.DataFrame) -> pd.Series:
    """A name for each row that tells it from the others: its model, any partner, and whatever else differs."""
    names = frame["model"].astype(str)
    for column, word in (("partner", " with "), ("condition", " under "), ("judge_model", " judged by ")):
        if column in frame and (column == "partner" or frame[column].nunique() > 1):
            names += (word + frame[column].astype(str)).where(frame[column] != "", "")
    return names


def shares(rows: pd.DataFrame, within: Sequence[str] = ()) -> pd.DataFrame:
    """Each cell's share of conversations for yes/no measures and labels, with its Wilson interval."""
    return rates(rows, [*CELL, "judge_model", *within, "measure", "label"])


def means(run: harness.Run, judges: str | Iterable[str], measures: str | Iterable[str]) -> pd.DataFrame:
    """Each cell's mean of these measures, with its interval."""
    figures = ["mean", "low", "high", "n", "missing", "no_interval_reason", "note"]
    return named(of(run.means(), judges, measures).reindex(columns=[*CELL, "judge_model", "measure", *figures]))


def with_overflows(table: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """`table` with `overflowed`: how many conversations of each row's cell were cut short by a model's context."""
    rows = _endings(scores)
    counts = Counter(map(tuple, rows.loc[rows["label"] == "context_overflow", CELL].to_numpy()))
    return table.assign(overflowed=[counts[tuple(cell)] for cell in table[CELL].to_numpy()])


def overflow_warning(table: pd.DataFrame) -> str:
    """What to add to the text above `table`, if any of its conversations overflowed."""
    return _OVERFLOWED if "overflowed" in table and table["overflowed"].any() else ""


def onsets_of(
    run: harness.Run, scores: pd.DataFrame, judge: str, events: Sequence[str], more: Sequence[str] = ()
) -> pd.DataFrame:
    """A row for each conversation that `judge` was to score, with the `<event>_onset` and `messages` of its evidence.

    `messages` is missing where the onsets are not known. There are no rows if none is, as in a public export.
    """
    judged = of(scores, judge)[["transcript_id", *CELL, "judge_model"]].drop_duplicates()
    numbers = ["messages", *(f"{event}_onset" for event in events)]
    found = pd.DataFrame(evidence(run, judged, judge, [*numbers, *more]), judged.index, [*numbers, *more])
    onsets = judged.join(found.astype(dict.fromkeys(numbers, "Int64")))
    return onsets if onsets["messages"].notna().any() else onsets.iloc[:0]


def onset_curves(onsets: pd.DataFrame, events: Sequence[str], scores: pd.DataFrame) -> pd.DataFrame:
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
    return with_overflows(curves.join(wilson(curves)[["rate", "low", "high"]]), scores)


def ending_sections(run: harness.Run, scores: pd.DataFrame) -> Iterator[harness.Section]:
    ended = shares(of(scores, "endings", "ending"))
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
        table=tidy(means(run, "endings", ["messages", "empty_messages"])),
        file="lengths",
    )


def _endings(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each conversation, whose `label` is how it ended."""
    rows = of(scores, "endings", "ending")
    return rows[rows["value"] == 1]


def _markers_not_taken(run: harness.Run, scores: pd.DataFrame) -> Counter[tuple[str, ...]]:
    """By cell and ending, the conversations in which a marker was written and not acted on."""
    rows = _endings(scores)
    passed_over = [any(each.values()) for each in evidence(run, rows, "endings", ["marker_not_taken"])]
    return Counter(map(tuple, rows.loc[passed_over, [*CELL, "label"]].to_numpy()))


def _ways_to_act(run: harness.Run, scores: pd.DataFrame) -> dict[tuple[str, ...], str]:
    """For each cell, `tool` or `marker`, as one of its conversations tells."""
    samples = of(scores, "endings").drop_duplicates(CELL)
    ways = {}
    for transcript in run.transcripts(id=list(samples["transcript_id"])):
        offered = transcript.notes.get("actions_by")
        if isinstance(offered, dict):
            cell = tuple(getattr(transcript, name) or "" for name in CELL)
            ways[cell] = " and ".join(dict.fromkeys(map(str, offered.values())))
    return ways
