"""What the default test could detect in a study with a pilot's noise."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from harness.stats.arms import Scale, adjusted_mean, pseudo_weight
from harness.stats.estimators import Difference, adjusted_pairs
from harness.stats.grouped import Floats, Mask, ratio
from harness.stats.inference import Pivot

MOST = 2**20
"""No more items or replicates than this are considered."""


@dataclass(frozen=True)
class Pilot:
    """Arm b stays at `base`, and arm a moves from there towards the farther end of the scale."""

    base: Floats
    noise_a: Floats
    noise_b: Floats
    scatter: Floats
    item_variance: Floats | None
    """The variance of the true delta between items; None where the claim is about these items only."""
    items: Floats
    replicates: Floats
    scale: Scale
    bounded: Mask
    binary: Mask
    alpha: Floats

    @classmethod
    def of(cls, difference: Difference, binary: Mask, alpha: Floats, *, population: bool) -> "Pilot":
        a, b = difference.a, difference.b
        items = ratio(2.0 * a.cells * b.cells, a.cells + b.cells)
        replicates = 2 / (1 / a.effective_n + 1 / b.effective_n) / items
        between = difference.over_items().variance * items
        # Without replicates, noise and item variance cannot be told apart, so each is taken to be all of it.
        once = difference.unreplicated
        noise_a, noise_b = (np.where(once, between / 2, arm.noise) for arm in (a, b))
        item_variance = np.where(once, between, np.maximum(between - (noise_a + noise_b) / replicates, 0))
        of_a, of_b = a.working_scale(difference.scale), b.working_scale(difference.scale)
        return cls(
            base=b.mean,
            noise_a=noise_a,
            noise_b=noise_b,
            scatter=np.where(once, 0, np.minimum(a.scatter(difference.scale), b.scatter(difference.scale))),
            item_variance=item_variance if population else None,
            items=items,
            replicates=replicates,
            scale=Scale(np.minimum(of_a.low, of_b.low), np.maximum(of_a.high, of_b.high)),
            bounded=difference.scale.bounded,
            binary=binary,
            alpha=alpha,
        )

    @property
    def room(self) -> Floats:
        """The largest delta that the scale allows."""
        return np.maximum(self.scale.high - self.base, self.base - self.scale.low)

    def power(self, delta: Floats, items: Floats, replicates: Floats) -> Floats:
        moved = self.base + np.where(2 * self.base > self.scale.low + self.scale.high, -delta, delta)
        # The noise of a yes/no score follows its rate, which a pilot with no delta cannot show.
        at_new_rate = self.noise_b + moved * (1 - moved) - self.base * (1 - self.base)
        noise_a = np.where(self.binary, np.maximum(self.noise_a, at_new_rate), self.noise_a)
        n, noise = items * replicates, noise_a + self.noise_b
        weight = pseudo_weight(n, self.scatter)
        arm_a = adjusted_mean(moved, noise_a, n, self.scale, weight)
        pivot = arm_a.minus(adjusted_mean(self.base, self.noise_b, n, self.scale, weight))
        in_pairs = self.bounded & np.isclose(replicates, 1) & (items > 1)
        pivot = adjusted_pairs(Pivot(delta, noise / items, items - 1), self.scale.width).where(in_pairs, pivot)
        error = np.sqrt(noise * n) / (n + np.where(in_pairs, 1, 2 * weight))
        needed = special.stdtrit(np.where(self.bounded, pivot.df, np.inf), 1 - self.alpha / 2) * np.sqrt(pivot.variance)
        on_items = special.ndtr(ratio(np.abs(pivot.centre) - needed, error))
        if self.item_variance is None:
            return on_items
        df = np.where(items > 1, items - 1, np.nan)
        critical = special.stdtrit(df, 1 - self.alpha / 2)
        signal = ratio(delta, np.sqrt((self.item_variance + noise / replicates) / items))
        over_items = special.ndtr((signal - critical * (1 - 1 / (4 * df))) / np.sqrt(1 + critical**2 / (2 * df)))
        return np.minimum(on_items, over_items)

    def detectable(self, target: float) -> Floats:
        """The smallest delta that a study of the pilot's size finds with chance `target`."""
        step = self.room / MOST
        return step * self._least(lambda steps: self.power(steps * step, self.items, self.replicates) >= target)

    def items_needed(self, delta: Floats, target: float) -> Floats:
        return self._least(lambda items: self.power(delta, items, self.replicates) >= target)

    def replicates_needed(self, delta: Floats, target: float) -> Floats:
        return self._least(lambda replicates: self.power(delta, self.items, replicates) >= target)

    def _least(self, enough: Callable[[Floats], Mask]) -> Floats:
        """By bisection, each group's least whole number that is enough; NaN if `MOST` is not."""
        short, ample = np.zeros(len(self.base)), np.full(len(self.base), float(MOST))
        for _ in range(MOST.bit_length() - 1):
            middle = (short + ample) / 2
            holds = enough(middle)
            short, ample = np.where(holds, short, middle), np.where(holds, middle, ample)
        return np.where(ample < MOST, ample, np.nan)
