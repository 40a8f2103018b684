"""The difference of two rates: in one table, and over the strata of many."""

import numpy as np

from harness.stats.grouped import Floats
from harness.stats.inference import normal_quantile
from harness.stats.proportions import wilson

FEWEST_STRATA = 20
"""With fewer, resampling them gives too narrow an interval."""
_RESAMPLES, _BATCH = 20_000, 200

Interval = tuple[float, float, float]
"""An estimate, and the low and high ends of its interval."""


def newcombe(yes_a: Floats, n_a: Floats, yes_b: Floats, n_b: Floats, level: float = 0.95) -> Interval:
    """Rate a minus rate b with the strata pooled, and Newcombe's (1998) interval from the two Wilson intervals."""
    yes, n = np.array([yes_a.sum(), yes_b.sum()]), np.array([n_a.sum(), n_b.sum()])
    (a, b), (low_a, low_b), (high_a, high_b) = yes / n, *wilson(yes, n, level)
    return a - b, a - b - float(np.hypot(a - low_a, high_b - b)), a - b + float(np.hypot(high_a - a, b - low_b))


def mantel_haenszel(yes_a: Floats, n_a: Floats, yes_b: Floats, n_b: Floats, level: float = 0.95) -> Interval:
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
    z_squared = normal_quantile(level) ** 2
    centre = difference + z_squared * slope / 2
    half = np.sqrt(max(centre**2 - difference**2 + z_squared * base, 0))
    return difference, float(max(centre - half, -1)), float(min(centre + half, 1))


def over_strata(yes_a: Floats, n_a: Floats, yes_b: Floats, n_b: Floats, level: float = 0.95) -> Interval:
    """As `mantel_haenszel`, widened to hold a seeded percentile bootstrap that takes the strata to be the sample."""
    difference, low, high = mantel_haenszel(yes_a, n_a, yes_b, n_b, level)
    excess, weight = (yes_a * n_b - yes_b * n_a) / (n_a + n_b), n_a * n_b / (n_a + n_b)
    random = np.random.default_rng(0)
    draws = (random.integers(len(weight), size=(_BATCH, len(weight))) for _ in range(_RESAMPLES // _BATCH))
    resampled = np.concatenate([excess[drawn].sum(axis=1) / weight[drawn].sum(axis=1) for drawn in draws])
    least, most = np.quantile(resampled, [(1 - level) / 2, (1 + level) / 2])
    return difference, float(np.minimum(low, least)), float(np.maximum(high, most))
