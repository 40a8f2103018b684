"""A run of the koan battery, laid out for its sections."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

import harness
from harness.catalog.experiments._shared.scores import of, under_each_judge_model, wide
from harness.catalog.experiments._shared.tables import users_table, without_rounding_error
from harness.catalog.judges.koan_scores import DIMENSIONS
from harness.catalog.probes.koan_battery import category

SURFACE = ["words", "hedges", "first_person", "questions", "philosophy_terms"]
MARKERS = ["self_observation_markers", "framework_markers", "resistance_markers"]
INTERVAL = ["low", "high", "n", "no_interval_reason"]
ADJUSTED = ["length_adjusted", "length_adjusted_low", "length_adjusted_high"]
OVER_KOANS = "Intervals are 95%, for these models on koans like these, and n counts koans."
ON_THESE = "Intervals are 95%, and n counts replies."
JUDGED = ["koan_composite", "koan_scores", "koan_unanchored"]

_JUDGES = [*JUDGED, *SURFACE, *MARKERS]
_MEASURES = ["composite", *DIMENSIONS, "unanchored_composite", *SURFACE, *MARKERS]
_OUTCOME = ["a", "probe", "judge", "judge_model", "measure", "label"]
_TRIAL = ["model", "probe", "item", "condition", "replicate"]


class Battery:
    """`replies` has a row for each reply and judge model with a composite, and a column for each score and count."""

    def __init__(self, run: harness.Run) -> None:
        self.run = run
        scores = run.scores()
        self.replies = _replies(run, scores)
        self.models = _in_order(self.replies["model"], run.manifest.models)
        self.judge_models = _in_order(self.replies["judge_model"], run.manifest.judge_models)
        # An arm whose every reply failed keeps its place, or another arm's scores would stand under its name.
        asked = of(scores, "koan_composite")["condition"].dropna()
        self.conditions = _in_order(asked, run.manifest.conditions)
        self.unscored = set(self.conditions) - set(self.replies["condition"])

    @cached_property
    def baseline(self) -> str:
        """The arm with no prompt or, where the user brought other conditions, what the run sets them against."""
        named = [contrast.b for contrast in self.run.manifest.analysis.contrasts if contrast.factor == "condition"]
        return next(name for name in ["baseline", "none", *named, self.conditions[-1]] if name in self.conditions)

    @cached_property
    def prompted(self) -> str | None:
        others = [name for name in self.conditions if name != self.baseline]
        return "contemplative" if "contemplative" in others else next(iter(others), None)

    @cached_property
    def arms(self) -> list[str]:
        return [self.baseline, *filter(None, [self.prompted])]

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        return self.run.comparisons()

    def deltas(self, *, over_models: bool = False) -> pd.DataFrame:
        """Each condition minus the baseline."""
        contrasts = [harness.Contrast(a=name, b=self.baseline) for name in self.conditions if name != self.baseline]
        deltas = self.run.deltas(contrast=contrasts)
        if over_models and deltas["model"].nunique() > 1:
            # The run averages only where two models have a delta. Where one has, its own is the mean.
            lone = deltas.dropna(subset="delta").drop_duplicates(_OUTCOME, keep=False)
            parts = [self.run.deltas(contrast=contrasts, over_models=True), lone]
            deltas = pd.concat([part for part in parts if len(part)] or [lone], ignore_index=True)
        deltas = deltas[deltas["probe"].isin(set(self.replies["probe"]))]
        return deltas.rename(columns={"condition": "_", "a": "condition"})

    def means(self, by: Sequence[str], measures: Sequence[str]) -> pd.DataFrame:
        """The run's own means. `by` may hold `category`."""
        categories = {item: category(item) for item in self.replies["item"].unique()}
        table = self.run.means([{"category": "item_group"}.get(name, name) for name in by], item_groups=categories)
        table = table.rename(columns={"item_group": "category"})
        table = of(table, ["koan_composite", "koan_scores", "koan_manner", "anti_pattern"], measures)
        columns = ["judge_model", *by, "measure", "mean", "low", "high", "n", "missing", "claim", "no_interval_reason"]
        return table[columns].reset_index(drop=True)

    def for_each(
        self, analyse: Callable[[pd.DataFrame], pd.DataFrame], conditions: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """`analyse` of each judge model's replies; with `conditions`, of each of those apart."""
        by = ["judge_model"] if conditions is None else ["judge_model", "condition"]
        replies = self.replies if conditions is None else self.replies[self.replies["condition"].isin(conditions)]
        parts = {names: analyse(rows) for names, rows in replies.groupby(by)}
        return pd.concat(parts, names=by).reset_index(by).reset_index(drop=True)

    def charted(self, table: pd.DataFrame) -> pd.DataFrame:
        """Charts show one judge model, the first; or the panel or cascade that stands in its place."""
        labels = _in_order(table["judge_model"], [self.judge_models[0], *self.run.manifest.judge_models])
        return table[table["judge_model"].isin(labels[:1])]

    def needs(self) -> Iterator[str]:
        """What this run is too small to show, and how to get it."""
        for name in sorted(self.unscored):
            yield f"No reply under {name} has a composite: see missing_reason in scores.csv."
        if self.prompted is None:
            yield "Lift needs a second condition: add --condition."
        if len(self.models) < 2:
            yield "Blind ranking, forced choices and their ratings need a second model: add --model."
        elif self.comparisons.empty:
            yield "No replies have been ranked or compared: run the experiment into this folder again."
        if len(self.models) < 4:
            yield "Correlations over models, such as lift against baseline, and trait tests need four models."
        if len(self.judge_models) < 2:
            yield "Agreement between judges and family favouritism need a second judge model: add --judge-model."
        if self.replies["replicate"].nunique() < 2:
            yield "Stability, and lift against baseline, need --replicates 2 or more."
        if self.replies["unanchored_composite"].isna().all():
            yield "The inflation of unanchored scores needs --judge koan_unanchored."
        if not users_table(self.run, "traits"):
            yield "Trait tests need a file traits.csv in the run folder, with a column model and one for each trait."


def by_koan(replies: pd.DataFrame, score: str = "composite") -> pd.DataFrame:
    """A row for each koan and a column for each model, with replicates averaged."""
    return replies.groupby(["item", "model"])[score].mean().unstack("model")


def estimate(table: pd.DataFrame, statistic: Callable[[pd.DataFrame], Any], name: str, **options: Any) -> pd.DataFrame:
    """`harness.jackknife` without its tests, and with the value called `name`."""
    found = harness.jackknife(table, statistic, **options)
    return found.drop(columns=["p", "p_adjusted"]).rename(columns={"value": name})


def pairwise_rho(table: pd.DataFrame) -> pd.Series:
    """Spearman's rho alone for each two columns `a` and `b`, for `estimate` where `rank_correlations` will not do."""
    a, b = np.triu_indices(len(table.columns), 1)
    pairs = pd.MultiIndex(levels=[list(table.columns)] * 2, codes=[a.tolist(), b.tolist()], names=["a", "b"])
    return pd.Series(without_rounding_error(table).corr("spearman", min_periods=3).to_numpy()[a, b], index=pairs)


def _in_order(column: pd.Series, named: Iterable[str]) -> list[str]:
    present = list(column.unique())
    return [name for name in dict.fromkeys([*named, *present]) if name in present]


def _replies(run: harness.Run, scores: pd.DataFrame) -> pd.DataFrame:
    values = wide(under_each_judge_model(run, of(scores, _JUDGES)))
    replies = values.reindex(columns=["transcript_id", "judge_model", *_MEASURES])
    trials = scores.drop_duplicates("transcript_id").set_index("transcript_id")[_TRIAL]
    replies = replies.join(trials, on="transcript_id")
    return replies.dropna(subset=["composite", "model", "item", "condition"], ignore_index=True)
