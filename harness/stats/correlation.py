"""Rank correlation."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from harness.stats.grouped import Floats, tally
from harness.stats.inference import normal_quantile


class Coefficient(NamedTuple):
    """A statistic of `n` units. `reason` is empty unless it has no interval."""

    value: float
    low: float
    high: float
    n: int
    reason: str = ""

    @classmethod
    def without_interval(cls, n: int, reason: str, value: float = np.nan) -> "Coefficient":
        return cls(value, np.nan, np.nan, n, reason)


def midranks(values: Floats) -> Floats:
    """Ranks from 1, with ties at their mean rank. NaN stays NaN."""
    known = ~np.isnan(values)
    code, counts = tally(values[known])
    ranks = np.full_like(values, np.nan)
    ranks[known] = (np.cumsum(counts) - (counts - 1) / 2)[code]
    return ranks


def spearman(x: ArrayLike, y: ArrayLike, level: float = 0.95) -> Coefficient:
    """Spearman's rho over the complete pairs, with Bonett and Wright's interval on Fisher's z."""
    pairs = np.array([x, y], dtype=float)
    pairs = pairs.compress(~np.isnan(pairs).any(axis=0), axis=1)
    n = pairs.shape[1]
    if n < 2 or not np.ptp(pairs, axis=1).all():
        return Coefficient.without_interval(n, "one side does not vary")
    rho = float(np.corrcoef(midranks(pairs[0]), midranks(pairs[1]))[0, 1])
    if n < 4:
        return Coefficient.without_interval(n, "an interval needs four pairs", rho)
    # Fisher's z is infinite at a perfect correlation, so the interval is taken from one swap of neighbours away.
    nearest = 1 - 12 / (n * (n**2 - 1.0))
    z = np.arctanh(np.clip(rho, -min(nearest, 1 - 1e-15), min(nearest, 1 - 1e-15)))
    half = normal_quantile(level) * np.sqrt((1 + rho**2 / 2) / (n - 3))
    return Coefficient(rho, min(float(np.tanh(z - half)), rho), max(float(np.tanh(z + half)), rho), n)
