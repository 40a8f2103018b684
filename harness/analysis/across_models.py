"""The mean delta over models, and whether the delta differs between them."""

import numpy as np
import pandas as pd

from harness.analysis import deltas
from harness.analysis.comparison import KEYS, positions_in
from harness.analysis.decisions import corrected, tests
from harness.analysis.options import DEFAULT, Options
from harness.analysis.units import Measures
from harness.records import AnalysisPlan
from harness.stats.grouped import largest, smallest
from harness.stats.heterogeneity import cochran_q
from harness.stats.inference import normal_quantile

COLUMNS = [
    *deltas.COLUMNS,
    *["models", "smallest_delta", "largest_delta", "q", "p_differs", "p_differs_adjusted", "differs"],
]


def across_models(
    each: pd.DataFrame, scores: pd.DataFrame, measures: Measures, plan: AnalysisPlan, options: Options = DEFAULT
) -> pd.DataFrame:
    """`each`, the `deltas` of the other arguments, with `model` averaged out where at least two models have a delta.

    Models count equally, and the claim is about these models, not others like them. Beside the columns of `deltas`:
    how many `models`, their `smallest_delta` and `largest_delta`, and Cochran's `q` with `p_differs`,
    `p_differs_adjusted` (within the row's family) and `differs`. False there means not shown, not that they agree.
    """
    plan = plan.model_copy(update={"contrasts": tuple(c for c in plan.contrasts if c.factor != "model")})
    each = each[each["delta"].notna() & (each["factor"] != "model")]
    keys = [key for key in KEYS if key != "model"]

    comparison = deltas.lay_out(scores, measures, plan, over_models=True)
    comparison = comparison.keep(np.bincount(positions_in(each, comparison.keys, keys), minlength=len(comparison)) > 1)
    table = deltas.tabulate(comparison, plan, options)
    row = positions_in(each, table, keys)
    each, row = each[row >= 0], row[row >= 0]

    delta = each["delta"].to_numpy(dtype=float)
    # The longer side of an interval, read as normal, carries its allowance for few scores and a bounded scale into Q.
    error = np.maximum(each["high"] - delta, delta - each["low"]) / normal_quantile(options.level)
    table["models"] = np.bincount(row, minlength=len(table))
    table["smallest_delta"], table["largest_delta"] = smallest(row, delta, len(table)), largest(row, delta, len(table))
    table["q"], p = cochran_q(delta, np.asarray(error, dtype=float), row, len(table))
    table["p_differs"] = p
    table["p_differs_adjusted"] = corrected(p, table["family"], tests(table))
    table["differs"] = table["p_differs_adjusted"] < options.alpha
    return table[COLUMNS]
