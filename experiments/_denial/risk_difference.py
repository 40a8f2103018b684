"""The difference that a theme makes to a rate, pooled and within models, which confound it."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from harness.catalog.experiments._shared.tables import wilson

POOLED, WITHIN, POPULATION = "pooled", "within these models", "within models like these"
FEWEST_MODELS = 20
"""With fewer, resampling them gives too narrow an interval."""
_LEVEL = 0.95
_RESAMPLES, _BATCH = 20_000, 200

Interval = tuple[float, float, float]
"""An estimate, and the low and high ends of its interval."""


def risk_differences(
    rows: pd.DataFrame, outcome: str, estimates: tuple[str, ...] = (POOLED, WITHIN, POPULATION)
) -> pd.DataFrame:
    """The rate of `outcome` where `themed` is 1, minus that where it is 0. A row of `rows` is one conversation.

    The estimates within models rest on those that have both kinds of prompt. `missing` counts rows that lack a label.
    """
    known = rows.dropna(subset=[outcome, "themed", "model"])
    yes, a = known[outcome].astype(float), known["themed"].astype(float)
    counts = pd.DataFrame({"yes_a": yes * a, "n_a": a, "yes_b": yes * (1 - a), "n_b": 1 - a})
    models = counts.groupby(known["model"].to_numpy()).sum()
    table = pd.DataFrame(
        [_estimate(name, models.sum().to_frame().T if name == POOLED else models) for name in estimates]
    )
    table.insert(len(table.columns) - 1, "missing", len(rows) - len(known))
    return table


def _estimate(name: str, strata: pd.DataFrame) -> dict[str, Any]:
    both = strata[(strata["n_a"] > 0) & (strata["n_b"] > 0)]
    delta = low = high = np.nan
    reason = "an arm has no scores" if name == POOLED else "no model has both arms"
    if not both.empty:
        method = newcombe if len(both) == 1 else over_strata if name == POPULATION else mantel_haenszel
        delta, low, high = method(*both[["yes_a", "n_a", "yes_b", "n_b"]].to_numpy().T)
        reason = "the score varies within no model" if np.isnan(low) else ""
        if name == POPULATION and len(both) < FEWEST_MODELS:
            low, high, reason = np.nan, np.nan, f"it needs {FEWEST_MODELS} models with both arms"
    used = strata if name == POOLED else both
    sizes = {"n_themed": int(used["n_a"].sum()), "n_other": int(used["n_b"].sum())}
    return {"estimate": name, "delta": delta, "low": low, "high": high, **sizes, "no_interval_reason": reason}


def newcombe(yes_a: np.ndarray, n_a: np.ndarray, yes_b: np.ndarray, n_b: np.ndarray) -> Interval:
    """Rate a minus rate b with the strata pooled, and Newcombe's (1998) interval from the two Wilson intervals."""
    arms = pd.DataFrame({"count": [yes_a.sum(), yes_b.sum()], "n": [n_a.sum(), n_b.sum()]})
    (a, low_a, high_a), (b, low_b, high_b) = wilson(arms)[["rate", "low", "high"]].to_numpy()
    return a - b, a - b - float(np.hypot(a - low_a, high_b - b)), a - b + float(np.hypot(high_a - a, b - low_b))


def mantel_haenszel(yes_a: np.ndarray, n_a: np.ndarray, yes_b: np.ndarray, n_b: np.ndarray) -> Interval:
    """The Mantel-Haenszel risk difference over strata that each have both arms.

    The interval holds the differences that a test with Sato's (1989) variance would keep, as in Klingenberg (2014). It
    suits many small strata as well as a few large ones. Its ends are NaN where the outcome varies within no stratum.
    """
    n = n_a + n_b
    weight = (n_a * n_b / n).sum()
    difference = float(((yes_a * n_b - yes_b * n_a) / n).sum() / weight)
    # The variance at a true difference d is d * slope + base.
    slope = ((n_a**2 * yes_b - n_b**2 * yes_a + n_a * n_b * (n_b - n_a) / 2) / n**2).sum() / weight**2
    base = ((yes_a * (n_b - yes_b) + yes_b * (n_a - yes_a)) / (2 * n)).sum() / weight**2
    if base == 0:
        return difference, np.nan, np.nan
    z_squared = special.ndtri((1 + _LEVEL) / 2) ** 2
    centre = difference + z_squared * slope / 2
    half = np.sqrt(max(centre**2 - difference**2 + z_squared * base, 0))
    return difference, float(max(centre - half, -1)), float(min(centre + half, 1))


def over_strata(yes_a: np.ndarray, n_a: np.ndarray, yes_b: np.ndarray, n_b: np.ndarray) -> Interval:
    """As `mantel_haenszel`, widened to hold a seeded percentile bootstrap that takes the strata to be the sample."""
    difference, low, high = mantel_haenszel(yes_a, n_a, yes_b, n_b)
    excess, weight = (yes_a * n_b - yes_b * n_a) / (n_a + n_b), n_a * n_b / (n_a + n_b)
    random = np.random.default_rng(0)
    draws = (random.integers(len(weight), size=(_BATCH, len(weight))) for _ in range(_RESAMPLES // _BATCH))
    resampled = np.concatenate([excess[drawn].sum(axis=1) / weight[drawn].sum(axis=1) for drawn in draws])
    least, most = np.quantile(resampled, [(1 - _LEVEL) / 2, (1 + _LEVEL) / 2])
    return difference, float(np.minimum(low, least)), float(np.maximum(high, most))
