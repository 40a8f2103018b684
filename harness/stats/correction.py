"""A mean as gold labels would give it, from a judge's scores on every transcript and gold labels on a random few.

Scores and labels lie between 0 and 1. The judge only sorts or predicts, so a poor one makes the interval wider, and
its errors stay out of the estimate.
"""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from harness.stats.grouped import Codes, Floats, Mask
from harness.stats.inference import normal_quantile
from harness.stats.proportions import wilson


class Interval(NamedTuple):
    value: float
    low: float
    high: float

    def __neg__(self) -> "Interval":
        return Interval(-self.value, -self.high, -self.low)


@dataclass(frozen=True)
class Sample:
    """One arm, with an entry for each transcript."""

    score: Floats
    """The judge's; NaN where it gave none."""
    gold: Floats
    """NaN where the transcript was not drawn, or was drawn and got no label."""
    drawn: Mask
    weight: Floats
    block: Codes
    """Within each block the draw is a simple random sample. Every block needs a label."""
    yes_no: bool

    def take(self, which: Mask) -> "Sample":
        return Sample(
            self.score[which], self.gold[which], self.drawn[which], self.weight[which], self.block[which], self.yes_no
        )


def corrected_mean(sample: Sample, level: float = 0.95, times: float = 1.0) -> Interval:
    """The arm's mean. With `times`, the interval that so many times the labels would give if they were like these.

    A transcript that was drawn and got no label may have been passed over for what it holds, so the interval allows
    for any label there.
    """
    blocks = [sample.take(sample.block == block) for block in np.unique(sample.block)]
    shares = [block.weight.sum() / sample.weight.sum() for block in blocks]
    value, low, high = mover([_of_block(block, level, times) for block in blocks], shares)
    return Interval(value, max(low, 0.0), min(high, 1.0))


def corrected_delta(a: Sample, b: Sample, level: float = 0.95, times: Sequence[float] = (1.0, 1.0)) -> Interval:
    return mover([corrected_mean(a, level, times[0]), -corrected_mean(b, level, times[1])], [1.0, 1.0])


def mover(parts: Sequence[Interval], weights: Sequence[float]) -> Interval:
    """A weighted sum of independent estimates, by the method of variance estimates recovery (Zou and Donner)."""
    weighted = np.array(parts) * np.array(weights)[:, None]
    value = float(weighted[:, 0].sum())
    below, above = np.linalg.norm(weighted[:, 1:] - weighted[:, :1], axis=0).tolist()
    return Interval(value, value - below, value + above)


def labels_needed(arms: Sequence[Sample], width: float, level: float = 0.95) -> list[int] | None:
    """How many more labels each arm needs for an interval no wider than `width`; None if labelling all would not do.

    One arm stands for its mean, and two for their delta. The arm with fewer labels is filled up first.
    """
    drawn, sizes = np.array([arm.drawn.sum() for arm in arms]), np.array([len(arm.drawn) for arm in arms])

    def suffices(each: int) -> bool:
        times = (np.clip(each, drawn, sizes) / drawn).tolist()
        if len(arms) == 1:
            found = corrected_mean(arms[0], level, times[0])
        else:
            found = corrected_delta(arms[0], arms[1], level, times)
        return found.high - found.low <= width

    least = bisect.bisect_left(range(sizes.max() + 1), True, key=suffices)
    return (np.clip(least, drawn, sizes) - drawn).tolist() if least <= sizes.max() else None


def _of_block(sample: Sample, level: float, times: float) -> Interval:
    method = _stratified if sample.yes_no else _regression
    found = method(sample, level, times)
    if not (unknown := sample.drawn & np.isnan(sample.gold)).any():
        return found
    least, most = (method(replace(sample, gold=np.where(unknown, end, sample.gold)), level, times) for end in (0, 1))
    return Interval(found.value, min(least.low, found.value), max(most.high, found.value))


def _stratified(sample: Sample, level: float, times: float) -> Interval:
    """A Wilson interval for the gold rate where the judge said no, where it said yes, and where it said nothing."""
    labelled = ~np.isnan(sample.gold)
    said = np.where(np.isnan(sample.score), -1, sample.score > 0.5)
    parts, shares = [], []
    for answer in np.unique(said):
        stratum = said == answer
        shares.append(sample.weight[stratum].sum() / sample.weight.sum())
        if (known := stratum & labelled).any():
            rate = _mean(sample.gold[known], sample.weight[known])
            n = _worth(sample.weight[known], sample.weight[stratum]) * times
            parts.append(Interval(rate, *map(float, wilson(rate * n, n, level))))
        else:
            guess = float(answer) if answer >= 0 else _mean(sample.gold[labelled], sample.weight[labelled])
            parts.append(Interval(guess, 0.0, 1.0))
    within = mover(parts, shares)
    # The strata's shares are themselves drawn: other replies would fall into them otherwise.
    between = _mean((np.array(parts)[:, 0] - within.value) ** 2, np.array(shares)) / _size(sample.weight)
    half = normal_quantile(level) * math.sqrt(between)
    return mover([within, Interval(0.0, -half, half)], [1.0, 1.0])


def _regression(sample: Sample, level: float, times: float) -> Interval:
    """The labels' mean, moved by as much as the judge's scores say that the labelled transcripts are untypical.

    As in the default interval, one made-up label at each end of the scale keeps labels that happen to agree from
    giving an interval of no width.
    """
    labelled, scored = ~np.isnan(sample.gold), ~np.isnan(sample.score)
    typical = _mean(sample.score[scored], sample.weight[scored]) if scored.any() else 0.0
    score = np.where(scored, sample.score - typical, 0.0)
    gold, weight, shown = sample.gold[labelled], sample.weight[labelled], score[labelled]
    offset = _mean(shown, weight)
    spread = _mean((shown - offset) ** 2, weight)
    slope = float(np.clip(_mean((shown - offset) * gold, weight) / spread, 0, 1)) if spread > 1e-12 else 0.0
    value = float(np.clip(_mean(gold, weight) - slope * offset, 0, 1))

    n = _worth(weight, sample.weight)
    residual = _mean((gold - slope * shown - value) ** 2, weight) * n / max(n - 2, 1)
    n *= times
    centre = (n * value + 1) / (n + 2)
    squares = n * residual + n * (value - centre) ** 2 + centre**2 + (1 - centre) ** 2
    variance = squares / (n + 2) ** 2 + slope**2 * _mean(score**2, sample.weight) / _size(sample.weight)
    half = float(special.stdtrit(n, (1 + level) / 2)) * math.sqrt(variance)
    return Interval(value, min(centre - half, value), max(centre + half, value))


def _mean(values: Floats, weights: Floats) -> float:
    return float(values @ weights / weights.sum())


def _size(weights: Floats) -> float:
    """Kish's effective number of observations."""
    return float(weights.sum() ** 2 / (weights @ weights))


def _worth(labelled: Floats, everyone: Floats) -> float:
    """The labels' effective number, from weights. A draw that missed the heaviest transcripts is worth no more."""
    return min(_size(labelled), len(labelled) * _size(everyone) / len(everyone))
