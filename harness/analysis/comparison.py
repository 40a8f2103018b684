"""Lays units out as the two arms of each delta, on the items that both arms have."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from harness.analysis.units import OUTCOME, SETTING, Units, scale_of
from harness.records import Contrast
from harness.stats.arms import Arm
from harness.stats.estimators import Difference
from harness.stats.grouped import Codes, Floats, Mask, combine, members, smallest, total

KEYS = ["factor", "a", "b", *SETTING, *OUTCOME]
"""The columns that tell deltas apart."""


@dataclass(frozen=True)
class Comparison:
    """`keys` has a row for each delta. The arrays have an entry for each of `units`."""

    keys: pd.DataFrame
    units: Units
    row: Codes
    in_a: Mask
    block: Codes
    """The model, where the delta is a mean over models."""

    def __len__(self) -> int:
        return len(self.keys)

    def keep(self, wanted: Mask) -> "Comparison":
        """Only the `wanted` deltas."""
        if wanted.all():
            return self
        kept = wanted[self.row]
        keys, row = self.keys[wanted].reset_index(drop=True), (np.cumsum(wanted) - 1)[self.row[kept]]
        return Comparison(keys, self.units.take(kept), row, self.in_a[kept], self.block[kept])

    def count(self, which: Mask) -> tuple[Codes, Codes]:
        """How many of some units each delta has in arm a, and in arm b."""
        return (
            np.bincount(self.row[which & self.in_a], minlength=len(self)),
            np.bincount(self.row[which & ~self.in_a], minlength=len(self)),
        )

    @cached_property
    def scored(self) -> Mask:
        return ~np.isnan(self.units.value)

    @cached_property
    def everything(self) -> Mask:
        return np.ones(len(self.row), dtype=bool)

    @cached_property
    def paired(self) -> Mask:
        """By delta. Only probes may be compared on items of their own, and only when they share none."""
        shared = sum(self.count(self._in_both(self.everything))) > 0
        return shared | (self.keys["factor"] != "probe").to_numpy()

    @cached_property
    def planned(self) -> Mask:
        """The units that the deltas would rest on if no score were missing."""
        return self._in_both(self.everything) | ~self.paired[self.row]

    @cached_property
    def used(self) -> Mask:
        """The units that the deltas rest on."""
        block, first = combine(self.row, self.block)
        in_both = np.where(
            self.paired[self.row], self._in_both(self.scored), self._in_both(self.scored, (block, first))
        )
        return self.scored & in_both

    @cached_property
    def difference(self) -> Difference:
        a, b = (self.arm(self.units.value, self.used & side) for side in (self.in_a, ~self.in_a))
        return Difference(a, b, scale_of(self.keys), self.paired)

    def arm(self, values: Floats, which: Mask) -> Arm:
        item, paraphrase = self.units.codes["item"][which], self.units.codes["paraphrase"][which]
        return Arm(values[which], self.row[which], item, len(self), block=self.block[which], paraphrase=paraphrase)

    def items(self, which: Mask) -> Codes:
        """How many items some units hold, by delta."""
        row = self.row[which]
        return np.bincount(row[combine(row, self.units.codes["item"][which])[1]], minlength=len(self))

    @property
    def replicates(self) -> Floats:
        """By delta, the fewest transcripts, scored or not, that an item has in either arm; 0 where it has none."""
        row = self.row[self.planned]
        cell, first = combine(self._cells[0][self.planned], self.in_a[self.planned].astype(np.intp))
        return np.nan_to_num(smallest(row[first], np.bincount(cell).astype(float), len(self)), posinf=0)

    @cached_property
    def _cells(self) -> tuple[Codes, Codes]:
        return combine(self.row, self.block, self.units.codes["item"])

    def _in_both(self, which: Mask, cells: tuple[Codes, Codes] | None = None) -> Mask:
        """The units whose cell has some of `which` in each arm."""
        cell, first = cells or self._cells
        return ((total(cell, which & self.in_a, len(first)) * total(cell, which & ~self.in_a, len(first))) > 0)[cell]


def compare(
    units: Units, contrasts: Sequence[Contrast], by: Sequence[str] = (), *, over_models: bool = False
) -> Comparison:
    """One delta for each contrast, level of the other factors and of `by`, and outcome."""
    contrasts = list(dict.fromkeys(contrasts))
    by_level = {factor: _by_level(units, factor) for factor in {contrast.factor for contrast in contrasts}}
    nobody = np.empty(0, dtype=np.intp)
    sides = [by_level[c.factor].get(level, nobody) for c in contrasts for level in (c.a, c.b)]
    side = np.repeat(np.arange(len(sides)), [len(rows) for rows in sides])
    contrast, in_a = side // 2, side % 2 == 0
    stacked = units.take(np.concatenate([nobody, *sides]))
    for factor in by_level:
        contrasted = np.array([c.factor == factor for c in contrasts])[contrast]
        stacked.codes[factor] = np.where(contrasted, 0, stacked.codes[factor])
    block = np.zeros_like(side)
    if over_models:
        block, stacked.codes["model"] = stacked.codes["model"], block

    extra = [name for name in by if name not in KEYS]
    row, first = stacked.combine([*extra, *SETTING, *OUTCOME], contrast)
    named = pd.DataFrame([(c.factor, c.a, c.b) for c in contrasts], columns=["factor", "a", "b"])
    keys = named.iloc[contrast[first]].reset_index(drop=True).join(stacked.describe(first, [*extra, *KEYS[3:]]))
    keys = keys[[*extra, *KEYS, *units.scales.columns]]
    comparison = Comparison(keys, stacked, row, in_a, block)

    # Probes have judges of their own, so a measure that only one of them has is no failed comparison.
    in_both = np.minimum(*comparison.count(comparison.everything)) > 0
    return comparison.keep(in_both | (keys["factor"] != "probe").to_numpy())


def extra_keys(table: pd.DataFrame) -> list[str]:
    """The columns that `by` added to a table of deltas."""
    return list(table.columns[: list(table.columns).index("factor")])


def positions_in(table: pd.DataFrame, other: pd.DataFrame, keys: list[str]) -> Codes:
    """For each row of `table`, the position in `other` of the row with the same keys, or -1."""

    def codes(key: str) -> Codes:
        code, levels = pd.factorize(np.concatenate([each[key].to_numpy(dtype=object) for each in (other, table)]))
        # An empty name is as absent as none.
        return np.where(np.append(levels == "", True)[code], 0, code + 1)

    code, first = combine(*map(codes, keys))
    found = first[code[len(other) :]]
    return np.where(found < len(other), found, -1)


def _by_level(units: Units, factor: str) -> dict[str, Codes]:
    """The units at each level of a factor, by the level's name."""
    levels = units.levels[factor]
    return dict(zip(map(str, levels), members(units.codes[factor], len(levels) + 1)[1:], strict=True))
