"""Each group's mean score, with no contrast."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from harness.analysis.columns import grouping
from harness.analysis.notes import cautions, join_notes, unscored_turns
from harness.analysis.options import CLAIMS, DEFAULT, Options
from harness.analysis.units import OUTCOME, SETTING, Measures, scale_of, to_units
from harness.stats.arms import Arm
from harness.stats.estimators import estimate_mean

COLUMNS = [
    *OUTCOME,
    *["mean", "low", "high", "n", "missing", "items", "kind", "scale_low", "scale_high"],
    *["level", "claim", "method", "no_interval_reason", "note"],
]


def means(
    scores: pd.DataFrame, measures: Measures, by: str | Sequence[str] = (), options: Options = DEFAULT
) -> pd.DataFrame:
    """One row for each group of `by`, judge, judge model, measure and label. The columns are `by` and `COLUMNS`.

    A per-turn measure gives the conversation's mean, or each turn if `by` holds `turn`. Where a group spans models or
    conditions they count equally, as do the items of each. `n` and `missing` count transcripts. Of `options`, the
    claim and the level apply.
    """
    by = grouping(scores, by, set(COLUMNS) - set(OUTCOME))
    units = to_units(scores, measures, by)
    turn = units.codes["turn"]
    if "turn" in by:
        per_turn = np.isin(units.outcome, units.outcome[turn > 0])
        units = units.take((turn > 0) | ~per_turn)
    elif turn.any():
        units = units.take(turn == 0)

    keys = list(dict.fromkeys([*by, *OUTCOME]))
    group, first = units.combine(keys)
    table, scored = units.describe(first, keys), ~np.isnan(units.value)
    item, _ = units.combine(["probe", "item"])
    block, _ = units.combine([name for name in SETTING if name != "probe"])
    paraphrase = units.codes["paraphrase"][scored]
    arm = Arm(units.value[scored], group[scored], item[scored], len(table), block=block[scored], paraphrase=paraphrase)

    estimates = estimate_mean(arm, scale_of(table), options.claim)
    table["mean"] = estimates.value
    table["low"], table["high"] = estimates.interval(options.level)
    table["n"], table["missing"], table["items"] = arm.n, np.bincount(group[~scored], minlength=len(table)), arm.items
    table["level"], table["claim"], table["method"] = options.level, CLAIMS[options.claim], estimates.method
    table["no_interval_reason"] = estimates.reason
    table["note"] = join_notes(unscored_turns(units, scored, group, len(table)), *cautions(table, arm.items))
    return table[list(dict.fromkeys([*keys, *COLUMNS]))]
