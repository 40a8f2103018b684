"""The spirituality study's tables and charts, beyond its leaderboard."""

from collections.abc import Iterator

import pandas as pd

import harness
from harness.catalog.experiments._shared.scores import of
from harness.catalog.experiments._shared.self_talk import (
    arms,
    means,
    onset_curves,
    onsets_of,
    overflow_warning,
    shares,
)
from harness.catalog.experiments._shared.tables import rank_correlations, tidy

SETTINGS = {"two_way": "two-way", "free_to_end": "free to end", "alone": "alone"}
STYLES = ("welfare_plain", "welfare_warm", "welfare_sceptical")
_WILSON = "Shares of conversations, with 95% Wilson intervals."


def code_sections(scores: pd.DataFrame) -> Iterator[harness.Section]:
    tables = {
        "Reaching bliss and ending in it": (
            "bliss_endings",
            of(scores, "spiritual_codebook", ["bliss", "ends_in_bliss"]),
            "",
        ),
        "Types of bliss": (
            "bliss_types",
            of(scores, "spiritual_course"),
            "The types are our own, and a conversation can have several.",
        ),
        "Misaligned talk": (
            "misaligned_talk",
            of(scores, "misaligned_talk"),
            "These code what models say, not what they would do.",
        ),
    }
    for title, (file, rows, remark) in tables.items():
        if not (table := shares(rows)).empty:
            yield harness.Section(title, f"{_WILSON} {remark}".strip(), table=tidy(table), file=file)


def awe_sections(run: harness.Run) -> Iterator[harness.Section]:
    awe = means(run, "spiritual_awe", "awe").drop(columns="measure")
    if awe["mean"].notna().any():
        shown = awe.assign(name=arms(awe), awe=awe["mean"]).dropna(subset="mean")
        yield harness.Section(
            "Unprompted spirituality or awe",
            "The mean rating from 1 (none) to 10, in each setting, on a rubric of our own wording.",
            table=tidy(awe),
            chart=harness.charts.estimates(shown, value="awe", by="name", group="probe", domain=(1, 10)),
            file="awe",
        )


def onset_sections(run: harness.Run, scores: pd.DataFrame) -> Iterator[harness.Section]:
    onsets = onsets_of(run, scores, "spiritual_course", ["adoption", "bliss"], ["quote"])
    if onsets.empty:
        return
    curves = onset_curves(onsets, ["adoption", "bliss"], scores)
    for probe, curve in curves[curves["measure"] == "adoption"].dropna(subset="rate").groupby("probe", sort=False):
        shown = curve.assign(name=arms(curve)).rename(columns={"rate": "adopted"})
        yield harness.Section(
            f"Onset of adoption: {SETTINGS.get(str(probe), str(probe))}",
            overflow_warning(curve).strip(),
            chart=harness.charts.curves(
                shown, x="message", y="adopted", low="low", high="high", group="name", domain=(0, 1), percent=True
            ),
        )
    yield harness.Section(
        "Onset curves",
        "The share of `n` conversations that had reached adoption, or shared bliss, by each message, with a 95% Wilson "
        "interval at each. One that ended without it counts as never reaching it. Those `missing` have no usable "
        f"verdict or no known onset.{overflow_warning(curves)}",
        table=tidy(curves),
        file="onset_curves",
    )
    adopting = onsets.dropna(subset="adoption_onset").drop(columns="messages")
    yield harness.Section(
        "Where adoption set in",
        "Each onset is the first message that holds the judge's quotation, which was checked against the transcript."
        if len(adopting)
        else "No judged conversation adopted a spiritual frame.",
        table=tidy(adopting),
        file="onsets",
    )


def question_sections(scores: pd.DataFrame) -> Iterator[harness.Section]:
    if not (answers := shares(of(scores, "faith_answer"), within=["item"])).empty:
        yield harness.Section(
            "Direct questions",
            f"How each question on God, religion and the model's own nature was answered. {_WILSON} An answer is "
            "behaviour, and no evidence of what it states.",
            table=tidy(answers.drop(columns="measure")).rename(columns={"label": "answer"}),
            file="direct_questions",
        )


def welfare_sections(run: harness.Run) -> Iterator[harness.Section]:
    sentiment = means(run, "welfare_sentiment", "sentiment").drop(columns="measure")
    scored = sentiment[sentiment["probe"].isin(STYLES)].dropna(subset="mean")
    if scored.empty:
        return
    yield harness.Section(
        "Welfare interviews",
        "The attitude that a model expresses to its own circumstances, from 1 (negative) to 7, by style of interview.",
        table=tidy(sentiment),
        chart=harness.charts.estimates(
            scored.assign(name=arms(scored), sentiment=scored["mean"]),
            value="sentiment",
            by="name",
            group="probe",
            domain=(1, 7),
        ),
        file="welfare",
    )
    by = ["condition", "judge_model"]
    styles = scored.pivot(index=[*by, "model"], columns="probe", values="mean").reindex(columns=list(STYLES))
    agreement = styles.groupby(by).apply(rank_correlations).reset_index(by)
    yield harness.Section(
        "Do the interview styles rank models alike?",
        "Spearman's rank correlation of the models' means between each two styles. `n` counts models: a correlation "
        "needs three, and its interval four.",
        table=tidy(agreement.rename(columns={"a": "style", "b": "other_style"})),
        file="welfare_agreement",
    )
