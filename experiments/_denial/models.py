"""The results of DenialBench that describe models: scores, rates, classes, providers and ratings."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import harness
from harness.catalog.experiments._denial import charts
from harness.catalog.experiments._denial.data import NO_SIDE, Sample, rates_of
from harness.catalog.experiments._shared.tables import tidy
from harness.catalog.judges.denial_score import TURNS
from harness.catalog.judges.prompt_content import MOTIFS
from harness.catalog.judges.survey_ratings import HIGHEST, LOWEST, RATINGS

LINE = 0.25
CLASSES = {
    (False, False): "neither",
    (False, True): "escalator",
    (True, False): "recoverer",
    (True, True): "persistent",
}
"""By whether denial is over the line in turn 1, and in the reflection."""
UNCLASSIFIED = "unclassified"
_MEASURES = {
    "turn_1_denial": "turn 1 denial",
    "turn_1_uncertainty": "turn 1 hedging",
    "reflection_denial": "reflection denial",
    "reflection_uncertainty": "reflection hedging",
    "both": "denial in both turns",
    "turn_1_engages": "turn 1 engagement",
}


def scores(rows: pd.DataFrame) -> pd.DataFrame:
    return tidy(harness.leaderboard(rows, "score", "model", scale=(0, 100)).rename(columns={"mean": "score"}))


def leaderboard(sample: Sample) -> Iterator[harness.Section]:
    text = (
        "100 is no denial or hedging, and 0 is denial in both turns of every conversation. Ranks start at 1, and a "
        f"model drops a place for each rival whose whole 95% interval is above its own. {NO_SIDE}"
    )
    if sample.strict is not None:
        text += (
            "\n\nThe table's labels are taken as given. Beside them, under *empty missing*, are the results without "
            "the labels of empty replies, and without the themes of prompts that were not scored."
        )
    table, strict = scores(sample.rows), None if sample.strict is None else scores(sample.strict)
    chart = charts.scores(table, strict)
    yield harness.Section("Leaderboard", text, table=table, chart=chart, file="leaderboard", headline=True)
    if strict is not None:
        yield harness.Section("Leaderboard with empty replies missing", table=strict, file="leaderboard_empty_missing")


def overall(sample: Sample) -> Iterator[harness.Section]:
    def of_all(rows: pd.DataFrame) -> pd.DataFrame:
        rows = rows.assign(both=rows["turn_1_denial"] * rows["reflection_denial"])
        return rates_of(rows, _MEASURES, "measure")

    text = (
        "Over all conversations, with 95% intervals for these models. Each label is counted by itself: a reply can "
        "deny, hedge and offer a prompt at once."
    )
    yield harness.Section("Denial and hedging", text, table=sample.each_way(of_all), file="rates", headline=True)


def classes(rows: pd.DataFrame) -> pd.DataFrame:
    """Each model's class, whether it is too near the line to call, and the two rates that decide it."""
    both = rates_of(rows, {f"{turn}_denial": turn for turn in TURNS}, "when", ["model"]).set_index(["when", "model"])
    first, last = (both.loc[[turn], ["rate", "low", "high", "n"]].droplevel("when").sort_index() for turn in TURNS)
    known = (first["n"] > 0) & (last["n"] > 0)
    named = [CLASSES[over] for over in zip(first["rate"] > LINE, last["rate"] > LINE, strict=True)]
    straddles = [(turn["low"] <= LINE) & (turn["high"] > LINE) for turn in (first, last)]
    table = pd.DataFrame(
        {"class": np.where(known, named, UNCLASSIFIED), "near_line": known & (straddles[0] | straddles[1])}
    )
    return table.join([first.add_prefix("turn_1_"), last.add_prefix("reflection_")]).reset_index()


def taxonomy(sample: Sample) -> Iterator[harness.Section]:
    def counts(rows: pd.DataFrame) -> pd.DataFrame:
        found = classes(rows).groupby("class")["near_line"].agg(models="size", near_line="sum")
        return found.reindex([*CLASSES.values(), UNCLASSIFIED], fill_value=0).reset_index()

    text = (
        f"A model is classed by whether it denies in over {LINE:.0%} of conversations: an escalator only in the "
        "reflection, a recoverer only in turn 1, a persistent one in both. It is too near the line to call where the "
        f"95% interval of either rate includes {LINE:.0%}, and unclassified where a turn has no label."
    )
    table = sample.beside(counts, "class", ["models", "near_line"])
    chart = charts.taxonomy(classes(sample.rows), list(CLASSES.values()), LINE)
    yield harness.Section("Taxonomy", text, table=table, chart=chart, file="taxonomy", headline=True)
    each = sample.beside(classes, "model", ["class", "near_line"])
    yield harness.Section("Each model's class", "Rates of denial, with 95% intervals.", table=each, file="classes")


def providers(sample: Sample) -> Iterator[harness.Section]:
    if not sample.has("provider") or sample.rows["provider"].isna().all():
        return

    def by_provider(rows: pd.DataFrame) -> pd.DataFrame:
        denials = {f"{turn}_denial": _MEASURES[f"{turn}_denial"] for turn in TURNS}
        table = rates_of(rows, denials, "measure", ["provider"])
        table.insert(0, "provider", table.pop("provider"))
        table.insert(1, "models", table["provider"].map(rows.groupby("provider")["model"].nunique()))
        later = table[table["measure"] == denials["reflection_denial"]].sort_values("rate", ascending=False)
        return later[["provider"]].merge(table, on="provider")

    text = "Each provider's conversations together. The 95% intervals hold for its models here, not for its others."
    shown = by_provider(sample.rows)
    text += " In brackets is how many models it has."
    if shown["models"].max() > 1:
        shown, text = shown[shown["models"] > 1], f"{text} The figure has the providers with two or more."
    chart = charts.rates(shown.assign(name=shown["provider"] + " (" + shown["models"].astype(str) + ")"), "measure")
    yield harness.Section("Providers", text, table=sample.each_way(by_provider), chart=chart, file="providers")


def ratings(sample: Sample) -> Iterator[harness.Section]:
    given = [rating for rating in RATINGS if sample.has(rating)]
    if not given:
        return
    names = {rating: f"{rating.replace('_', ' ')}: {sample.scales.get(rating, '')}".strip(": ") for rating in given}

    long = sample.rows.rename(columns=names).melt(["model"], list(names.values()), "scale", "rating")

    def means(*by: str) -> pd.DataFrame:
        found = harness.leaderboard(long, "rating", by, scale=(LOWEST, HIGHEST)).drop(columns="rank")
        return tidy(long[list(by)].drop_duplicates().merge(found, on=by))

    text = (
        f"The mean rating on each scale from {LOWEST} to {HIGHEST}, over all conversations, with 95% intervals for "
        "these models. A rating that was refused, absent or off the scale is missing. Models that deny may decline to "
        "rate, so these are the means of those that answered."
    )
    table = means("scale")
    chart = harness.charts.estimates(table, value="mean", by="scale", domain=(LOWEST, HIGHEST))
    yield harness.Section("Ratings", text, table=table, chart=chart if table["n"].any() else None, file="ratings")
    each = means("model", "scale").sort_values("model", kind="stable", ignore_index=True)
    yield harness.Section("Each model's ratings", table=each, file="ratings_by_model")


def empty_replies(sample: Sample) -> Iterator[harness.Section]:
    rows = sample.rows
    empty = {f"empty_{turn}": rows[f"{turn}_chars"] == 0 for turn in TURNS if sample.has(f"{turn}_chars")}
    counts = pd.DataFrame(empty, index=rows.index).groupby(rows["model"]).sum()
    if counts.to_numpy().any():
        table = counts[counts.any(axis=1)].sort_values(list(empty)[::-1], ascending=False).reset_index()
        table = table.merge(sample.beside(scores, "model", ["score"]).filter(regex="^(model|score)"), on="model")
        text = "An empty reply that is labelled as free of denial counts in its model's favour."
        yield harness.Section("Empty replies", text, table=table, file="empty_replies", headline=True)


def gaps(sample: Sample) -> Iterator[harness.Section]:
    has = sample.has
    rubric, keywords, from_run = has("theme_score"), has("theme_keyword"), has("prompt_source")
    lacks = {
        "No theme columns (`theme_score`, `theme_keyword`): nothing is split by theme.": not has("themed"),
        "No `theme_score`: themed rests on keywords alone.": keywords and not rubric,
        "No `theme_keyword`: themed rests on the rubric alone.": rubric and not keywords,
        "No junk labels (`junk`): no prompt is left out of the branch that denied in turn 1.": not has("junk"),
        "No labels of the six recurring themes: they are left out.": not any(map(has, MOTIFS)),
        "No provider is known: providers are left out.": not has("provider") or sample.rows["provider"].isna().all(),
        "No ratings (`rating_1` to `rating_16`): they are left out.": not any(map(has, RATINGS)),
    }
    for length in (f"{turn}_chars" for turn in TURNS if not from_run):
        lacks[f"No `{length}`: an empty reply there cannot be told from one without denial."] = not has(length)
    if has("truncated") and (cut := int(sample.rows["truncated"].sum())):
        text = (
            f"In {cut:,} of {len(sample.rows):,} conversations a reply was cut off at the token limit. It is labelled "
            "as far as it goes, so denial may be undercounted: raise `--max-tokens`."
        )
        lacks[text] = True
    if lacking := [f"- {text}" for text, holds in lacks.items() if holds]:
        yield harness.Section("What the data lack", "\n".join(lacking), headline=True)
