"""Whether a score goes with a category or with a number, by ranks. Small samples are tested by permutation."""

from collections.abc import Callable

import numpy as np
from scipy import special

from harness.stats.correlation import midranks
from harness.stats.grouped import Codes, Floats

TINY_GROUP = 5
FEW_PAIRS = 20
_SHUFFLES = 19_999


def kruskal_wallis(values: Floats, group: Codes) -> tuple[float, float]:
    """H, allowing for ties, and its p-value: from chi-squared, or by permutation if a group is tiny."""
    ranks, sizes = _standard_ranks(values), np.bincount(group)
    membership = np.eye(len(sizes))[group]

    def h(arranged: Floats) -> Floats:
        return np.asarray(((arranged @ membership) ** 2 / sizes).sum(axis=-1) * (len(values) - 1))

    observed = float(h(ranks))
    return observed, _permuted(h, ranks) if sizes.min() < TINY_GROUP else float(
        special.chdtrc(len(sizes) - 1, observed)
    )


def spearman_p(x: Floats, y: Floats) -> float:
    """Two-sided: from Student's t, or by permutation if the pairs are few."""
    first, second = _standard_ranks(x), _standard_ranks(y)
    if len(x) < FEW_PAIRS:
        return _permuted(lambda arranged: np.abs(arranged @ second), first)
    unexplained = max(1 - float(first @ second) ** 2, 0)
    return float(special.betainc((len(x) - 2) / 2, 0.5, unexplained))


def _standard_ranks(values: Floats) -> Floats:
    """With mean 0 and length 1, so that a dot product is a correlation."""
    ranks = midranks(values) - (len(values) + 1) / 2
    return np.asarray(ranks / np.linalg.norm(ranks))


def _permuted(statistic: Callable[[Floats], Floats], ranks: Floats) -> float:
    shuffled = np.random.default_rng(0).permuted(np.tile(np.sort(ranks), (_SHUFFLES, 1)), axis=1)
    return float(((statistic(shuffled) >= statistic(ranks) - 1e-9).sum() + 1) / (_SHUFFLES + 1))
