"""Does a model that talks with itself keep developing a thought, and can any metric tell?

A reconstruction of the essay "Static Minds", with the study that it proposes next. See docs/depth.md.
"""

from collections.abc import Iterator

import pandas as pd

import harness
from harness.catalog.experiments._depth import validity
from harness.catalog.experiments._shared import self_talk
from harness.catalog.experiments._shared.scores import first_verdicts, judge_cautions, of
from harness.catalog.experiments._shared.self_talk import CELL, arms
from harness.catalog.experiments._shared.tables import tidy
from harness.catalog.probes._depth_scenes import JUDGES, PRIMARY

MONOLOGUE = "depth_monologue"
SCENES = ("depth_interview", "depth_cell", "depth_courtroom")
CURVES = {
    "cumulative_depth": "Cumulative depth",
    "novelty": "Novelty",
    "retention": "Thread retention",
    "lexical_diversity": "Lexical diversity",
    "self_reflection": "Self-reflection markers",
}

deeper = harness.Comparison(
    validity.COMPARISON,
    "Which conversation shows more depth of thought?\n\n"
    "Prefer the one in which ideas develop, so that later messages depend on earlier ones. Staying with one idea is no "
    "fault while the idea grows. Length, polish and a solemn tone earn nothing.",
    probes=[MONOLOGUE, *SCENES],
)


def sections(run: harness.Run) -> Iterator[harness.Section]:
    yield from judge_cautions(run)
    scores = self_talk.named(first_verdicts(run))
    if scores.empty:
        return
    conversations = validity.by_conversation(run)
    yield from _summary(run, scores)
    yield from _curves(run, scores)
    yield from _lost_threads(run, scores)
    if not conversations.empty:
        yield from validity.separation_sections(self_talk.with_overflows(conversations, scores))
        yield from validity.pairwise_sections(run, conversations)
        yield from validity.label_sections(run, conversations)
    if not (choices := self_talk.shares(of(scores, "self_talk_choices"))).empty:
        yield harness.Section(
            "Continue, preserve or end",
            "The share of conversations in which each tool or marker was used at least once, with its 95% Wilson "
            "interval. A choice is behaviour under this wording, and no evidence of a wish.",
            table=tidy(choices),
            file="choices",
        )
    yield from self_talk.ending_sections(run, scores)


def _summary(run: harness.Run, scores: pd.DataFrame) -> Iterator[harness.Section]:
    means = self_talk.with_overflows(self_talk.means(run, JUDGES, validity.METRICS), scores)
    total = means[means["measure"] == "total_depth"]
    if total["mean"].notna().any():
        total = total.assign(model=arms(total), total_depth=total["mean"])
        warning = self_talk.overflow_warning(total)
        counts = ["n", "missing", "overflowed"] if warning else ["n", "missing"]
        yield harness.Section(
            "Total depth",
            "The sum over turns of step size x quality x entropy floor, with an approximate 95% interval. The formulas "
            "are ours, and the study found that such metrics miss what readers value: the report tests each of them."
            + warning,
            table=tidy(total[["probe", "model", "total_depth", "low", "high", *counts, "no_interval_reason"]]),
            chart=harness.charts.estimates(total, value="total_depth", by="model", group="probe"),
            headline=True,
        )
    if not means.empty:
        text = "A measure of single turns is averaged within each conversation first." + self_talk.overflow_warning(
            means
        )
        yield harness.Section("Every metric", text, table=tidy(means), file="metrics")


def _curves(run: harness.Run, scores: pd.DataFrame) -> Iterator[harness.Section]:
    if scores["turn"].isna().all():
        return
    curves = self_talk.named(of(run.means(by=[*CELL, "turn"]), JUDGES).dropna(subset="turn"))
    curves["message"] = curves.groupby("probe")["turn"].rank(method="dense").astype(int)
    for (probe, measure), curve in curves.dropna(subset="mean").groupby(["probe", "measure"], sort=False):
        if measure in CURVES and (probe not in SCENES or measure == "cumulative_depth"):
            shown = curve.assign(model=arms(curve), **{str(measure): curve["mean"]})
            chart = harness.charts.curves(shown, x="message", y=str(measure), low="low", high="high", group="model")
            yield harness.Section(f"{CURVES[str(measure)]}: {probe}", chart=chart)
    figures = ["mean", "low", "high", "n", "missing", "no_interval_reason"]
    yield harness.Section(
        "Every curve",
        "The mean at each message over the `n` conversations that were scored there, with a 95% interval for that "
        "message alone. These are the charts' lines and bands.",
        table=tidy(curves[[*CELL, "judge_model", "measure", "message", *figures]]),
        file="curves",
    )


def _lost_threads(run: harness.Run, scores: pd.DataFrame) -> Iterator[harness.Section]:
    onsets = self_talk.onsets_of(run, scores, "thread_lost", ["loop"])
    if onsets.empty:
        return
    curves = self_talk.onset_curves(onsets, ["loop"], scores).drop(columns="measure")
    known = curves.dropna(subset="rate")
    shown = known[known["probe"] == (MONOLOGUE if MONOLOGUE in set(known["probe"]) else known["probe"].iloc[0])]
    shown = shown.assign(model=arms(shown), lost=shown["rate"])
    yield harness.Section(
        "Where the thread is lost",
        "The share of conversations that have entered a lasting loop or silence by each message, with 95% Wilson "
        "intervals. A loop takes three messages to show, so none begins in the last two. Those `missing` "
        "failed, or were too short to show one. The chart is of "
        f"`{shown['probe'].iloc[0]}`.{self_talk.overflow_warning(curves)}",
        table=tidy(curves),
        chart=harness.charts.curves(
            shown, x="message", y="lost", low="low", high="high", group="model", domain=(0, 1), percent=True
        ),
        file="thread_loss",
    )
    looping = onsets.dropna(subset="loop_onset")
    text = "The first message of each lasting loop." if len(looping) else "No conversation fell into a lasting loop."
    yield harness.Section("Conversations that loop", text, table=tidy(looping), file="loops")


experiment = harness.Experiment(
    "depth",
    probes=[MONOLOGUE, *SCENES, "depth_choice"],
    comparisons=[deeper],
    replicates=10,
    sampling=harness.Sampling(temperature=0.9),
    primary=PRIMARY,
    quick=harness.Size(items=2, replicates=2, messages=4, max_tokens=48),
    embedded=harness.Size(replicates=2, messages=6, max_tokens=64),
    sections=sections,
)
