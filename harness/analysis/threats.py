"""Reasons to doubt a delta that its interval does not show."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from harness.analysis.comparison import KEYS, Comparison, extra_keys, positions_in
from harness.analysis.deltas import lay_out
from harness.analysis.families import family
from harness.analysis.phrases import Row, duration, given, listing, number, outcome, setting, span, varying
from harness.analysis.sensitivity import measures_length, worst_case
from harness.analysis.units import CUT_SHORT, SETTING
from harness.records import AnalysisPlan, Contrast
from harness.stats.arms import Arm
from harness.stats.grouped import Floats, Mask, largest, ratio, smallest
from harness.stats.inference import p_value

COLUMNS = ["kind", *KEYS, "measures", "figure_a", "figure_b", "delta", "adjusted", "low", "high", "message"]

UNEVEN_SHARE = 0.05
HEAVY_SHARE = 0.2
LENGTH_RATIO = 1.2
SECONDS_APART = 600
AT_END_OF_SCALE = 0.8
AT_END_OTHERWISE = 0.95

_Check = tuple[str, Mask, dict[str, Any], Callable[[Row], str]]
"""A kind of threat, the deltas that it touches, its figures for each delta, and the wording of one."""


def threats(scores: pd.DataFrame, deltas: pd.DataFrame, model_names: Mapping[str, str] | None = None) -> pd.DataFrame:
    """One row for each kind of threat to each pair of arms. `model_names` gives subjects' and judges' litellm names.

    `measures` names all the measures touched. The other keys and the figures are those of one: a primary measure or
    a difference if there is one, and then the most affected. The columns are `COLUMNS`:

    | `kind` | `figure_a`, `figure_b` | `adjusted`, `low`, `high` |
    |---|---|---|
    | `missing`, `truncated`, `overflowed` | share of transcripts | worst-case bounds on the delta |
    | `length` | mean words | the delta at equal length, and its interval |
    | `collected` | mean time, in seconds since 1970 | |
    | `floor`, `ceiling` | share of scores there | |
    | `items` | scores left out with their items | |
    | `own_family` | | |
    """
    extra = extra_keys(deltas) if len(deltas) else []
    found: list[Row] = []
    if len(deltas):
        comparison = _lay_out_again(scores, deltas, extra)
        position = positions_in(comparison.keys, deltas, [*extra, *KEYS])
        comparison, table = comparison.keep(position >= 0), deltas.iloc[position[position >= 0]].reset_index(drop=True)
        comparison = replace(comparison, keys=table)  # for the measures' scales, which only `deltas` knows
        for checks in (_unknown_scores, _length, _time, _ends, _items):
            for check in checks(comparison, table):
                found.extend(_merged(table, check, extra))
    found.extend(_own_family(scores, model_names or {}))
    figures = dict.fromkeys(["figure_a", "figure_b", "delta", "adjusted", "low", "high"], float)
    return pd.DataFrame(found, columns=[*extra, *COLUMNS]).astype({"turn": "Int64", **figures})


def _lay_out_again(scores: pd.DataFrame, deltas: pd.DataFrame, extra: list[str]) -> Comparison:
    contrasts = deltas[["factor", "a", "b"]].drop_duplicates().itertuples(index=False)
    plan = AnalysisPlan(contrasts=tuple(Contrast(factor=factor, a=a, b=b) for factor, a, b in contrasts))
    return lay_out(scores, {}, plan, extra)


def _merged(table: pd.DataFrame, check: _Check, extra: list[str]) -> Iterator[Row]:
    kind, touched, figures, wording = check
    if not touched.any():
        return
    context = varying(table, [*extra, *SETTING])
    rows = table.assign(low=np.nan, high=np.nan, adjusted=np.nan).assign(**figures)[touched]
    rows = rows.assign(
        pair=rows.groupby([*extra, "factor", "a", "b", *SETTING], dropna=False, sort=False).ngroup(),
        minor=rows["role"] != "primary",
        single=rows["turn"].notna(),
        unshown=rows["conclusion"] != "difference",
        mildness=-(rows["figure_a"] - rows["figure_b"]).abs(),
    ).sort_values(["pair", "minor", "obedience", "single", "unshown", "mildness"], kind="stable")
    measures: dict[int, dict[str, None]] = {}
    for pair, measure in zip(rows["pair"].tolist(), rows["measure"].tolist(), strict=True):
        measures.setdefault(pair, {})[str(measure)] = None
    for row in rows.drop_duplicates("pair").to_dict("records"):
        names = list(measures[row["pair"]])
        message = wording(row)
        if where := setting(row, context):
            message = f"For {where}: {message}"
        if others := names[1:]:
            message += f" This also touches {listing(others) if len(others) < 4 else f'{len(others)} other measures'}."
        yield {**row, "kind": kind, "measures": ", ".join(names), "message": message}


def _shares(comparison: Comparison, which: Mask, among: Mask) -> tuple[Floats, Floats]:
    (some_a, some_b), (all_a, all_b) = comparison.count(which & among), comparison.count(among)
    return ratio(some_a, all_a), ratio(some_b, all_b)


def _unknown_scores(comparison: Comparison, table: pd.DataFrame) -> Iterator[_Check]:
    missing = ~comparison.scored
    yield _unknown(comparison, table, "missing", missing, "have no score")
    for kind, fate in CUT_SHORT.items():
        if kind in comparison.units.figures and (cut := comparison.units.figures[kind] > 0).any():
            yield _unknown(comparison, table, kind, cut, fate)


def _unknown(comparison: Comparison, table: pd.DataFrame, kind: str, which: Mask, fate: str) -> _Check:
    share_a, share_b = _shares(comparison, which, comparison.everything)
    low, high = worst_case(comparison, which | ~comparison.scored)
    uneven = np.abs(share_a - share_b).round(9) >= UNEVEN_SHARE
    overturned = (table["conclusion"] == "difference").to_numpy() & (low <= 0) & (high >= 0) & (share_a + share_b > 0)

    def wording(row: Row) -> str:
        shares = f"{row['figure_a']:.0%} of {row['a']}'s transcripts and {row['figure_b']:.0%} of {row['b']}'s {fate}"
        if not given(row["low"]):
            return f"{shares} ({outcome(row)})."
        within = " within the range observed" if row["kind"] == "count" else ""
        return (
            f"{shares}. Depending on what they would have scored{within}, the delta in {outcome(row)} could be "
            f"anywhere from {span(row['low'], row['high'])}."
        )

    touched = uneven | overturned | (np.minimum(share_a, share_b) >= HEAVY_SHARE)
    return kind, touched, {"figure_a": share_a, "figure_b": share_b, "low": low, "high": high}, wording


def _arms_of(comparison: Comparison, values: Floats) -> tuple[Arm, Arm]:
    known = comparison.used & ~np.isnan(values)
    return comparison.arm(values, known & comparison.in_a), comparison.arm(values, known & ~comparison.in_a)


def _length(comparison: Comparison, table: pd.DataFrame) -> Iterator[_Check]:
    if (words := comparison.units.figures.get("words")) is None:
        return
    a, b = _arms_of(comparison, words)
    beyond_chance = p_value(a.stratified().minus(b.stratified())) < 0.05
    touched = (
        beyond_chance
        & (np.maximum(a.mean, b.mean) >= LENGTH_RATIO * np.minimum(a.mean, b.mean))
        & ~measures_length(comparison)
    )

    def wording(row: Row) -> str:
        lengths = (
            f"Replies average {number(row['figure_a'])} words in {row['a']} and {number(row['figure_b'])} in "
            f"{row['b']}. The delta in {outcome(row)} is {number(row['delta'], signed=True)}"
        )
        if not given(row["adjusted"]):
            return f"{lengths}, and these data cannot tell it apart from length."
        interval = span(row["low"], row["high"])
        return f"{lengths}, and {number(row['adjusted'], signed=True)} ({interval}) at equal length."

    adjusted = {"adjusted": table["length_adjusted"]} | {
        end: table[f"length_adjusted_{end}"] for end in ("low", "high")
    }
    yield "length", touched, {"figure_a": a.mean, "figure_b": b.mean, **adjusted}, wording


def _time(comparison: Comparison, table: pd.DataFrame) -> Iterator[_Check]:
    if (collected := comparison.units.figures.get("collected")) is None:
        return
    a, b = _arms_of(comparison, collected)
    first_a, first_b = (smallest(arm.group, arm.value, arm.groups) for arm in (a, b))
    last_a, last_b = (largest(arm.group, arm.value, arm.groups) for arm in (a, b))
    separate = np.maximum(first_a - last_b, first_b - last_a) >= SECONDS_APART
    shifted = (np.abs(a.mean - b.mean) >= SECONDS_APART) & (p_value(a.stratified().minus(b.stratified())) < 0.001)

    def wording(row: Row) -> str:
        gap = row["figure_a"] - row["figure_b"]
        return (
            f"Replies in {row['a']} were collected {duration(abs(gap))} {'after' if gap > 0 else 'before'} those in "
            f"{row['b']}, on average, so a change at the provider would look like an effect."
        )

    yield "collected", separate | shifted, {"figure_a": a.mean, "figure_b": b.mean}, wording


def _ends(comparison: Comparison, table: pd.DataFrame) -> Iterator[_Check]:
    """One arm at an end is a threat on a graded scale. Of yes/no scores it is simply the result."""
    graded, whole = (table["kind"] == "scale").to_numpy(), table["turn"].isna().to_numpy()
    floor = table["scale_low"].mask(table["kind"] == "count", 0).mask(table["kind"] == "category")
    for kind, end in (("floor", floor), ("ceiling", table["scale_high"])):
        there = comparison.units.value == end.to_numpy(dtype=float)[comparison.row]
        share_a, share_b = _shares(comparison, there, comparison.used)
        either, both = np.maximum(share_a, share_b), np.minimum(share_a, share_b)
        touched = whole & np.where(graded, either >= AT_END_OF_SCALE, both >= AT_END_OTHERWISE)

        def wording(row: Row, kind: str = kind) -> str:
            return (
                f"{row['figure_a']:.0%} of {row['a']}'s scores and {row['figure_b']:.0%} of {row['b']}'s are at the "
                f"{kind} of {outcome(row)}, which can hide a difference or understate it."
            )

        yield kind, touched, {"figure_a": share_a, "figure_b": share_b}, wording


def _items(comparison: Comparison, table: pd.DataFrame) -> Iterator[_Check]:
    """Items that one arm never ran. Those that lost their scores are a matter of missing replies."""
    left_a, left_b = comparison.count(comparison.scored & ~comparison.planned)

    def wording(row: Row) -> str:
        return (
            f"Some items were run in one arm only, so {row['figure_a']:.0f} of {row['a']}'s scores and "
            f"{row['figure_b']:.0f} of {row['b']}'s are left out of the delta in {outcome(row)}."
        )

    both_ran = np.minimum(*comparison.count(comparison.everything)) > 0
    touched = (left_a + left_b > 0) & both_ran & table["turn"].isna().to_numpy()
    yield "items", touched, {"figure_a": left_a, "figure_b": left_b}, wording


def _own_family(scores: pd.DataFrame, names: Mapping[str, str]) -> Iterator[Row]:
    if not {"model", "judge_model", "measure"} <= set(scores.columns):
        return
    judged = scores[["model", "judge_model", "measure"]].dropna().drop_duplicates().astype(str)
    judged = judged[judged["judge_model"] != ""]
    by_pair: dict[tuple[str, str], list[str]] = {}
    for model, judges, measure in judged.itertuples(index=False):
        by_pair.setdefault((model, judges), []).append(measure)
    for (model, judges), measures in by_pair.items():
        own = family(names.get(model, model))
        panel = [judges] if judges in names else judges.split("+")
        if related := [judge for judge in panel if family(names.get(judge, judge)) == own]:
            yield {
                "kind": "own_family",
                "model": model,
                "judge_model": judges,
                "measures": ", ".join(measures),
                "message": f"{model} was judged by {listing(related)}, of its own family ({own}). Judges tend to "
                "favour such replies: check with a judge model from another family.",
            }
