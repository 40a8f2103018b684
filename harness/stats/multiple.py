"""Corrections for many tests. A NaN is a test that could not be made: it stays NaN and is not counted."""

import numpy as np
from numpy.typing import ArrayLike

from harness.stats.grouped import Codes, Floats


def holm(p: ArrayLike) -> Floats:
    """Adjusted p-values that bound the chance of any false positive, however the tests depend on one another."""
    adjusted, order = _ascending(p)
    adjusted[order] = np.maximum.accumulate(adjusted[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def benjamini_hochberg(p: ArrayLike) -> Floats:
    """Adjusted p-values that bound the expected share of false positives among the positives."""
    adjusted, order = _ascending(p)
    order = order[::-1]
    adjusted[order] = np.minimum.accumulate(adjusted[order] * (len(order) / np.arange(len(order), 0, -1)))
    return np.minimum(adjusted, 1)


def _ascending(p: ArrayLike) -> tuple[Floats, Codes]:
    values = np.array(p, dtype=float)
    return values, np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
