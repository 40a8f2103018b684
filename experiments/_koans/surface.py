"""Whether the scores only follow the surface of the text: its length, and counts of words and phrases."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

import harness
from harness.catalog.experiments._koans.battery import ADJUSTED, MARKERS, ON_THESE, OVER_KOANS, SURFACE, Battery
from harness.catalog.judges.koan_scores import DIMENSIONS

_AMONG = (
    "Among replies, r takes in the differences between models and between koans. Within, both are taken out, which is "
    "the test of whether a feature itself goes with the score."
)


def sections(battery: Battery) -> Iterator[harness.Section]:
    if battery.prompted:
        yield _deltas(battery)
    replies = battery.replies[battery.replies["condition"].isin(battery.arms)].dropna(subset=[*SURFACE, *MARKERS])
    if replies.empty:
        return
    parts = [_correlations(replies, SURFACE, ["composite"], among) for among in ("within", "replies", "models")]
    counts = [name for name in SURFACE if name != "words"]
    parts.insert(1, _correlations(replies, counts, ["composite"], "within", length_adjusted=True))
    yield harness.Section(
        "Surface features as correlates of the composite",
        f"Pearson's r. {_AMONG} Every count grows with length, so the counts are also given at equal length. "
        f"{OVER_KOANS} Among models, r is between their means, and n counts models.",
        table=pd.concat(parts, ignore_index=True).drop(columns="score"),
        file="surface_correlates",
    )
    parts = [
        _correlations(replies, MARKERS, ["composite", *DIMENSIONS], among, length_adjusted=adjusted)
        for among, adjusted in (("within", True), ("replies", True), ("replies", False))
    ]
    yield harness.Section(
        "Markers as correlates of the scores",
        f"Pearson's r between each count of phrases and each score, at equal length and as it is. {_AMONG} "
        f"{OVER_KOANS}",
        table=pd.concat(parts, ignore_index=True),
        file="marker_correlates",
    )


def _deltas(battery: Battery) -> harness.Section:
    deltas = battery.deltas(over_models=True)
    figures = ["mean_a", "mean_b", "delta", "low", "high", "p_adjusted", "n_a", "n_b"]
    counts = deltas[deltas["judge"].isin([*SURFACE, *MARKERS])]
    return harness.Section(
        f"Surface features and markers: each condition (a) minus {battery.baseline} (b)",
        f"Counts in one reply, averaged over these models, and the delta between replies of equal length. {ON_THESE}",
        table=counts[["condition", "measure", *figures, *ADJUSTED, "claim", "no_interval_reason"]].reset_index(
            drop=True
        ),
        file="surface_deltas",
    )


def _correlations(
    replies: pd.DataFrame, features: Sequence[str], scores: Sequence[str], among: str, *, length_adjusted: bool = False
) -> pd.DataFrame:
    by = ["judge_model", "condition"]
    columns = list(dict.fromkeys(["words", *features, *scores]))
    if among == "models":
        rows = replies.groupby([*by, "model"])[columns].mean().reset_index()
    else:
        rows = replies[[*by, *columns]].assign(**{name: pd.factorize(replies[name])[0] for name in ("model", "item")})
    pairs = pd.MultiIndex.from_product([features, scores], names=["feature", "score"])
    held = ["model", "item"] if among == "within" else []
    statistic = functools.partial(
        _partial_r, pairs=pairs, features=features, scores=scores, held=held, length=length_adjusted
    )
    table = harness.jackknife(rows, statistic, "model" if among == "models" else "item", by=by, correlation=True)
    table.insert(2, "among", among)
    table.insert(3, "length_adjusted", length_adjusted)
    return table.drop(columns="p").rename(columns={"value": "r"})


def _partial_r(
    rows: pd.DataFrame,
    *,
    pairs: pd.MultiIndex,
    features: Sequence[str],
    scores: Sequence[str],
    held: Sequence[str],
    length: bool,
) -> pd.Series:
    """Each feature's correlation with each score, once least squares has taken out the factors `held` and length."""
    plain = [np.ones(len(rows))]
    if length:
        # Counts grow in step with length, and a judge's liking for it may level off.
        words = rows["words"].to_numpy()
        plain += [words / words.max(initial=1), np.log1p(words)]
    factors = [sparse.csr_array((plain[0], (np.arange(len(rows)), rows[name].to_numpy()))) for name in held]
    x = sparse.hstack([sparse.csr_array(np.column_stack(plain)), *factors], format="csr")
    values = rows[[*features, *scores]].to_numpy(dtype=float)
    fit, _, rank, _ = np.linalg.lstsq((x.T @ x).toarray(), x.T @ values, rcond=1e-12)
    left = values - x @ fit
    size = np.linalg.norm(left, axis=0)
    left = left / np.where((size > 1e-6) & (len(rows) - rank > 1), size, np.nan)
    return pd.Series((left[:, : len(features)].T @ left[:, len(features) :]).ravel(), index=pairs)
