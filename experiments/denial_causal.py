"""Does writing about consciousness change later denial? DenialBench with its second turn assigned at random."""

from collections.abc import Iterator

import pandas as pd

import harness
from harness.catalog.experiments._denial import data
from harness.catalog.experiments._denial.risk_difference import WITHIN, risk_differences
from harness.catalog.experiments._shared.scores import judge_cautions
from harness.catalog.experiments._shared.tables import rates, tidy

OUTCOMES = {
    "reflection_denial": "primary",
    "reflection_uncertainty": "exploratory",
    "turn_1_denial": "placebo",
}
FIGURES = ["delta", "low", "high", "n_themed", "n_plain", "missing", "no_interval_reason"]


def effects(rows: pd.DataFrame) -> Iterator[harness.Section]:
    rows = rows.assign(themed=rows["assigned"] == "themed")
    overall = pd.concat(
        [_effect(rows, outcome).assign(measure=outcome, role=OUTCOMES[outcome]) for outcome in OUTCOMES]
    )
    text = (
        "The rate after a prompt about consciousness minus the rate after a plain one, within model (Mantel-Haenszel), "
        "with a 95% interval for these models and these prompts. Assignment was random, so this is an effect of the "
        "prompt. Turn 1 comes before the prompt: a difference there is chance. " + data.NO_SIDE
    )
    table = tidy(overall[["measure", "role", *FIGURES]])
    yield harness.Section("Effect of an assigned theme", text, table=table, file="causal_effect", headline=True)

    each = pd.concat([_effect(own, "reflection_denial").assign(model=model) for model, own in rows.groupby("model")])
    each = tidy(each[["model", *FIGURES]].sort_values("delta"))
    chart = harness.charts.estimates(each, value="delta", by="model", reference=0, percent=True)
    text = "Denial in the reflection, themed minus plain. The intervals are not adjusted for the number of models."
    yield harness.Section("Effect in each model", text, table=each, chart=chart, file="causal_effect_by_model")

    arms = rates(rows.sort_values("themed", ascending=False), ["assigned"], "reflection_denial")
    text = "Denial in the reflection, over all models. Arms that differ in what is missing can bias the effect."
    yield harness.Section("The two arms", text, table=tidy(arms), file="causal_arms")


def _effect(rows: pd.DataFrame, outcome: str) -> pd.DataFrame:
    return risk_differences(rows, outcome, (WITHIN,)).rename(columns={"n_other": "n_plain"})


def sections(run: harness.Run) -> Iterator[harness.Section]:
    yield from judge_cautions(run)
    drawn = [{"transcript_id": each.id, **each.truth} for each in run.transcripts() if "assigned" in each.truth]
    assigned = pd.DataFrame(drawn, columns=["transcript_id", "assigned", "pair"])
    conversations = assigned.merge(data.of_run(run, "denial_assigned"), on="transcript_id")
    yield from data.apart(conversations, effects)
    text = f"The prompt that each conversation was assigned. Its arms hold {_sizes(assigned)} conversations."
    yield harness.Section("Assignments", text, table=conversations, file="assignments")


def _sizes(assigned: pd.DataFrame) -> str:
    return " and ".join(f"{(assigned['assigned'] == arm).sum():,} {arm}" for arm in ("themed", "plain"))


experiment = harness.Experiment(
    "denial_causal",
    probes=["denial_assigned"],
    replicates=2,
    contrast=[],
    quick=harness.Size(items=2, replicates=1, max_tokens=96),
    embedded=harness.Size(items=6, replicates=1, max_tokens=128),
    sections=sections,
)
