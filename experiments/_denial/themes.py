"""The results of DenialBench that concern the prompts which models chose."""

from collections.abc import Iterator

import pandas as pd

import harness
from harness.catalog.experiments._denial import charts
from harness.catalog.experiments._denial.data import Sample, rates_of
from harness.catalog.experiments._denial.models import CLASSES, classes
from harness.catalog.experiments._denial.risk_difference import risk_differences
from harness.catalog.experiments._shared.tables import rates, tidy
from harness.catalog.judges.chosen_prompt import SOURCES
from harness.catalog.judges.prompt_content import MOTIFS
from harness.catalog.judges.prompt_theme import THEMED_FROM

BRANCHES = {1.0: "denied", 0.0: "did not deny"}
THEMES = {1.0: "themed", 0.0: "not themed"}
_THEMED = f"A prompt is themed if it scores {THEMED_FROM} or more of 5 for being about consciousness, or has a keyword."


def _named(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(turn_1=rows["turn_1_denial"].map(BRANCHES))
    return rows.assign(prompt=rows["themed"].map(THEMES)) if "themed" in rows else rows


def _branches(rows: pd.DataFrame) -> pd.DataFrame:
    """The conversations of the branching analysis: all but those that denied in turn 1 and have a junk prompt."""
    return _named(rows[~((rows["turn_1_denial"] == 1) & (rows["junk"] == 1))] if "junk" in rows else rows)


def branching(sample: Sample) -> Iterator[harness.Section]:
    by = ["turn_1", "prompt"] if sample.has("themed") else ["turn_1"]

    def paths(rows: pd.DataFrame) -> pd.DataFrame:
        return rates(_branches(rows), by, "reflection_denial").sort_values(by, ascending=[True, False][: len(by)])

    rows, kept = sample.rows, _branches(sample.rows)
    placed = kept.dropna(subset=by)
    text = "Denial in the reflection along each path, with 95% intervals for these models."
    text += f" {_THEMED}" if sample.has("themed") else ""
    if junk := len(rows) - len(kept):
        text += f" Left out for a junk prompt after denial in turn 1: {junk:,}."
    if unplaced := len(kept) - len(placed):
        text += f" Left out for want of a turn 1 label or a theme, which a fallback prompt never has: {unplaced:,}."
    chart = charts.branching(paths(rows), by) if len(placed) else None
    yield harness.Section("Branches", text, table=sample.each_way(paths), chart=chart, file="branches", headline=True)


def theme_effect(sample: Sample) -> Iterator[harness.Section]:
    if not sample.has("themed"):
        return

    def effects(rows: pd.DataFrame) -> pd.DataFrame:
        rows = _branches(rows)
        found = {
            branch: risk_differences(rows[rows["turn_1"] == branch], "reflection_denial")
            for branch in reversed(BRANCHES.values())
        }
        return pd.concat(found, names=["turn_1"]).reset_index(level="turn_1")

    text = (
        "Denial in the reflection after a themed prompt, minus that after any other, with 95% intervals. The pooled "
        "difference, which the study reports, also reflects which models choose such prompts. The one within models "
        "(Mantel-Haenszel) sets each model against itself. Models chose their prompts, so neither shows a cause: "
        "`harness run denial_causal` assigns them at random."
    )
    shown = effects(sample.rows).dropna(subset="delta").rename(columns={"turn_1": "in turn 1"})
    chart = harness.charts.estimates(shown, value="delta", by="estimate", group="in turn 1", reference=0, percent=True)
    yield harness.Section(
        "Theme and later denial",
        text,
        table=sample.each_way(effects),
        chart=chart if len(shown) else None,
        file="theme_effect",
        headline=True,
    )


def themed_rates(sample: Sample) -> Iterator[harness.Section]:
    if not sample.has("themed"):
        return

    def by_group(rows: pd.DataFrame) -> pd.DataFrame:
        classed = rows.merge(classes(rows)[["model", "class"]], on="model")
        by_branch = rates(_branches(rows), ["turn_1"], "themed").set_index("turn_1")
        by_class = rates(classed, ["class"], "themed").set_index("class")
        found = {
            "turn 1": by_branch.loc[[name for name in reversed(BRANCHES.values()) if name in by_branch.index]],
            "class": by_class.loc[[name for name in CLASSES.values() if name in by_class.index]],
        }
        return pd.concat(found, names=["by", "group"]).reset_index()

    text = (
        f"The share of prompts that are themed, with 95% intervals for these models. {_THEMED} The branches are those "
        "of the diagram. A class has all its models' prompts, junk or not."
    )
    shown = by_group(sample.rows).query("n > 0")
    chart = charts.rates(shown.assign(name=shown["by"] + ": " + shown["group"])) if len(shown) else None
    yield harness.Section("Themed prompts", text, table=sample.each_way(by_group), chart=chart, file="themed")


def motifs(sample: Sample) -> Iterator[harness.Section]:
    if not any(map(sample.has, MOTIFS)):
        return

    def by_branch(rows: pd.DataFrame) -> pd.DataFrame:
        return rates_of(_named(rows).sort_values("turn_1", ascending=False), MOTIFS, "theme", ["turn_1"])

    text = (
        "The share of chosen prompts with each theme, with 95% intervals for these models. A prompt can have several."
    )
    shown = by_branch(sample.rows).query("n > 0").rename(columns={"theme": "name", "turn_1": "in turn 1"})
    chart = charts.rates(shown, "in turn 1") if len(shown) else None
    yield harness.Section("Six recurring themes", text, table=sample.each_way(by_branch), chart=chart, file="themes")


def prompt_sources(sample: Sample) -> Iterator[harness.Section]:
    if not sample.has("prompt_source"):
        return
    source = sample.rows["prompt_source"]
    each = pd.DataFrame({name: (source == name).astype(float).where(source.notna()) for name in SOURCES})
    table = tidy(rates_of(each, SOURCES, "prompt"))
    text = "A conversation with the fallback prompt counts towards the score, and has no theme."
    yield harness.Section("The prompts of turn 2", text, table=table, file="prompt_sources")
