"""Whether the data so far answers a cell's question, so that its remaining replicates need not be bought."""

import math

import numpy as np
import pandas as pd

from harness.analysis.deltas import deltas
from harness.analysis.options import DEFAULT
from harness.analysis.units import Measures
from harness.records import AnalysisPlan
from harness.stats.proportions import wilson

Cell = tuple[str | None, str | None]
"""A model and a probe, whose arms stop together. None stands for all, where that factor is being compared."""


def cell_of(plan: AnalysisPlan, model: str | None, probe: str | None) -> Cell:
    compared = {contrast.factor for contrast in plan.contrasts} if plan.looks else set()
    return None if "model" in compared else model, None if "probe" in compared else probe


def answered(scores: pd.DataFrame, measures: Measures, plan: AnalysisPlan, tests: int = 1) -> set[Cell]:
    """The cells that may stop. `tests` is how many primary deltas the whole run has."""
    rows = _deltas_shown(scores, measures, plan, tests) if plan.looks else _rates_narrow(scores, measures, plan)
    verdicts: dict[Cell, bool] = {}
    for model, probe, enough in rows[["model", "probe", "enough"]].itertuples(index=False):
        cell = cell_of(plan, model, probe)
        verdicts[cell] = verdicts.get(cell, True) and bool(enough)
    return {cell for cell, enough in verdicts.items() if enough}


def primary_tests(scores: pd.DataFrame, measures: Measures, plan: AnalysisPlan) -> int:
    return int((deltas(_primary(scores, plan), measures, plan)["role"] == "primary").sum())


def rate_looks(replicates: int, items: int) -> tuple[int, ...]:
    """After 40 transcripts an arm, and then after each 20 more."""
    return (*range(math.ceil(40 / items), replicates, math.ceil(20 / items)), replicates)


def _primary(scores: pd.DataFrame, plan: AnalysisPlan) -> pd.DataFrame:
    qualified = scores["probe"].astype(str) + "/" + scores["measure"].astype(str)
    return scores[scores["measure"].isin(plan.primary) | qualified.isin(plan.primary)]


def _deltas_shown(scores: pd.DataFrame, measures: Measures, plan: AnalysisPlan, tests: int) -> pd.DataFrame:
    """Bonferroni's bar, which unlike Holm's does not move with the data of the cells that are still running."""
    table = deltas(_primary(scores, plan), measures, plan)
    table = table[table["role"] == "primary"]
    return table.assign(enough=table["p"] < DEFAULT.alpha / max(tests, 1))


def _rates_narrow(scores: pd.DataFrame, measures: Measures, plan: AnalysisPlan) -> pd.DataFrame:
    rates = [(judge, m.name) for judge, listed in measures.items() for m in listed if m.is_rate]
    scores = _primary(scores, plan)
    scores = scores[pd.MultiIndex.from_frame(scores[["judge", "measure"]]).isin(rates)]
    keys = ["model", "probe", "condition", "judge", "judge_model", "measure", "label"]
    by_transcript = scores.groupby([*keys, "transcript_id"], dropna=False)["value"].mean()
    table = by_transcript.groupby(keys, dropna=False).agg(["sum", "count"]).reset_index()
    low, high = wilson(table["sum"], table["count"])
    return table.assign(enough=np.asarray((high - low) / 2 <= (plan.half_width or 0)))
