"""The error of any statistic, from its values with each cluster of observations left out in turn."""

import numpy as np

from harness.stats.grouped import Floats
from harness.stats.inference import Pivot

FEWEST_CLUSTERS = 4
_ROUNDING = 1e-10


def jackknife_variance(estimate: Floats, left_out: Floats) -> Floats:
    """`left_out` has a row for each cluster. Deviations are taken from the estimate, which errs on the wide side."""
    clusters = len(left_out)
    return np.asarray(((left_out - estimate) ** 2).sum(axis=0) * (clusters - 1) / max(clusters, 1))


def jackknife(estimate: Floats, left_out: Floats) -> Pivot:
    """Only the clusters whose absence changes a statistic count towards its degrees of freedom."""
    bearing = (np.abs(left_out - estimate) > _ROUNDING).sum(axis=0)
    pivot = Pivot(estimate, jackknife_variance(estimate, left_out), np.maximum(bearing - 1.0, 1))
    return pivot.where((bearing >= FEWEST_CLUSTERS - 1) & (len(left_out) >= FEWEST_CLUSTERS))


def fisher_z(pivot: Pivot) -> Pivot:
    """A correlation's pivot on the scale of Fisher's z, by the delta method. A perfect correlation has none."""
    inside = np.abs(pivot.centre) < 1 - _ROUNDING
    r = np.where(inside, pivot.centre, 0)
    return Pivot(np.arctanh(r), pivot.variance / (1 - r**2) ** 2, pivot.df).where(inside)
