"""Intervals for rates, and ranks that respect them."""

import numpy as np
from numpy.typing import ArrayLike

from harness.stats.grouped import Floats, ratio
from harness.stats.inference import normal_quantile


def wilson(count: ArrayLike, n: ArrayLike, level: float = 0.95) -> tuple[Floats, Floats]:
    """Wilson's score interval for `count` of `n`; NaN where `n` is zero."""
    rate, pull = ratio(count, n), ratio(normal_quantile(level) ** 2, n)
    centre = (rate + pull / 2) / (1 + pull)
    half = np.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return np.where(rate == 0, 0, centre - half), np.where(rate == 1, 1, centre + half)


def shared_ranks(low: ArrayLike, high: ArrayLike) -> Floats:
    """One plus the number of intervals that lie wholly above each one; NaN where there is no interval."""
    low, high = np.asarray(low, dtype=float), np.asarray(high, dtype=float)
    lows = np.sort(low[~np.isnan(low)])
    return np.where(np.isnan(high), np.nan, 1 + len(lows) - np.searchsorted(lows, high, side="right"))
