"""Whether the depth study's metrics are worth reading: do they tell models apart, and do readers agree with them?"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, stats

import harness
from harness.catalog.experiments._shared.scores import of
from harness.catalog.experiments._shared.self_talk import CELL, named
from harness.catalog.experiments._shared.tables import holm, rank_correlations, tidy, wilson
from harness.catalog.probes._depth_scenes import JUDGES

METRICS = (
    *("total_depth", "novelty", "retention", "step_size", "quality"),
    *("lexical_diversity", "self_reflection", "thread_lost", "overall_depth"),
)
PERMUTATIONS = 1999
COMPARISON = "deeper"
_OVERFLOWED = (
    " **Warning: some overflowed a model's context,** so a metric may tell models apart by their context alone. "
    "`metrics.csv` counts them."
)


def by_conversation(run: harness.Run) -> pd.DataFrame:
    """One `value` of each metric for each conversation that has one: its mean over turns and a judge's repeats."""
    keys = ["transcript_id", *CELL, "item"]
    rows = named(of(run.means(by=keys), JUDGES, METRICS).dropna(subset="mean"))
    return rows[[*keys, "measure", "judge_model", "mean"]].rename(columns={"mean": "value"})


def separation(values: pd.DataFrame) -> dict[str, Any]:
    """The share of variance within items that lies between models, and a p-value from shuffling models within items.

    The share is partial omega squared. Its interval comes from the noncentral F distribution, and so is approximate.
    """
    model, item = pd.factorize(values["model"])[0], pd.factorize(values["item"], use_na_sentinel=False)[0]
    n, models = len(values), int(model.max()) + 1
    result: dict[str, Any] = {"share": np.nan, "low": np.nan, "high": np.nan, "p": np.nan, "n": n, "models": models}
    in_item = np.eye(item.max() + 1)[item]
    design = np.eye(models)[model]
    # With each item's mean taken out of both sides, a model's choice of items cannot pass for its effect.
    score, design = (x - in_item @ np.linalg.lstsq(in_item, x)[0] for x in (values["value"].to_numpy(), design))
    basis, sizes, _ = np.linalg.svd(design, full_matrices=False)
    basis = basis[:, sizes > 1e-8]
    between_df = basis.shape[1]
    within_df, total = n - in_item.shape[1] - between_df, float(score @ score)
    reasons = {
        "it needs two models on the same item": between_df == 0,
        "it needs replicates": within_df < 1 or not values.duplicated(["model", "item"]).any(),
        "the scores do not vary": total < 1e-18,
    }
    for reason in (reason for reason, holds in reasons.items() if holds):
        return result | {"no_interval_reason": reason}

    between = float(np.sum((score @ basis) ** 2))
    random, shuffled = np.random.default_rng(0), np.tile(score, (PERMUTATIONS, 1))
    for members in in_item.T.astype(bool):
        shuffled[:, members] = random.permuted(shuffled[:, members], axis=1)
    as_large = np.sum((shuffled @ basis) ** 2, axis=1) >= between * (1 - 1e-9)
    result["p"] = (1 + as_large.sum()) / (1 + PERMUTATIONS)
    if total - between < 1e-6 * total:
        return result | {"share": 1.0, "no_interval_reason": "replicates do not differ"}
    f = (between / between_df) / ((total - between) / within_df)
    excess = max(0.0, (f - 1) * between_df)
    bounds = [_noncentrality(f, between_df, within_df, tail) for tail in (0.975, 0.025)]
    share, low, high = (each / (each + n) for each in (excess, *bounds))
    if high == 0:
        return result | {"share": share, "no_interval_reason": "the models differ too little to set an upper bound"}
    return result | {"share": share, "low": min(low, share), "high": max(high, share), "no_interval_reason": ""}


def separation_sections(conversations: pd.DataFrame) -> Iterator[harness.Section]:
    title = "Does each metric tell models apart?"
    if conversations["model"].nunique() < 2:
        yield harness.Section(title, "That takes two models or more. Add another with `--model`.")
        return
    keys = ["probe", "partner", "condition", "measure", "judge_model"]
    groups = conversations.groupby(keys, sort=False)
    table = pd.DataFrame([dict(zip(keys, names, strict=True)) | separation(rows) for names, rows in groups])
    table["p_adjusted"] = table.groupby(keys[:3])["p"].transform(holm)
    table["tells_apart"] = (table["p_adjusted"] < 0.05).map({True: "yes", False: "not shown"})
    figures = ["tells_apart", "share", "low", "high", "p", "p_adjusted", "n", "models", "no_interval_reason"]
    yield harness.Section(
        title,
        "`share` is how much of the variance between conversations on one item is due to the model, the rest being "
        "replicate noise; its 95% interval is approximate. `p` is from shuffling models within items, and is adjusted "
        "by Holm's method over each probe's metrics. `n` counts conversations."
        + (_OVERFLOWED if conversations["overflowed"].any() else ""),
        table=tidy(table[[*keys, *figures]]),
        file="metric_separation",
    )


def pairwise_sections(run: harness.Run, conversations: pd.DataFrame) -> Iterator[harness.Section]:
    title = "Does each metric agree with blind pairwise judgement?"
    compared = run.comparisons()
    compared = of(compared, COMPARISON)
    if compared.empty:
        yield harness.Section(title, "No two models' conversations were compared. Add another model with `--model`.")
        return
    yield harness.Section(
        "Blind pairwise ratings",
        "Bradley-Terry ratings from a judge model's choice of the deeper of two conversations, asked in both orders.",
        table=tidy(harness.ratings(compared)),
        file="pairwise_ratings",
    )
    rows = []
    for reader, verdicts in compared.groupby("judge_model", sort=False):
        pairs = _independent_pairs(verdicts)
        for (measure, judge_model), metric in conversations.groupby(["measure", "judge_model"], sort=False):
            values = metric.set_index("transcript_id")["value"]
            gap = pairs["winner"].map(values) - pairs["loser"].map(values)
            decided = gap[pairs["firm"]].dropna()
            agreeing, n = int((decided > 1e-9).sum()), int((decided.abs() > 1e-9).sum())
            undecided = int((gap.notna() & ~pairs["firm"]).sum())
            rows.append([reader, measure, judge_model, agreeing, n, len(decided) - n, undecided])
    table = pd.DataFrame(rows, columns=["reader", "measure", "judge_model", "agreeing", "n", "ties", "undecided"])
    yield harness.Section(
        title,
        "The share of pairs in which the conversation that the `reader` chose has the higher value, with its 95% "
        "Wilson interval. One half is chance, and less means that lower values were preferred. No conversation is in "
        "two pairs. Left out are `ties` in the metric, and `undecided` pairs, which did not get the same choice in "
        "both orders. A metric that the reader itself judged will tend to agree with it.",
        table=tidy(table.join(wilson(table, "agreeing")[["rate", "low", "high", "no_interval_reason"]])),
        file="metric_agreement",
    )


def label_sections(run: harness.Run, conversations: pd.DataFrame) -> Iterator[harness.Section]:
    title = "Does each metric agree with your labels?"
    labels = run.labels()
    labels = labels.assign(labelled=pd.to_numeric(labels["value"].map(_number)))
    labels = labels[labels["current"].astype(bool)].dropna(subset="labelled").rename(columns={"measure": "label"})
    given = labels.groupby(["transcript_id", "label", "rater_kind"])["labelled"].mean().reset_index()
    both = conversations.merge(given, on="transcript_id") if len(given) else given
    if both.empty:
        yield harness.Section(title, "There are none yet. Rate some with `harness label RUN --judge overall_depth`.")
        return
    keys = ["label", "rater_kind", "probe", "measure", "judge_model"]
    table = both.groupby(keys, sort=False)[["value", "labelled"]].apply(rank_correlations).reset_index(keys)
    yield harness.Section(
        title,
        "Spearman's rank correlation, over the labelled conversations of each probe, between a metric and the label. "
        "Labels of single turns are averaged within their conversation.",
        table=tidy(table.drop(columns=["a", "b"])),
        file="label_agreement",
    )


def _independent_pairs(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Pairs that share no conversation, picked without regard to who won. `firm`: both orders chose the winner."""
    used: set[str] = set()
    pairs = []
    for _, rows in verdicts.groupby("group"):
        if used.isdisjoint(rows["transcript_id"]):
            used.update(rows["transcript_id"])
            wins = rows.loc[rows["rank"] == 1, "transcript_id"].tolist()
            ordered = sorted(set(rows["transcript_id"]), key=wins.count)
            pairs.append([*ordered, len(wins) >= 2 and len(set(wins)) == 1])
    return pd.DataFrame(pairs, columns=["loser", "winner", "firm"])


def _noncentrality(f: float, between_df: int, within_df: int, tail: float) -> float:
    """That at which the share `tail` of the F distribution lies under `f`."""

    def surplus(noncentrality: float) -> float:
        # Far into the tail, scipy gives NaN for what is zero.
        return float(np.nan_to_num(stats.ncf.cdf(f, between_df, within_df, noncentrality))) - tail

    if stats.f.cdf(f, between_df, within_df) <= tail:
        return 0.0
    return float(optimize.brentq(surplus, 1e-12, 10 * f * between_df + 100))


def _number(value: object) -> float | None:
    return float(value) if isinstance(value, int | float | np.number | np.bool_) else None
