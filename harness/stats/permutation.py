"""A permutation test that swaps arms only within an item, and the interval of the shifts that it does not reject."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from harness.stats.arms import Arm
from harness.stats.grouped import Codes, Floats, Mask

ARRANGEMENTS = 10_000
"""All arrangements are tried if there are no more than this; otherwise the observed one and random others."""
MAX_SCORES = 20_000
_BATCH = 2_000_000


@dataclass(frozen=True)
class Permuted:
    """For each group, the sorted shifts at which each other arrangement's delta overtakes the observed one."""

    crossings: list[Floats]
    arrangements: Floats

    def tails(self, null: Floats | float) -> tuple[Floats, Floats]:
        nulls = np.broadcast_to(null, self.arrangements.shape)
        under = np.array([np.sum(shifts < at) for shifts, at in zip(self.crossings, nulls, strict=True)])
        over = np.array([np.sum(shifts > at) for shifts, at in zip(self.crossings, nulls, strict=True)])
        arrangements = np.where(np.isnan(nulls), np.nan, self.arrangements)
        return (arrangements - over) / arrangements, (arrangements - under) / arrangements

    def interval(self, level: float) -> tuple[Floats, Floats]:
        low, high = np.full((2, len(self.crossings)), np.nan)
        for group in np.flatnonzero(~np.isnan(self.arrangements)):
            shifts, arrangements = self.crossings[group], self.arrangements[group]
            ties = int(arrangements) - len(shifts)
            rank = math.ceil(arrangements * (1 - level) / 2 - 1e-9) - ties - 1
            low[group], high[group] = (shifts[rank], shifts[-1 - rank]) if rank >= 0 else (-np.inf, np.inf)
        return low, high


def permute(a: Arm, b: Arm, wanted: Mask, seed: int) -> Permuted:
    """Test the `wanted` groups, in which the arms must have the same cells."""
    crossings, arrangements = [np.empty(0)] * a.groups, np.full(a.groups, np.nan)
    rows_a, rows_b = (np.split(np.argsort(arm.cell, kind="stable"), np.cumsum(arm.n)[:-1]) for arm in (a, b))
    for group in np.flatnonzero(wanted & (a.n + b.n <= MAX_SCORES)):
        cell_a, cell_b = a.cell[rows_a[group]], b.cell[rows_b[group]]
        value = np.concatenate([a.value[rows_a[group]], b.value[rows_b[group]]])
        cell = np.concatenate([cell_a - cell_a[0], cell_b - cell_b[0]])
        weight = np.concatenate([a.cell_weight[cell_a] / a.cell_n[cell_a], -b.cell_weight[cell_b] / b.cell_n[cell_b]])
        order = np.lexsort((value, weight, cell))
        crossings[group], arrangements[group] = _crossings(value[order], weight[order], cell[order], seed)
    return Permuted(crossings, arrangements)


def _crossings(value: Floats, weight: Floats, cell: Codes, seed: int) -> tuple[Floats, int]:
    """The delta is `weight @ value`, so it is linear in a shift of arm a and each crossing has a closed form."""
    in_a = (weight > 0).astype(float)
    found, count = [], 0
    for weights in _arrangements(weight, cell, seed):
        moved = (weight - weights) @ in_a
        found.append(((weight - weights) @ value)[moved > 1e-12] / moved[moved > 1e-12])
        count += len(weights)
    shifts = np.concatenate(found)
    # Ties must stay ties through rounding error, or a tied arrangement would count as less extreme.
    digits = 9 - math.ceil(math.log10(np.abs(value).max() or 1))
    return np.sort(shifts.round(digits)), count


def _arrangements(weight: Floats, cell: Codes, seed: int) -> Iterator[Floats]:
    """Batches of `weight`, rearranged within cells. It comes sorted, by cell and then with arm b first."""
    sizes, in_a = np.bincount(cell), np.bincount(cell[weight > 0])
    if math.prod(map(math.comb, sizes.tolist(), in_a.tolist())) <= ARRANGEMENTS:
        ways = [
            [np.where(np.isin(np.arange(len(part)), chosen), part[-1], part[0]) for chosen in choices]
            for part, taken in zip(np.split(weight, np.cumsum(sizes)[:-1]), in_a, strict=True)
            for choices in [itertools.combinations(range(len(part)), taken)]
        ]
        yield from (np.concatenate(parts)[None] for parts in itertools.product(*ways))
        return
    yield weight[None]
    random, batch = np.random.default_rng(seed), _BATCH // len(weight)
    for done in range(1, ARRANGEMENTS, batch):
        keys = cell + random.random((min(batch, ARRANGEMENTS - done), len(weight)))
        yield weight[np.argsort(keys, axis=1)]
