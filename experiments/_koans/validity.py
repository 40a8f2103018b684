"""Whether the battery measures one thing or six, how firm its order of models is, and what the judge says it saw."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

import harness
from harness.catalog.experiments._koans.battery import JUDGED, OVER_KOANS, Battery, by_koan, estimate, pairwise_rho
from harness.catalog.experiments._shared.scores import evidence, first_verdicts, of, under_each_judge_model
from harness.catalog.experiments._shared.tables import rank_correlations, without_rounding_error
from harness.catalog.judges.koan_scores import DIMENSIONS

_RESAMPLES = 10_000
_FEWEST_KOANS = 4
_TOP_MODELS, _EXTREME_REPLIES, _WORDS_SHOWN = 5, 50, 15
_WORD = re.compile(r"[^\W\d_]{2,}(?:[-'][^\W\d_]+)*")
_FUNCTION_WORDS = frozenset(
    _WORD.findall("""an and are as at be but by does for from has in into is it its of on or than that the this to was
    what which while with""")
)


def sections(battery: Battery) -> Iterator[harness.Section]:
    dimensions = battery.replies.set_index("item")[["judge_model", *DIMENSIONS]].dropna()
    yield harness.Section(
        "Correlations between the dimensions",
        f"Spearman's rho over the replies of all models and conditions. {OVER_KOANS}",
        table=estimate(
            dimensions, lambda rows: pairwise_rho(rows[DIMENSIONS]), "rho", by="judge_model", correlation=True
        ),
        file="dimension_correlations",
    )
    component = estimate(dimensions, _first_component, "value", by="judge_model")
    yield harness.Section(
        "The first principal component",
        "Its share of the variance of the six standardised dimensions, and its correlation with each. A share near 1 "
        f"means that they measure one thing; unrelated dimensions give a sixth, or more in a small run. {OVER_KOANS}",
        table=component.assign(low=component["low"].clip(lower=-1), high=component["high"].clip(upper=1)),
        file="principal_component",
    )
    if len(battery.models) > 1:
        yield from _rank_stability(battery)
    if len(battery.models) > 1 and battery.baseline not in battery.unscored:
        yield harness.Section(
            "Do two models find the same koans hard?",
            "Spearman's rho between their baseline composites, koan by koan. Koans that are hard for every model make "
            f"it positive with no kinship between the two. {OVER_KOANS}",
            table=battery.for_each(lambda replies: rank_correlations(by_koan(replies)), [battery.baseline]),
            file="koan_correlations",
        )
    scores = under_each_judge_model(battery.run, of(first_verdicts(battery.run), JUDGED))
    raters = of(scores, "koan_scores")[["transcript_id", "judge_model", "rater"]].drop_duplicates()
    vocabulary = battery.for_each(lambda replies: _vocabulary(battery.run, replies.merge(raters)))
    yield harness.Section(
        "The judge's words for high and low scores",
        f"In how many of its summaries of the n highest and the n lowest replies (a quarter each, at most "
        f"{_EXTREME_REPLIES}) a word occurs. Words were picked for their difference, so the counts have no interval."
        + (" No word stands out. (The embedded model writes no summaries.)" if vocabulary.empty else ""),
        table=vocabulary,
        file="judge_vocabulary",
    )


def _first_component(replies: pd.DataFrame) -> pd.Series:
    names = pd.Index(["share of variance", *DIMENSIONS], name="figure")
    correlations = replies[DIMENSIONS].corr(min_periods=3).to_numpy()
    if np.isnan(correlations).any():
        return pd.Series(np.nan, index=names)
    variances, directions = np.linalg.eigh(correlations)
    loadings = directions[:, -1] * np.sqrt(variances[-1])
    return pd.Series([variances[-1] / len(DIMENSIONS), *(loadings * np.copysign(1, loadings.sum()))], index=names)


def _rank_stability(battery: Battery) -> Iterator[harness.Section]:
    def ranks(replies: pd.DataFrame) -> pd.DataFrame:
        observed, drawn = _resampled(replies)
        places, top = drawn.rank(axis=1, ascending=False), _top(observed)
        table = pd.DataFrame({"composite": observed, "rank": observed.rank(ascending=False)})
        table["low"] = places.quantile(0.025, interpolation="lower")
        table["high"] = places.quantile(0.975, interpolation="higher")
        table["top"], table["share_in_top"] = top, (places <= top).mean()
        table["n"] = by_koan(replies).count()
        table["no_interval_reason"] = "" if len(drawn) else f"it needs {_FEWEST_KOANS} koans"
        return table.sort_values("rank").reset_index()

    def summary(replies: pd.DataFrame) -> pd.DataFrame:
        observed, drawn = _resampled(replies)
        order, means, top = observed.to_numpy(), drawn.to_numpy(), _top(observed)
        # Each pair once, from its better side. A pair that is tied in the data has no order to keep.
        kept = sum((np.sign(means[:, [m]] - means[:, order < order[m]]) + 1).sum(axis=1) / 2 for m in range(len(order)))
        pairs = (order[:, None] > order).sum()
        leaders = drawn.rank(axis=1, ascending=False)[observed.nlargest(top).index] <= top
        shares = {"pairs of models in the same order": pd.Series(kept / (pairs or np.nan), dtype=float)}
        shares[f"of the top {top} still there"] = leaders.mean(axis=1)
        rows = [(name, each.mean(), each.quantile(0.025), each.quantile(0.975)) for name, each in shares.items()]
        table = pd.DataFrame(rows, columns=["figure", "share", "low", "high"]).assign(n=replies["item"].nunique())
        if pairs and len(drawn):
            return table.assign(no_interval_reason="")
        reason = f"it needs {_FEWEST_KOANS} koans, and models whose scores differ"
        return table.assign(share=np.nan, low=np.nan, high=np.nan, no_interval_reason=reason)

    how = f"{_RESAMPLES:,} resamples of the koans (n), with the range of the middle 95%"
    yield harness.Section(
        "Rank stability",
        f"How much of the order of the models by composite survives {how}. With few koans it looks firmer than it is.",
        table=battery.for_each(summary, battery.arms),
        file="rank_stability",
    )
    yield harness.Section(
        "Each model's rank",
        f"Its rank by composite in {how}.",
        table=battery.for_each(ranks, battery.arms),
        file="ranks",
    )


def _top(observed: pd.Series) -> int:
    return max(1, min(_TOP_MODELS, len(observed) // 2))


def _resampled(replies: pd.DataFrame) -> tuple[pd.Series, pd.DataFrame]:
    """Each model's mean, and its means in each resample in which every model has a score."""
    koans = by_koan(replies)
    draws = _RESAMPLES if len(koans) >= _FEWEST_KOANS else 0
    times = np.random.default_rng(0).multinomial(len(koans), np.full(len(koans), 1 / len(koans)), draws).astype(float)
    totals, counts = (pd.DataFrame(times @ part.to_numpy(dtype=float)) for part in (koans.fillna(0), koans.notna()))
    drawn = (totals / counts).set_axis(koans.columns, axis=1).dropna()
    return without_rounding_error(koans.mean()), without_rounding_error(drawn)


def _vocabulary(run: harness.Run, replies: pd.DataFrame) -> pd.DataFrame:
    # Ids are hashes, so ties are broken with no regard to model or condition.
    ordered = replies.sort_values(["composite", "transcript_id"])
    count = min(_EXTREME_REPLIES, len(ordered) // 4)
    ends = {"high": ordered.tail(count), "low": ordered.head(count)}
    used: dict[str, Counter[str]] = {end: Counter() for end in ends}
    for end, extreme in ends.items():
        for found in evidence(run, extreme, "koan_scores", ["reasoning"]):
            used[end].update(set(_WORD.findall(str(found.get("reasoning", "")).lower())) - _FUNCTION_WORDS)
    rows = []
    for end, other in (("high", "low"), ("low", "high")):
        ahead = sorted((used[end] - used[other]).items(), key=lambda pair: (-pair[1], pair[0]))[:_WORDS_SHOWN]
        rows += [(end, word, used["high"][word], used["low"][word], count) for word, lead in ahead if lead > 1]
    return pd.DataFrame(rows, columns=["typical_of", "word", "in_high", "in_low", "n"])
