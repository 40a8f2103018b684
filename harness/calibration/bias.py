"""Which way a set-up errs: in level, between arms, and by length, position and its own family of models."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from harness.calibration.cases import PREFERRED
from harness.calibration.estimates import Estimate, gap, mean
from harness.calibration.scoring import Metric, Scored
from harness.stats.grouped import Codes
from harness.stats.multiple import holm

ALPHA = 0.05
_MOST_STRATA = 11


def biases(scored: Scored) -> pd.DataFrame:
    """A row for each kind of bias that the data can show. `found` is by Holm's method within a set-up."""
    table = pd.DataFrame(
        {**keys, "label": label, "kind": kind, **found.columns("bias"), "n": found.n, "p": found.p}
        for keys, rows, metric in scored.parts()
        for label, kind, found in _of_setup(rows, metric)
        if found.n
    )
    if table.empty:
        return table
    table["p_adjusted"] = table.groupby("setup")["p"].transform(holm)
    table["found"] = table["p_adjusted"] < ALPHA
    return table if table["label"].any() else table.drop(columns="label")


def inflation(scored: Scored) -> pd.DataFrame:
    """Each set-up's mean, and how far it lies above the other set-ups' on the same cases. It needs no labels."""
    table = []
    for name, rows in scored.rows.groupby("measure", sort=False):
        metric = scored.metrics[str(name)]
        for label, values in metric.levels(rows["said"]) if metric.measure != PREFERRED else ():
            wide = rows.assign(level=values).groupby(["unit", "cluster", "spot", "setup"])["level"].mean().unstack()
            places, (low, high) = wide.index.to_frame(), _range(metric, values)
            for setup in rows["setup"].unique():
                level = mean(wide[setup], places, low, high)
                above = mean(wide[setup] - wide.drop(columns=setup).mean(axis=1), places, low - high, high - low)
                keys = {"setup": setup, "measure": name, "label": label}
                table.append(keys | level.columns("mean") | {"n": level.n} | above.columns("inflation", "inflation_"))
    frame = pd.DataFrame(table)
    return frame if frame.empty or frame["label"].any() else frame.drop(columns="label")


def _of_setup(rows: pd.DataFrame, metric: Metric) -> Iterator[tuple[str, str, Estimate]]:
    paired = metric.measure == PREFERRED
    if paired:
        took_first = rows["said"].where(rows["swapped"], 1 - rows["said"])
        both = took_first.groupby([rows["spot"], rows["repeat"]]).transform("count") == 2
        yield "", "position", mean(took_first.where(both) - 0.5, rows, -0.5, 0.5)
    rows = rows[rows["truth"].notna() & rows["said"].notna()]
    if rows.empty:
        return
    strata = _strata(rows["truth"], metric)
    words = rows["words"] if paired else rows["words"] - rows["words"].groupby(strata).transform("median")
    longer = (words > 0).astype(float).where(words.notna() & ((words != 0) | (not paired)))
    # A pair is of one length or family relative to itself, so there the sides are "the first is" and "the second is".
    sides = {"length": longer.to_numpy(), "family": rows["own_family"].to_numpy(float, na_value=np.nan)}
    for (label, said), (_, truth) in zip(metric.levels(rows["said"]), metric.levels(rows["truth"]), strict=True):
        low, high = _range(metric, np.concatenate([said, truth]))
        error, width, label = said - truth, high - low, "" if paired else label
        if not paired:
            yield label, "level", mean(error, rows, -width, width)
        for kind, marked in sides.items():
            yield label, kind, gap(error, marked, strata, rows, width)
        arms = sorted(rows["condition"].dropna().unique())
        for arm in arms[:-1]:
            marked = rows["condition"].map({arm: 1.0, arms[-1]: 0.0}).to_numpy(float)
            yield label, f"{arm} minus {arms[-1]}", gap(error, marked, np.zeros_like(strata), rows, width)


def _strata(truth: pd.Series, metric: Metric) -> Codes:
    """Cases of one gold value. Compared across them, mere noise would look like a taste for what goes with merit."""
    if truth.nunique() > _MOST_STRATA and metric.numeric:
        truth = ((truth - metric.low) / metric.width * (_MOST_STRATA - 1)).round()
    return pd.factorize(truth)[0]


def _range(metric: Metric, values: np.ndarray) -> tuple[float, float]:
    return (metric.low, float(np.nanmax(values, initial=metric.high))) if metric.numeric else (0, 1)
