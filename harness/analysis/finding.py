"""One sentence on what a table of deltas shows, and what it does not."""

import numpy as np
import pandas as pd

from harness.analysis.comparison import extra_keys
from harness.analysis.decisions import tests
from harness.analysis.notes import cautions_in
from harness.analysis.phrases import listing, number, outcome, setting, span, varying
from harness.analysis.units import SETTING

_TALLY = {
    "difference": ("shows a difference", "show a difference"),
    "equivalent": ("is within the margin", "are within the margin"),
    "inconclusive": ("is inconclusive", "are inconclusive"),
    "no interval": ("has no interval", "have no interval"),
}


def finding(deltas: pd.DataFrame) -> str:
    """Speaks of the primary deltas if there are any. Obedience checks and single turns are never the finding."""
    if deltas.empty:
        return "No arms were compared, so there is no difference to report."
    open_questions = deltas[~deltas["obedience"] & (tests(deltas) == np.arange(len(deltas)))].reset_index(drop=True)
    if open_questions.empty:
        return "Every measure is one that a prompt dictates, so the data can show obedience and nothing more."
    whole = open_questions[open_questions["turn"].isna()]
    candidates = open_questions if whole.empty else whole
    primary = candidates["role"] == "primary"
    main = candidates[primary] if primary.any() else candidates

    context = [*extra_keys(deltas), *SETTING, "judge", "judge_model"]
    sentence = _headline(main, varying(deltas, context))
    if len(main) > 1:
        counts = main["conclusion"].value_counts()
        tally = [f"{counts[name]} {words[int(counts[name] > 1)]}" for name, words in _TALLY.items() if name in counts]
        sentence += f"; of {len(main)} {main['role'].iloc[0]} comparisons, {listing(tally)}"
    elif not primary.any() and main["conclusion"].iloc[0] == "difference":
        sentence += "; this comparison is exploratory"
    if primary.any() and (leads := int((candidates[~primary]["conclusion"] == "difference").sum())):
        sentence += f"; {leads} exploratory difference{'s' * (leads > 1)} would need a new run to confirm"
    return f"{sentence[0].upper()}{sentence[1:]}."


def _headline(main: pd.DataFrame, context: list[str]) -> str:
    first, conclusions = main.iloc[0], set(main["conclusion"])
    if conclusions == {"no interval"}:
        return f"the data support no conclusion, because {main['no_interval_reason'].mode().iloc[0]}"
    claim = first["claim"]
    if "difference" in conclusions:
        found = main[main["conclusion"] == "difference"]
        row = found.sort_values(["p_adjusted", "p"], kind="stable").iloc[0]
        # A judge that is named after its measure would only repeat it.
        where = setting(row, [name for name in context if name != "judge" or row["judge"] != row["measure"]])
        return (
            f"{claim}, {outcome(row)} is {number(abs(row['delta']))} {'higher' if row['delta'] > 0 else 'lower'} "
            f"{'under' if row['factor'] == 'condition' else 'for'} {row['a']} than {row['b']} "
            f"({where}{'; ' * bool(where)}{_interval(row)})"
        )

    one_contrast = len(main[["factor", "a", "b"]].drop_duplicates()) == 1
    arms = f"{first['a']} and {first['b']}" if one_contrast else "the arms"
    if len(main) == 1:
        figures = f"{outcome(first)} (delta {number(first['delta'], signed=True)}, {_interval(first)})"
        if conclusions == {"equivalent"}:
            return f"{claim}, {arms} differ by less than the margin of {number(first['margin'])} in {figures}"
        return f"{claim}, the data neither show nor rule out a difference between {arms} in {figures}"
    if conclusions == {"equivalent"}:
        return f"{claim}, {arms} differ by less than the stated margin"
    return f"{claim}, the data neither show nor rule out a difference between {arms}, allowing for the number of tests"


def _interval(row: pd.Series) -> str:
    return ", ".join([f"{row['level'] * 100:g}% interval {span(row['low'], row['high'])}", *cautions_in(row["note"])])
