"""Agreement beyond chance. `ratings` has a row for each unit, a column for each rater, and NaN where none was given.

Every coefficient here is one minus the ratio of observed to expected disagreement, so they share one interval.
"""

from typing import Literal

import numpy as np
from scipy import special

from harness.stats.correlation import Coefficient, midranks
from harness.stats.grouped import Floats, tally
from harness.stats.proportions import wilson

Measurement = Literal["nominal", "ordinal", "interval"]


def krippendorff_alpha(ratings: Floats, measurement: Measurement = "nominal", level: float = 0.95) -> Coefficient:
    """Over the units that have at least two ratings."""
    ratings = _rated(ratings, 2)
    if undefined := _undefined(ratings):
        return undefined
    given = (~np.isnan(ratings)).sum(axis=1).astype(float)
    if measurement == "nominal":
        observed, expected = _mismatches(ratings)
    else:
        # Krippendorff's ordinal distance is the interval distance between midranks.
        values = midranks(ratings) if measurement == "ordinal" else ratings
        values = (values - np.nanmean(values)) / np.nanstd(values)
        observed, expected = np.nanvar(values, axis=1, ddof=1), (np.nanmean(values**2, axis=1) + 1) / 2
    return _coefficient(observed, expected, given, level, correction=1 - 1 / given.sum())


def fleiss_kappa(ratings: Floats, level: float = 0.95) -> Coefficient:
    """Over the units that every rater rated."""
    ratings = _rated(ratings, ratings.shape[1])
    return _undefined(ratings) or _coefficient(*_mismatches(ratings), np.ones(len(ratings)), level)


def cohen_kappa(ratings: Floats, level: float = 0.95) -> Coefficient:
    """Unweighted, over the units that both raters rated."""
    ratings = _rated(ratings, ratings.shape[1])
    if undefined := _undefined(ratings):
        return undefined
    codes, counts = tally(ratings.T)
    first, second = codes
    share_first, share_second = (np.bincount(rater, minlength=len(counts)) / len(ratings) for rater in codes)
    expected = 1 - (share_second[first] + share_first[second]) / 2
    return _coefficient((first != second).astype(float), expected, np.ones(len(ratings)), level)


def accuracy(ratings: Floats, level: float = 0.95) -> Coefficient:
    """The share of the units that both raters rated on which they are equal, with Wilson's interval."""
    ratings = _rated(ratings, ratings.shape[1])
    if not len(ratings):
        return Coefficient.without_interval(0, "no unit has the ratings needed")
    equal = int(np.sum(ratings[:, 0] == ratings[:, 1]))
    low, high = wilson(equal, len(ratings), level)
    return Coefficient(equal / len(ratings), float(low), float(high), len(ratings))


def _rated(ratings: Floats, times: int) -> Floats:
    """The units with at least so many ratings, stored rater by rater, which makes sums over raters much faster."""
    by_rater = np.ascontiguousarray(ratings.T)
    return by_rater.compress((~np.isnan(by_rater)).sum(axis=0) >= times, axis=1).T


def _undefined(ratings: Floats) -> Coefficient | None:
    if not len(ratings):
        return Coefficient.without_interval(0, "no unit has the ratings needed")
    if np.nanmin(ratings) == np.nanmax(ratings):
        return Coefficient.without_interval(len(ratings), "every rating is the same, so chance alone explains it")
    return None


def _mismatches(ratings: Floats) -> tuple[Floats, Floats]:
    """For each unit, the chance that a rating of it differs from another of it, and from one drawn from all units."""
    known = ~np.isnan(ratings)
    given = known.sum(axis=1)
    matches = sum((ratings[:, [rater]] == ratings[:, :rater]).sum(axis=1) for rater in range(1, ratings.shape[1]))
    codes, counts = tally(ratings.T[known.T])
    share = np.zeros_like(ratings)
    share.T[known.T] = (counts / counts.sum())[codes]
    return 1 - 2 * matches / (given * (given - 1)), 1 - share.sum(axis=1) / given


def _coefficient(
    observed: Floats, expected: Floats, weight: Floats, level: float, correction: float = 1
) -> Coefficient:
    """One minus the ratio, with a gamma interval that matches the ratio's delta-method variance.

    A small sample may lack a kind of unit altogether, and would then look certain. So the lower limit allows for half
    a disagreeing unit more, and the upper limit for one more unit of agreement on a rare rating.
    """
    n, weight = len(weight), weight / weight.sum()
    disagreement, chance = float(weight @ observed), float(weight @ expected)
    ratio = correction * disagreement / chance
    if n < 2:
        return Coefficient.without_interval(n, "an interval needs two units", 1 - ratio)
    influence = weight * (observed - disagreement - 2 * ratio * (expected - chance)) / chance
    variance, one_unit = float(influence @ influence) * n / (n - 1), 1 / (n * chance)
    tail = float(special.ndtr(special.stdtrit(n - 1, (1 - level) / 2)))
    most = _gamma_quantile(ratio + one_unit / 2, variance + one_unit**2 / 2, 1 - tail)
    lowered = ratio / (1 + 2 * one_unit)
    least = _gamma_quantile(lowered, variance + (ratio - lowered) ** 2 / 2, tail) if ratio else 0.0
    return Coefficient(1 - ratio, min(max(1 - most, -1), 1 - ratio), 1 - least, n)


def _gamma_quantile(mean: float, variance: float, chance: float) -> float:
    return float(special.gammaincinv(mean**2 / variance, chance) * variance / mean)
