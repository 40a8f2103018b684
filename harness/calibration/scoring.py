"""Verdicts as numbers, and how far each agrees with its gold label."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from harness.calibration.verdicts import NO_VALUE
from harness.records import Measure, Value
from harness.stats.grouped import Floats


@dataclass(frozen=True)
class Metric:
    """A measure, with the range of its numbers. Labels are numbered from 0, and a count ends at its largest label."""

    measure: Measure
    low: float
    high: float

    @classmethod
    def of(cls, measure: Measure, seen: Sequence[Value]) -> "Metric":
        if measure.kind == "count":
            return cls(measure, 0, max([1, *(value for value in seen if isinstance(value, int | float))]))
        return cls(measure, *measure.scale or (0, max(len(measure.labels) - 1, 1)))

    @property
    def numeric(self) -> bool:
        return self.measure.kind in ("scale", "count")

    @property
    def width(self) -> float:
        return self.high - self.low if self.numeric else 1

    def numbers(self, values: Sequence[Value]) -> Floats:
        places: dict[Value, int] = {label: place for place, label in enumerate(self.measure.labels)}
        return np.array([places.get(value) if places else value for value in values], dtype=float)

    def closeness(self, first: ArrayLike, second: ArrayLike) -> Floats:
        """1 where equal. Other labels get 0, and numbers lose their distance as a share of the range."""
        distance: Floats = np.abs(np.subtract(first, second))
        return 1 - np.minimum(distance / self.width, 1)

    def agreement(self, value: Value, gold: Value) -> float:
        """The closeness of one value. None agrees only with None, and what does not fit the measure with nothing."""
        if gold is None or not self.measure.admits(value):
            return float(value is None and gold is None)
        return float(self.closeness(*self.numbers([value, gold])))

    def levels(self, numbers: ArrayLike) -> Iterator[tuple[str, Floats]]:
        """What can be too high or too low: the number, or the share of each label (of two, only the first)."""
        values = np.asarray(numbers, dtype=float)
        if not (labels := self.measure.labels):
            yield "", values
        for place, label in enumerate(labels[:1] if len(labels) == 2 else labels):
            yield label, np.where(np.isnan(values), np.nan, values == place)


@dataclass(frozen=True)
class Scored:
    """The long table with columns for calculation.

    `said` is the verdict as a number, `mean` that averaged over repeats where the measure is numeric, and `truth` the
    gold label. `agrees` is NaN without a label, and 0 for an unusable verdict. `unit` numbers the cases, `spot` their
    turns and `cluster` their items. `lot` is an arbitrary order that is the same for every set-up.
    """

    rows: pd.DataFrame
    metrics: dict[str, Metric]

    @classmethod
    def of(cls, verdicts: pd.DataFrame, measures: Sequence[Measure]) -> "Scored":
        rows = verdicts.assign(said=np.nan, truth=np.nan, mean=np.nan, agrees=np.nan)
        rows["unit"], rows["cluster"] = pd.factorize(rows["case"])[0], pd.factorize(rows["item"])[0]
        rows["spot"] = rows.groupby(["unit", "turn"], dropna=False).ngroup()
        rows["lot"] = pd.util.hash_pandas_object(rows[["case", "turn", "swapped"]], index=False)
        metrics = {}
        for measure in measures:
            part = rows[chosen := rows["measure"] == measure.name]
            seen = part["gold"] if part["labelled"].any() else part["value"]
            metric = metrics[measure.name] = Metric.of(measure, seen.tolist())
            said = pd.Series(metric.numbers(part["value"].tolist()), part.index)
            truth = metric.numbers(part["gold"].tolist())
            mean = said.groupby([part["setup"], part["spot"]]).transform("mean") if metric.numeric else said
            mean = mean.where(said.notna())
            neither = np.isnan(truth) & (part["missing_reason"] == NO_VALUE)
            agrees = np.where(part["labelled"], np.nan_to_num(metric.closeness(mean, truth)) + neither, np.nan)
            rows.loc[chosen, ["said", "truth", "mean", "agrees"]] = np.column_stack([said, truth, mean, agrees])
        rows["unusable"] = rows["missing_reason"].notna() & (rows["missing_reason"] != NO_VALUE)
        return cls(rows, metrics)

    def where(self, keep: pd.Series) -> "Scored":
        return Scored(self.rows[keep], self.metrics)

    def parts(self, *, grouped: bool = False) -> Iterator[tuple[dict[str, str], pd.DataFrame, Metric]]:
        """The rows of each set-up and measure; if `grouped`, followed by those of each of its groups."""
        for (setup, measure), rows in self.rows.groupby(["setup", "measure"], sort=False):
            keys, metric = {"setup": str(setup), "measure": str(measure)}, self.metrics[str(measure)]
            if not grouped or not self.has_groups:
                yield keys, rows, metric
                continue
            for group, some in [("(all)", rows), *rows.groupby("group")]:
                yield keys | {"group": str(group)}, some, metric

    @cached_property
    def has_groups(self) -> bool:
        return any(self.rows["group"])


def one_each(rows: pd.DataFrame) -> pd.DataFrame:
    """One verdict on each case, of an arbitrary turn and order, for statistics that take independent rows."""
    return rows[rows["repeat"] == 0].sort_values("lot").drop_duplicates("unit")
