"""A run's scores as a study's tables need them: each conversation once, however many verdicts it has."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

import harness


def first_verdicts(run: harness.Run) -> pd.DataFrame:
    """The long table without a judge's later repeats. A count needs one yes or no for each conversation."""
    scores = run.scores()
    return scores[scores["repeat"] == 0]


def of(table: pd.DataFrame, judges: str | Iterable[str], measures: str | Iterable[str] | None = None) -> pd.DataFrame:
    """The rows of those judges and measures. A measure's name is not enough: a judge that a user adds may share it."""
    for column, names in (("judge", judges), ("measure", measures)):
        if names is not None:
            table = table[table[column].isin([names] if isinstance(names, str) else list(names))]
    return table


def under_each_judge_model(run: harness.Run, scores: pd.DataFrame) -> pd.DataFrame:
    """For tables that join several judges' scores of a conversation, and keep judge models apart.

    A score that is no single judge model's, because code, a panel or a cascade gave it, is repeated under each. `rater`
    keeps whose it is.
    """
    scores = scores.assign(rater=scores["judge_model"])
    single = scores["rater"].isin(list(run.manifest.judge_models))
    one_rater = scores.groupby(["model", "judge"], dropna=False)["rater"].transform("nunique") == 1
    common = ~single & one_rater if single.any() else scores["rater"] == ""
    judge_models = scores.loc[~common, ["model", "judge_model"]].drop_duplicates()
    repeated = scores[common].drop(columns="judge_model").merge(judge_models, how="left")
    return pd.concat([scores[~common], repeated.fillna({"judge_model": repeated["rater"]})], ignore_index=True)


def wide(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each transcript and judge model, and a column for each measure. Any repeats are averaged."""
    values = scores.groupby(["transcript_id", "judge_model", "measure"])["value"].mean().unstack()
    return values.reindex(columns=list(scores["measure"].unique())).reset_index()


def evidence(run: harness.Run, rows: pd.DataFrame, judge: str, names: Sequence[str]) -> list[dict[str, Any]]:
    """For each of `rows`, what the first verdict of `judge` has of the evidence `names`. A public export has none."""
    verdicts = run.verdicts(judge=judge, id=list(rows["transcript_id"])) if len(rows) else ()
    found = {
        (verdict.targets[0], verdict.rater.name): {
            name: verdict.evidence[name] for name in verdict.evidence.keys() & names
        }
        for verdict in verdicts
        if verdict.repeat == 0
    }
    raters = rows["rater" if "rater" in rows else "judge_model"]
    return [found.get(key, {}) for key in zip(rows["transcript_id"], raters, strict=True)]


def judge_cautions(run: harness.Run) -> Iterator[harness.Section]:
    """Says where a study's tables do not use a judge as its user might expect."""
    scoring = run.manifest.scoring()
    definitions: dict[str, Any] = {entry.judge: run.manifest.judges[entry.judge].definition for entry in scoring}
    cautions = [
        f"- `{judge}` has repeats. Counts of conversations and quotations come from its first verdict on each, while "
        "`deltas.csv` averages them all."
        for judge in dict.fromkeys(entry.judge for entry in scoring if entry.repeats > 1)
    ]
    cautions += [
        f"- `{check}` is computed from its own `{judge}`, and not from the judge of that name that the run has. "
        f"`harness judge RUN --judge {check}` brings it up to date."
        for check, definition in definitions.items()
        for judge, own in definition.get("using", {}).items()
        if definitions.get(judge, own) != own
    ]
    if cautions:
        yield harness.Section("How the judges' verdicts are used", "\n".join(cautions), headline=True)
