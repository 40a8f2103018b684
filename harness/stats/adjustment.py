"""A delta with a covariate held equal."""

import numpy as np

from harness.stats.arms import Arm
from harness.stats.estimators import Difference
from harness.stats.grouped import Floats, ratio, total
from harness.stats.inference import Pivot


def covariate_adjusted(difference: Difference, x_a: Floats, x_b: Floats) -> Pivot:
    """The delta less what the arms' gap in x accounts for, by least squares on item, arm and x (ANCOVA).

    `x_a` and `x_b` have one entry for each score of that arm. The result is NaN where one of them is, or where x
    varies only with item and arm. Errors are taken to have one variance, and the slope to be the same in both arms.
    """
    a, b, groups = difference.a, difference.b, difference.a.groups
    group = np.concatenate([a.group, b.group])
    # Paired arms share their cells; others keep their own.
    shared = np.arange(len(b.cell_n)) + len(a.cell_n)
    shared[difference.paired[b.cell_group]] = np.flatnonzero(difference.paired[a.cell_group])
    cell = np.concatenate([a.cell, shared[b.cell]])
    size = np.bincount(cell)[cell]

    def within_items(values: Floats) -> Floats:
        return values - np.bincount(cell, values)[cell] / size

    def product(first: Floats, second: Floats) -> Floats:
        return total(group, first * second, groups)

    arm = within_items(np.repeat([1.0, 0.0], [len(a.value), len(b.value)]))

    def residual(values: Floats) -> Floats:
        values = within_items(values)
        return values - arm * ratio(product(values, arm), product(arm, arm), 0)[group]

    x, y = residual(np.concatenate([x_a, x_b])), residual(np.concatenate([a.value, b.value]))
    spread = product(x, x)
    spread[spread < 1e-18] = np.nan
    slope = product(x, y) / spread
    df = a.n + b.n - np.where(difference.paired, a.cells + 1, a.cells + b.cells) - 1.0
    df[df < 1] = np.nan
    noise = np.maximum(product(y, y) - slope**2 * spread, 0) / df
    gap = mean_of(a, x_a) - mean_of(b, x_b)
    variance = noise * (1 / a.effective_n + 1 / b.effective_n + gap**2 / spread)
    return Pivot(difference.delta - slope * gap, variance, df).where(noise > 1e-12 * product(y, y))


def mean_of(arm: Arm, values: Floats) -> Floats:
    """The mean of something known of each score, weighted as the scores are."""
    weighted = total(arm.group, (arm.cell_weight / arm.cell_n)[arm.cell] * values, arm.groups)
    return np.where(arm.n > 0, weighted, np.nan)
