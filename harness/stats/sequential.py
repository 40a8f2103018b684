"""Intervals and p-values that stay valid when the data was looked at as it came in: O'Brien and Fleming's rule."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy import special

from harness.stats.grouped import Floats
from harness.stats.inference import Inference

_BOUNDS = np.linspace(0.01, 8, 100)
_NODES = 120


@functools.cache
def _equivalent_z(looks: tuple[float, ...]) -> Floats:
    """For each of `_BOUNDS`, the z whose two tails are the chance that a Brownian motion is past it at some look."""
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    chances = []
    for bound in _BOUNDS:
        # The paths that are still inside, as masses at points.
        points, mass, crossed = np.zeros(1), np.ones(1), 0.0
        for step in np.sqrt(np.diff([0, *looks])):
            crossed += mass @ (special.ndtr((points - bound) / step) + special.ndtr((-points - bound) / step))
            density = np.exp(-(((bound * nodes[:, None] - points) / step) ** 2) / 2) / (step * np.sqrt(2 * np.pi))
            points, mass = bound * nodes, bound * weights * (density @ mass)
        chances.append(min(crossed, 1.0))
    return np.asarray(-special.ndtri(np.array(chances) / 2))


def boundary(looks: tuple[float, ...], level: float) -> float:
    """The critical z of the last look. `looks` are shares of the planned data; at a share t it is this over sqrt(t)."""
    return float(np.interp(special.ndtri((1 + level) / 2), _equivalent_z(looks), _BOUNDS))


@dataclass(frozen=True)
class Repeated:
    """Jennison and Turnbull's repeated intervals, which hold at whichever look the collection stopped."""

    single: Inference
    looks: tuple[float, ...]
    share: Floats
    """Of its planned data, how much each group has."""

    def interval(self, level: float) -> tuple[Floats, Floats]:
        low, high = np.full(len(self.share), np.nan), np.full(len(self.share), np.nan)
        for share in np.unique(self.share):
            alpha = max(2 * special.ndtr(-boundary(self.looks, level) / np.sqrt(share)), 1e-15)
            wide, here = self.single.interval(1 - alpha), self.share == share
            low[here], high[here] = wide[0][here], wide[1][here]
        return low, high

    def tails(self, null: Floats | float) -> tuple[Floats, Floats]:
        above, below = self.single.tails(null)
        return self._allowing(above), self._allowing(below)

    def _allowing(self, p: Floats) -> Floats:
        reached = -special.ndtri(np.maximum(p, 5e-16)) * np.sqrt(self.share)
        return np.asarray(np.maximum(p, special.ndtr(-np.interp(reached, _BOUNDS, _equivalent_z(self.looks)))))
