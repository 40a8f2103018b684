"""The two estimators of a sweep. The verdicts on one case count once, and the cases of one item vary together."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from harness.stats.arms import Scale, adjusted_mean, clustered
from harness.stats.grouped import Codes, Floats, average, combine, total
from harness.stats.inference import Inference, Pivot, Span, p_value

LEVEL = 0.95


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    n: int
    """Transcripts, or pairs of them."""
    p: float = np.nan
    """Against zero."""

    def columns(self, name: str, prefix: str = "") -> dict[str, float]:
        return {name: self.value, f"{prefix}low": self.low, f"{prefix}high": self.high}


def mean(values: Floats | pd.Series, rows: pd.DataFrame, low: float = 0, high: float = 1) -> Estimate:
    """The mean over cases of `values`, which lie from `low` to `high`. NaN is left out.

    The interval spans an adjusted t, which holds where values barely vary, and a t over the items.
    """
    return mean_of(np.asarray(values, dtype=float), rows["unit"].to_numpy(), rows["cluster"].to_numpy(), low, high)


def mean_of(values: Floats, unit: Codes, cluster: Codes, low: float, high: float) -> Estimate:
    known = ~np.isnan(values)
    if not known.any():
        return Estimate(np.nan, np.nan, np.nan, 0)
    code, first = combine(unit[known])
    means = average(code, values[known], n := len(first))
    centre = np.array([means.mean()])
    if n < 2:
        return Estimate(float(centre[0]), np.nan, np.nan, n)
    scale = Scale(np.array([low]), np.array([high]))
    parts = [adjusted_mean(centre, np.array([means.var(ddof=1)]), np.array([n]), scale, 0.5 if low < 0 else 1)]
    over_items = clustered(means, np.full(n, 1 / n), np.zeros(n, dtype=np.intp), cluster[known][first], 1)
    parts += [] if np.isnan(over_items.variance[0]) else [over_items]
    return _estimate(float(centre[0]), Span(centre, tuple(parts)), n, low, high)


def gap(values: Floats, marked: Floats, stratum: Codes, rows: pd.DataFrame, width: float) -> Estimate:
    """How much higher `values` are where `marked` is 1 than where it is 0, within strata. NaN is left out.

    Strata are weighted as by Mantel and Haenszel. The variance is the largest of the pooled one and the robust ones
    over cases and items, plus a pseudo-case for values that barely vary on their scale of this `width`.
    """
    known = ~(np.isnan(values) | np.isnan(marked))
    values, marked, stratum = values[known], marked[known], stratum[known]
    strata = int(stratum.max(initial=0)) + 1
    lean = marked - average(stratum, marked, strata)[stratum]
    used = lean != 0
    unit, cluster = (rows[name].to_numpy()[known][used] for name in ("unit", "cluster"))
    n, spare = len(np.unique(unit)), len(np.unique(unit)) - len(np.unique(stratum[used])) - 1
    if not n:
        return Estimate(np.nan, np.nan, np.nan, 0)
    centred = (values - average(stratum, values, strata)[stratum])[used]
    weight = lean[used] / (lean @ lean)
    value = float(weight @ centred)
    if spare < 1:
        return Estimate(value, np.nan, np.nan, n)
    residual = centred - value * lean[used]
    pooled = float(weight @ weight) * float(residual @ residual) / len(residual)
    pseudo = width**2 / 2 * sum(float(weight[side] @ weight[side]) ** 2 for side in (weight > 0, weight < 0))
    parts = []
    for codes in (unit, cluster):
        code, first = combine(codes)
        if (count := len(first)) > 1:
            robust = float(np.sum(total(code, weight * residual, count) ** 2)) * count / (count - 1)
            variance = max(pooled, robust) * n / spare + pseudo
            parts.append(Pivot(np.array([value]), np.array([variance]), np.array([min(count - 1, spare)])))
    return _estimate(value, Span(np.array([value]), tuple(parts)), n, -width, width)


def _estimate(value: float, inference: Inference, n: int, least: float, most: float) -> Estimate:
    low, high = inference.interval(LEVEL)
    return Estimate(value, max(float(low[0]), least), min(float(high[0]), most), n, float(p_value(inference)[0]))
