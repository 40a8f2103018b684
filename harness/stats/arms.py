"""One arm's scores in many groups, and what can be said of each group's mean."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.stats.grouped import Codes, Floats, Mask, combine, largest, ratio, smallest, total
from harness.stats.inference import Pivot


@dataclass(frozen=True)
class Scale:
    """The lowest and highest possible score in each group; NaN for scores with no scale."""

    low: Floats
    high: Floats

    @property
    def width(self) -> Floats:
        return self.high - self.low

    @property
    def bounded(self) -> Mask:
        return ~np.isnan(self.width)


class Arm:
    """Independent scores, none missing, in cells of replicates. Every other array given has one entry a score.

    A cell is one `item` within one `block` of a group. A group's mean counts its blocks equally, and each block's
    cells equally, however many replicates they have. Blocks are for means over models that share their items.
    """

    def __init__(
        self,
        value: Floats,
        group: Codes,
        item: Codes,
        groups: int,
        *,
        block: Codes | None = None,
        paraphrase: Codes | None = None,
    ) -> None:
        block = np.zeros_like(group) if block is None else block
        self.value, self.group, self.groups = value, group, groups
        self.paraphrase = np.zeros_like(group) if paraphrase is None else paraphrase
        self.cell, first = combine(group, block, item)
        self.cell_group, self.cell_item = group[first], item[first]
        self.cell_n = np.bincount(self.cell, minlength=len(first)).astype(float)
        # Measured from a score of the cell's own, equal scores have exactly their value as mean, and no variance.
        self.cell_mean = value[first] + total(self.cell, value - value[first][self.cell], len(first)) / self.cell_n
        self.cell_squares = total(self.cell, (value - self.cell_mean[self.cell]) ** 2, len(first))

        cell_block, block_first = combine(self.cell_group, block[first])
        blocks = np.bincount(self.cell_group[block_first], minlength=groups)
        self.cell_weight = 1 / (np.bincount(cell_block)[cell_block] * blocks[self.cell_group])
        self.n = np.bincount(group, minlength=groups)
        self.cells = np.bincount(self.cell_group, minlength=groups)
        self.mean = weighted_mean(self.cell_mean, self.cell_weight, self.cell_group, groups)

    def sum(self, by_cell: Floats | Mask) -> Floats:
        return total(self.cell_group, by_cell, self.groups)

    @cached_property
    def items(self) -> Codes:
        return np.bincount(self.cell_group[combine(self.cell_group, self.cell_item)[1]], minlength=self.groups)

    @cached_property
    def effective_n(self) -> Floats:
        """How many equally weighted scores would give a mean as precise."""
        return ratio(1, self.sum(self.cell_weight**2 / self.cell_n))

    @cached_property
    def cell_variance(self) -> Floats:
        """The variance of replicates. A lone score has none, and stands in with its distance from the group's mean."""
        cells = self.cells[self.cell_group]
        lone = (self.cell_mean - self.mean[self.cell_group]) ** 2 * ratio(cells, cells - 1, 0)
        return np.where(self.cell_n > 1, ratio(self.cell_squares, self.cell_n - 1), lone)

    @cached_property
    def noise(self) -> Floats:
        """The variance of one score about its item's mean: the larger of two averages, for unbalanced cells."""
        by_influence = self.sum(self.cell_variance * self.cell_weight**2 / self.cell_n) * self.effective_n
        return np.maximum(by_influence, ratio(self.sum(self.cell_squares), self.n - self.cells, 0))

    @cached_property
    def spread(self) -> Floats:
        """The variance of all the scores, over items and replicates."""
        weight = (self.cell_weight / self.cell_n)[self.cell]
        squares = total(self.group, weight * (self.value - self.mean[self.group]) ** 2, self.groups)
        return np.where(self.n > 1, ratio(squares, 1 - 1 / self.effective_n), np.nan)

    def working_scale(self, scale: Scale) -> Scale:
        """`scale`, or without one 0 to twice the largest score plus 1, and likewise downwards if any is negative."""
        least, most = smallest(self.group, self.value, self.groups), largest(self.group, self.value, self.groups)
        return Scale(
            np.where(scale.bounded, scale.low, np.where(least < 0, 2 * least - 1, 0)),
            np.where(scale.bounded, scale.high, 2 * np.maximum(most, 0) + 1),
        )

    def scatter(self, scale: Scale) -> Floats:
        """The part of the noise that a sample shows reliably, on a scale of 0 to 1; zero with no scale.

        Scores at the ends of the scale give none, and no score counts as more than a quarter of the scale from its
        item's mean, so that a few extreme scores cannot pass for ordinary variation.
        """
        n, group = self.cell_n[self.cell], self.group
        replicated = (self.value - self.cell_mean[self.cell]) ** 2 * ratio(n, n - 1)
        squares = np.where(n > 1, replicated, self.cell_variance[self.cell]) / scale.width[group] ** 2
        inside = (self.value > scale.low[group]) & (self.value < scale.high[group])
        influence = (self.cell_weight[self.cell] / n) ** 2 * self.effective_n[group]
        return total(group, np.where(inside, np.minimum(squares, 1 / 16), 0) * influence, self.groups)

    def adjusted(self, scale: Scale, weight: Floats | float = 1) -> Pivot:
        """The mean on these items, with a pseudo-score of this weight at each end of the scale."""
        pivot = adjusted_mean(self.mean, self.noise, self.effective_n, self.working_scale(scale), weight)
        return Pivot(pivot.centre, pivot.variance, np.where(scale.bounded, pivot.df, np.inf))

    def stratified(self) -> Pivot:
        """The mean on these items, with the textbook variance of a stratified sample."""
        parts = self.cell_weight**2 * self.cell_variance / self.cell_n
        lone = self.cell_n == 1
        instability = self.sum(ratio(parts**2, self.cell_n - 1, 0))
        instability += self.sum(parts * lone) ** 2 / np.maximum(self.sum(lone) - 1, 1)
        variance = self.sum(parts)
        return Pivot(self.mean, variance, ratio(variance**2, instability, np.inf)).where(self.n > 1)

    def over_items(self) -> Pivot:
        """The mean, with the items as the sample."""
        return clustered(self.cell_mean, self.cell_weight, self.cell_group, self.cell_item, self.groups)

    def over_paraphrases(self) -> Pivot:
        """The mean, with the paraphrases as the sample."""
        weight = (self.cell_weight / self.cell_n)[self.cell]
        return clustered(self.value, weight, self.group, self.paraphrase, self.groups)


def weighted_mean(value: Floats, weight: Floats, group: Codes, groups: int) -> Floats:
    """Each group's mean under weights that sum to one; exact where the values are all equal."""
    least = smallest(group, value, groups)
    return least + total(group, weight * (value - least[group]), groups)


def adjusted_mean(mean: Floats, noise: Floats, n: Floats, scale: Scale, weight: Floats | float) -> Pivot:
    """Agresti and Caffo's adjustment, carried over from yes/no scores to any bounded ones."""
    centre = (n * mean + weight * (scale.low + scale.high)) / (n + 2 * weight)
    squares = n * (noise + (mean - centre) ** 2) + weight * ((centre - scale.low) ** 2 + (scale.high - centre) ** 2)
    return Pivot(centre, squares / (n + 2 * weight) ** 2, n + 1)


def pseudo_weight(n: Floats, scatter: Floats) -> Floats:
    """The pseudo-scores stand for variance that a sample may have missed, so they give way to the variance it shows."""
    return np.maximum(1 - 2 * n * scatter, 1 / 4)


def clustered(value: Floats, weight: Floats, group: Codes, cluster: Codes, groups: int) -> Pivot:
    """A weighted mean whose clusters are independent draws. Under equal weights, the one-sample t on their means."""
    mean = weighted_mean(value, weight, group, groups)
    code, first = combine(group, cluster)
    share, residual = total(code, weight, len(first)), total(code, weight * (value - mean[group]), len(first))
    clusters = np.bincount(group[first], minlength=groups)
    variance = total(group[first], ratio(residual**2, 1 - share), groups)
    return Pivot(mean, variance, np.maximum(ratio(1, total(group[first], share**2, groups)) - 1, 1)).where(clusters > 1)
