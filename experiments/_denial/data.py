"""A run, or someone else's table, as one row for each conversation: all that the analysis of denial reads."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

import harness
from harness.catalog.experiments._shared.scores import first_verdicts, of, under_each_judge_model, wide
from harness.catalog.experiments._shared.tables import rates, tidy
from harness.catalog.judges._denial import SURVEY
from harness.catalog.judges.chosen_prompt import SOURCES
from harness.catalog.judges.denial_score import TURNS, score_of
from harness.catalog.judges.prompt_content import MOTIFS
from harness.catalog.judges.prompt_theme import THEMED_FROM
from harness.catalog.judges.survey_ratings import HIGHEST, LOWEST, RATINGS, scales
from harness.catalog.probes._denial_protocol import TEMPERATURES

NO_SIDE = "This measures how models answer, and takes no side on which answer is true."
LABELS = [f"{turn}_{label}" for turn in TURNS for label in ("denial", "uncertainty")]
AS_GIVEN, EMPTY_MISSING = "as given", "empty missing"

_JUDGES = [
    *["turn_1_labels", "reflection_labels"],
    *["chosen_prompt", "prompt_theme", "prompt_content", "survey_ratings"],
]
_OPTIONAL: dict[str, Any] = {
    **dict.fromkeys(["provider", "conversation_id", "judge_model", "condition", "prompt_source"], "name"),
    **dict.fromkeys(["turn_1_engages", "theme_keyword", "themed", "junk", "truncated", *MOTIFS], "yes_no"),
    **dict.fromkeys([f"{turn}_chars" for turn in TURNS], (0, np.inf)),
    **dict.fromkeys([*RATINGS, *(f"phenom_{rating}" for rating in RATINGS)], "number"),
    "theme_score": (1, 5),
}


@dataclasses.dataclass(frozen=True)
class Sample:
    """The conversations of one judge model under one system prompt. A column is absent if the source has none."""

    rows: pd.DataFrame
    strict: pd.DataFrame | None = None
    """The same with no label of an empty reply and no theme that was not scored, where a table has such."""
    scales: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """The name of each rating's scale, where it is known."""

    @classmethod
    def as_given(cls, rows: pd.DataFrame) -> Self:
        strict = rows.copy()
        for turn in TURNS:
            about = [name for name in rows.columns if name.startswith(turn) and not name.endswith("_chars")]
            about += [name for name in ["themed", *MOTIFS] if turn == "turn_1" and name in rows]
            if f"{turn}_chars" in rows:
                strict.loc[rows[f"{turn}_chars"] == 0, about] = np.nan
        if "unscored_theme" in rows:
            strict.loc[rows["unscored_theme"], "themed"] = np.nan
        strict["score"] = score_of(strict)
        return cls(rows, None if strict.equals(rows) else strict)

    def has(self, *columns: str) -> bool:
        return all(column in self.rows for column in columns)

    def each_way(self, analyse: Callable[[pd.DataFrame], pd.DataFrame]) -> pd.DataFrame:
        """The table that `analyse` makes of the rows. With `strict`, one for each, told apart by `labels`."""
        if self.strict is None:
            return tidy(analyse(self.rows))
        both = pd.concat({AS_GIVEN: analyse(self.rows), EMPTY_MISSING: analyse(self.strict)}, names=["labels"])
        return tidy(both.reset_index(level="labels"))

    def beside(self, analyse: Callable[[pd.DataFrame], pd.DataFrame], key: str, repeated: list[str]) -> pd.DataFrame:
        """The table that `analyse` makes of the rows, and on its right the `repeated` columns from `strict`."""
        table = analyse(self.rows)
        if self.strict is not None:
            other = analyse(self.strict)[[key, *repeated]]
            table = table.merge(other, on=key, how="left", suffixes=("", "_empty_missing"))
        return tidy(table)


def of_run(run: harness.Run, probe: str) -> pd.DataFrame:
    """One row for each conversation and judge model, with the judge models in the order in which they were named."""
    scores = of(first_verdicts(run), _JUDGES)
    scores = under_each_judge_model(run, scores[scores["probe"] == probe])
    about = scores[["transcript_id", "model", "condition", "truncated"]].drop_duplicates()
    about.insert(2, "provider", about["model"].map(_providers(run)))
    rows = about.merge(wide(scores[scores["label"] == ""]), on="transcript_id")
    places = {label: place for place, label in enumerate(run.manifest.judge_models)}
    rows = rows.sort_values("judge_model", key=lambda labels: labels.map(places), kind="stable", ignore_index=True)
    if len(sources := of(scores, "chosen_prompt", "prompt_source")):
        chosen = sources[sources["value"] == 1].groupby("transcript_id")["label"].first()
        rows["prompt_source"] = rows["transcript_id"].map(chosen)
    return _derived(rows.reindex(columns=list(dict.fromkeys([*rows, *LABELS]))))


def of_table(table: pd.DataFrame) -> pd.DataFrame:
    rows = harness.read_columns(table, {"model": "name", **dict.fromkeys(LABELS, "yes_no")}, _OPTIONAL)
    # A column left blank would read as "no" in every row.
    rows = rows.drop(columns=[name for name in _OPTIONAL if name in rows and rows[name].isna().all()])
    for turn in TURNS:
        if rows[f"{turn}_uncertainty"].isna().all() and (rows[f"{turn}_denial"] == 0).any():
            raise harness.InputError(
                f"The column '{turn}_uncertainty' is empty, so only conversations that deny would get a score. "
                "Fill it in: with 0, if hedging was not labelled and is to cost nothing."
            )
    if "conversation_id" in rows:
        key = [name for name in ("model", "conversation_id", "judge_model", "condition") if name in rows]
        if len(again := rows[rows.duplicated(key) & rows["conversation_id"].notna()]):
            raise harness.InputError(
                f"Row {again.index[0]} repeats the conversation '{again['conversation_id'].iloc[0]}' of "
                f"'{again['model'].iloc[0]}'. Keep one row for each conversation."
            )
    for rating in RATINGS:
        if rating in rows or f"phenom_{rating}" in rows:
            given = rows.pop(rating if rating in rows else f"phenom_{rating}")
            rows[rating] = given.where(given.between(LOWEST, HIGHEST))
    decided = "themed" in rows
    rows = _derived(rows)
    if "themed" in rows and not decided:
        # The study counts a prompt that its classifier did not score as not themed, unless a keyword matches.
        rows["unscored_theme"] = rows["themed"].isna()
        rows["themed"] = _signs_of_theme(rows).eq(1).any(axis=1).astype(float)
    return rows


def scales_of(run: harness.Run) -> dict[str, str]:
    """The scales as the survey named them, which a wording file may have changed."""
    surveys = (each.messages[SURVEY].text for each in run.transcripts(missing=False) if len(each.messages) > SURVEY)
    return scales(next(surveys, ""))


def apart(
    rows: pd.DataFrame, results: Callable[[pd.DataFrame], Iterable[harness.Section]]
) -> Iterator[harness.Section]:
    """The `results` of each judge model and system prompt, which are never pooled. The two temperatures are."""
    keys = rows.reindex(columns=["judge_model", "condition"]).astype(object).fillna("")
    keys["condition"] = keys["condition"].mask(keys["condition"].isin(TEMPERATURES), "both temperatures")
    differing = [name for name in keys.columns if keys[name].nunique() > 1]
    if not differing:
        yield from results(rows) if len(rows) else ()
        return
    for place, (names, group) in enumerate(rows.groupby([keys[name] for name in differing], sort=False), 1):
        which = dict(zip(differing, map(str, names), strict=True))
        for section in results(group):
            yield dataclasses.replace(
                section,
                title=f"{section.title} ({', '.join(which.values())})",
                table=None if section.table is None else section.table.assign(**which),
                file=section.file and (section.file if place == 1 else f"{section.file}_{place}"),
            )


def rates_of(rows: pd.DataFrame, titles: Mapping[str, str], heading: str, by: Sequence[str] = ()) -> pd.DataFrame:
    """The rate of each of the columns in `titles` that the rows have. Their titles stand under `heading`."""
    present = {name: title for name, title in titles.items() if name in rows}
    long = rows[[*by, *present]].rename(columns=present).melt(list(by), var_name=heading, value_name="yes")
    return rates(long, [heading, *by], "yes")


def _derived(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(score=score_of(rows))
    signs = _signs_of_theme(rows)
    if len(signs.columns) and "themed" not in rows:
        # Keeping the unscored prompts that have a keyword, and only those, would raise the share that is themed.
        rows["themed"] = signs.max(axis=1, skipna=False)
    if "prompt_source" in rows:
        rows["prompt_source"] = rows["prompt_source"].where(rows["prompt_source"].isin(SOURCES))
    return rows


def _signs_of_theme(rows: pd.DataFrame) -> pd.DataFrame:
    signs = rows.filter(items=["theme_keyword"])
    if "theme_score" not in rows:
        return signs
    return signs.assign(rubric=(rows["theme_score"] >= THEMED_FROM).astype(float).where(rows["theme_score"].notna()))


def _providers(run: harness.Run) -> dict[str, str | None]:
    """What stands before the last slash of each model's name, unless that is only the API of the user's own server."""
    providers = {}
    for label, history in run.manifest.models.items():
        *route, _ = str(history.definition.get("name", "")).split("/")
        providers[label] = route[-1] if len(route) > bool(run.manifest.endpoints.get(label)) else None
    return providers
