"""Intervals and p-values from one source, so that they cannot disagree."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special

from harness.stats.grouped import Floats, Mask, ratio


class Inference(Protocol):
    """What the data say of one quantity in each of many groups. Everything is NaN for a group of which they cannot."""

    def interval(self, level: float) -> tuple[Floats, Floats]: ...

    def tails(self, null: Floats | float) -> tuple[Floats, Floats]:
        """One-sided p-values: small when the quantity is above `null`, and small when it is below."""
        ...


@dataclass(frozen=True)
class Pivot:
    """A centre with Student-t error. `df` is infinite for normal error, and `variance` NaN where it is unknown."""

    centre: Floats
    variance: Floats
    df: Floats

    def interval(self, level: float) -> tuple[Floats, Floats]:
        half = special.stdtrit(self.df, (1 + level) / 2) * np.sqrt(self.variance)
        return self.centre - half, self.centre + half

    def tails(self, null: Floats | float) -> tuple[Floats, Floats]:
        distance = self.centre - null
        with np.errstate(divide="ignore", invalid="ignore"):
            t = np.where((distance == 0) & (self.variance == 0), 0, distance / np.sqrt(self.variance))
        smaller = special.stdtr(self.df, -np.abs(t))
        return np.where(t > 0, smaller, 1 - smaller), np.where(t > 0, 1 - smaller, smaller)

    def minus(self, other: "Pivot") -> "Pivot":
        """The difference from an independent quantity, with Welch-Satterthwaite degrees of freedom."""
        variance = self.variance + other.variance
        df = ratio(variance**2, ratio(self.variance**2, self.df) + ratio(other.variance**2, other.df), np.inf)
        return Pivot(self.centre - other.centre, variance, df)

    def where(self, keep: Mask, other: "Pivot | None" = None) -> "Pivot":
        """This pivot where `keep` holds; elsewhere `other`, or no inference."""
        if other is None:
            return Pivot(self.centre, np.where(keep, self.variance, np.nan), self.df)
        return Pivot(
            np.where(keep, self.centre, other.centre),
            np.where(keep, self.variance, other.variance),
            np.where(keep, self.df, other.df),
        )


@dataclass(frozen=True)
class Span:
    """The smallest interval that holds the estimate and each part's interval, and the test that goes with it."""

    estimate: Floats
    parts: tuple[Pivot, ...]

    def interval(self, level: float) -> tuple[Floats, Floats]:
        lows, highs = zip(*(part.interval(level) for part in self.parts), strict=True)
        return np.min([self.estimate, *lows], axis=0), np.max([self.estimate, *highs], axis=0)

    def tails(self, null: Floats | float) -> tuple[Floats, Floats]:
        above, below = zip(*(part.tails(null) for part in self.parts), strict=True)
        return (
            np.max([(self.estimate <= null) / 2, *above], axis=0),
            np.max([(self.estimate >= null) / 2, *below], axis=0),
        )


def p_value(inference: Inference) -> Floats:
    """Two-sided, against zero: under `1 - level` exactly when the interval at `level` excludes zero."""
    return np.minimum(2 * np.minimum(*inference.tails(0.0)), 1)


def p_equivalence(inference: Inference, margin: Floats) -> Floats:
    """Two one-sided tests that the quantity lies within `margin` of zero."""
    return np.maximum(inference.tails(-margin)[0], inference.tails(margin)[1])


def normal_quantile(level: float) -> float:
    """The half-width of a two-sided interval, in standard errors."""
    return float(special.ndtri((1 + level) / 2))
