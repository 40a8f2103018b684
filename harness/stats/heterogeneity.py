"""Whether several estimates of a delta differ by more than their errors explain."""

import numpy as np
from scipy import special

from harness.stats.grouped import Codes, Floats, ratio, total


def cochran_q(estimate: Floats, error: Floats, group: Codes, groups: int) -> tuple[Floats, Floats]:
    """Each group's Q and its p-value, from independent estimates and their standard errors. NaN under two estimates."""
    known = error > 0
    estimate, weight, group = estimate[known], error[known] ** -2.0, group[known]
    pooled = ratio(total(group, weight * estimate, groups), total(group, weight, groups))
    df = np.bincount(group, minlength=groups) - 1
    q = np.where(df > 0, total(group, weight * (estimate - pooled[group]) ** 2, groups), np.nan)
    return q, special.chdtrc(df, q)
