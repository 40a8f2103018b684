"""What a delta would be if unknown scores were the worst possible, or if the arms' replies were equally long."""

import numpy as np

from harness.analysis.comparison import Comparison
from harness.analysis.units import scale_of
from harness.stats.adjustment import covariate_adjusted, mean_of
from harness.stats.grouped import Floats, Mask, largest, smallest, total


def worst_case(comparison: Comparison, unknown: Mask) -> tuple[Floats, Floats]:
    """The least and greatest delta that any scores of the `unknown` units could give; NaN where there are none.

    Scores with no scale are taken to lie within the range observed.
    """
    affected = total(comparison.row, unknown & comparison.planned, len(comparison)) > 0
    if not affected.any():
        return np.full(len(comparison), np.nan), np.full(len(comparison), np.nan)
    value, row, scale = comparison.units.value, comparison.row, scale_of(comparison.keys)
    floor = np.where(scale.bounded, scale.low, smallest(row, value, len(comparison)))
    ceiling = np.where(scale.bounded, scale.high, largest(row, value, len(comparison)))
    extremes = []
    for side in (comparison.in_a, ~comparison.in_a):
        which = comparison.planned & affected[row] & side
        arm = comparison.arm(np.where(unknown, 0, value), which)
        share = mean_of(arm, unknown[which].astype(float))
        extremes.append((arm.mean + share * floor, arm.mean + share * ceiling))
    (least_a, most_a), (least_b, most_b) = extremes
    return least_a - most_b, most_a - least_b


def measures_length(comparison: Comparison) -> Mask:
    """The deltas whose score is the word count itself."""
    units = comparison.units
    return total(comparison.row, comparison.used & (units.value != units.figures["words"]), len(comparison)) == 0


def at_equal_length(comparison: Comparison, level: float) -> tuple[Floats, Floats, Floats]:
    """The delta with the log of the word count held equal, and its interval. NaN for a measure of length itself."""
    words = comparison.units.figures.get("words")
    if words is None or not comparison.used.any():
        unknown = np.full(len(comparison), np.nan)
        return unknown, unknown, unknown
    length, used, in_a = np.log1p(np.maximum(words, 0)), comparison.used, comparison.in_a
    pivot = covariate_adjusted(comparison.difference, length[used & in_a], length[used & ~in_a])
    pivot = pivot.where(~measures_length(comparison))
    return np.where(np.isnan(pivot.variance), np.nan, pivot.centre), *pivot.interval(level)
