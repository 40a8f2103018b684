"""Whether what is known of models, such as their size or training, goes with their scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from harness.stats.correlation import spearman
from harness.stats.multiple import holm
from harness.stats.rank_tests import TINY_GROUP, kruskal_wallis, spearman_p

COLUMNS = ["score", "trait", "test", "statistic", "low", "high", "p", "p_adjusted", "n", "missing", "groups", "note"]
_FEWEST_MODELS = 4


def trait_tests(
    table: pd.DataFrame, traits: pd.DataFrame, scores: Sequence[str], by: Sequence[str] = (), level: float = 0.95
) -> pd.DataFrame:
    """A row for each group of `by`, score and trait. `traits` is indexed by model; a column of floats is a number."""
    rows = []
    for names, part in table.groupby(list(by), dropna=False, sort=False) if by else [((), table)]:
        for score in scores:
            for trait in traits.columns:
                values, known = part[score].to_numpy(dtype=float), traits[trait].reindex(part["model"])
                both = ~np.isnan(values) & known.notna().to_numpy()
                row = {**dict(zip(by, names, strict=True)), "score": score, "trait": trait}
                rows.append(
                    {**row, "n": both.sum(), "missing": (~both).sum(), **_test(values[both], known[both], level)}
                )
    result = pd.DataFrame(rows, columns=[*by, *COLUMNS]).astype({"groups": object, "note": object})
    result = result.fillna({"groups": "", "note": ""})
    result["p_adjusted"] = holm(result["p"])
    return result


def _test(values: np.ndarray, trait: pd.Series, level: float) -> dict[str, Any]:
    is_number = pd.api.types.is_float_dtype(trait)
    row = {"test": "Spearman" if is_number else "Kruskal-Wallis"}
    if len(values) < _FEWEST_MODELS:
        return {**row, "note": f"no test: it needs {_FEWEST_MODELS} models"}
    if trait.nunique() < 2 or not np.ptp(values):
        return {**row, "note": "no test: the trait or the score does not vary"}
    if is_number:
        rho, p = spearman(values, trait, level), spearman_p(values, trait.to_numpy())
        return {**row, "statistic": rho.value, "low": rho.low, "high": rho.high, "p": p}
    if trait.is_unique:
        return {**row, "note": "no test: every model is a group of its own"}
    groups = pd.Series(values).groupby(trait.to_numpy()).agg(["size", "median"]).sort_values("median", ascending=False)
    h, p = kruskal_wallis(values, pd.factorize(trait, sort=True)[0])
    tiny = ", ".join(groups.index[groups["size"] < TINY_GROUP])
    return {
        **row,
        "statistic": h,
        "p": p,
        "groups": "; ".join(f"{name}: median {median:.3g}, n={size}" for name, size, median in groups.itertuples()),
        "note": tiny and f"tiny groups, of under {TINY_GROUP} models, may only reflect those models: {tiny}",
    }
