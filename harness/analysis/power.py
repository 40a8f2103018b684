"""From a pilot run: the smallest delta that it could detect, and the size of study that a given delta needs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from harness.analysis.comparison import KEYS
from harness.analysis.decisions import amounts, roles, tests
from harness.analysis.deltas import extra_keys, lay_out
from harness.analysis.options import DEFAULT, Options
from harness.analysis.units import Measures
from harness.errors import InputError
from harness.records import AnalysisPlan
from harness.stats.power import Pilot

COLUMNS = [
    *KEYS,
    *["role", "claim", "alpha", "target", "items", "replicates", "detectable"],
    *["delta", "power", "items_needed", "replicates_needed", "note"],
]


def power(
    scores: pd.DataFrame,
    measures: Measures,
    plan: AnalysisPlan,
    options: Options = DEFAULT,
    delta: float | str | Mapping[str, float | str] | None = None,
    target: float = 0.8,
    by: Sequence[str] = (),
) -> pd.DataFrame:
    """A row for each delta of the pilot `scores`, turns aside. The columns are `COLUMNS`:

    - `detectable`: the smallest delta that the default test finds with chance `target`, at the pilot's `items` and
      `replicates`.
    - `delta`: the one asked about, given like `Options.margin`. `power`: the chance of finding it at the pilot's size.
      `items_needed` keeps the pilot's replicates, and `replicates_needed` its items.
    - `alpha`: divided among the primary deltas, as at Holm's first step.
    - `note`: why a figure is absent.

    The pilot's own delta is not used: power computed from an observed delta only restates its p-value.
    """
    if not 0.5 <= target < 1:
        raise InputError(f"The target power must be at least 0.5 and under 1, such as 0.8, not {target}.")
    if options.method != "default" or options.claim == "prompts":
        raise InputError("Power is worked out for the default method, with the claim 'items' or 'population'.")
    comparison = lay_out(scores, measures, plan, by)
    difference = comparison.difference
    table = pd.concat([comparison.keys, roles(comparison.keys, plan)], axis=1)
    primary = (table["role"] == "primary").to_numpy()
    alpha = options.alpha / np.where(primary, len(np.unique(tests(table, difference)[primary])), 1)
    binary = table["kind"].isin(["binary", "category"]).to_numpy()
    pilot = Pilot.of(difference, binary, alpha, population=options.claim == "population")

    reason = difference.estimate(options.claim).reason
    reason[(reason == "") & ~binary & (pilot.noise_a + pilot.noise_b == 0)] = "the pilot's scores show no noise"
    asked = amounts(table, delta, "delta")
    wanted = np.where((reason == "") & (asked <= pilot.room), asked, np.nan)
    table["claim"], table["alpha"], table["target"] = options.claim_phrase, alpha, target
    table["items"], table["replicates"] = np.minimum(difference.a.items, difference.b.items), pilot.replicates.round(9)
    table["detectable"] = np.where(reason == "", pilot.detectable(target), np.nan)
    table["delta"], table["power"] = asked, pilot.power(wanted, pilot.items, pilot.replicates)
    table["items_needed"] = pd.Series(pilot.items_needed(wanted, target)).astype("Int64")
    table["replicates_needed"] = pd.Series(pilot.replicates_needed(wanted, target)).astype("Int64")
    cases: dict[str, Any] = {
        "the delta is larger than the pilot's scores leave room for": asked > pilot.room,
        "no number of replicates is enough with these items": table["power"].notna()
        & table["replicates_needed"].isna(),
        "a study of the pilot's size cannot reliably detect any delta": table["detectable"].isna(),
        "approximate: the scores have no scale": table["kind"] == "count",
    }
    table["note"] = np.where(reason == "", np.select(list(cases.values()), np.array(list(cases)), ""), reason)
    return table.loc[table["turn"].isna(), [*extra_keys(table), *COLUMNS]].reset_index(drop=True)
