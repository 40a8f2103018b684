"""Whether records that are no single number, such as extracted decisions, differ more between arms than within one."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from harness.catalog.experiments._shared.tables import holm

COLUMNS = [
    *["a", "b", "between", "within", "excess", "p", "p_adjusted", "smallest_p"],
    *["items", "n_a", "n_b", "missing_a", "missing_b", "no_interval_reason"],
]
ARRANGEMENTS = 10_000


def dissimilarity(
    table: pd.DataFrame, fields: list[str], condition: str, pairs: Sequence[tuple[str, str]], by: list[str]
) -> pd.DataFrame:
    """A permutation test of each of `pairs` of arms, for each group of `by`. A row of `table` is one conversation.

    Two rows are apart by the mean over `fields` of: for lists, the share of their members that only one has; for
    anything else, 1 if they differ. A row with an empty field is missing.

    `between` is the mean distance of an `item`'s rows in different arms, and `within` that of its rows in one arm.
    Items count equally, and only those with two rows in each arm. `p` is the chance of so large an `excess` of the one
    over the other when arms are shuffled within items, and `smallest_p` the least that so many rows could give.
    `p_adjusted` is Holm's, over all rows of the result.
    """
    rows = [
        dict(zip(by, names, strict=True)) | _test(group, fields, group[condition], pair)
        for names, group in table.groupby(by, dropna=False, sort=False)
        for pair in pairs
    ]
    result = pd.DataFrame(rows, columns=[*by, *COLUMNS])
    return result.assign(p_adjusted=holm(result["p"]))


def _test(table: pd.DataFrame, fields: list[str], arm: pd.Series, pair: tuple[str, str]) -> dict[str, Any]:
    a, b = pair
    in_a, in_b = arm.isin([a]).to_numpy(), arm.isin([b]).to_numpy()
    present = table[fields].notna().all(axis=1).to_numpy()
    items = pd.factorize(table["item"], use_na_sentinel=False)[0]
    records = table[fields].to_numpy(dtype=object)
    blocks = []
    for code in np.unique(items):
        rows = (items == code) & present & (in_a | in_b)
        if min(in_a[rows].sum(), in_b[rows].sum()) >= 2:
            blocks.append((_distances(records[rows]), in_a[rows]))
    counts = {
        "a": a,
        "b": b,
        "items": len(blocks),
        "n_a": sum(int(split.sum()) for _, split in blocks),
        "n_b": sum(int((~split).sum()) for _, split in blocks),
        "missing_a": int((in_a & ~present).sum()),
        "missing_b": int((in_b & ~present).sum()),
    }
    if not blocks:
        return counts | {"no_interval_reason": "no item has two replicates in each arm, so there is no test"}
    between, within = np.mean([_apart(distances, split[None]) for distances, split in blocks], axis=0)[:, 0]
    shuffled, smallest = _shuffled(blocks)
    # Ties must stay ties through rounding error, or a tied arrangement would count as less extreme.
    p = np.mean(shuffled >= between - within - 1e-9)
    figures = {"between": between, "within": within, "excess": between - within, "p": p, "smallest_p": smallest}
    return counts | figures | {"no_interval_reason": "the test gives a p-value only"}


def _shuffled(blocks: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, float]:
    """The excess under every arrangement, or under the observed one and random others; and the least possible p."""
    ways = math.prod(math.comb(len(split), int(split.sum())) for _, split in blocks)
    # Arms of equal size can swap names without changing anything.
    mirrors = 2 ** sum(2 * int(split.sum()) == len(split) for _, split in blocks)
    random, total = np.random.default_rng(0), np.zeros(1)
    for distances, split in blocks:
        places = np.arange(len(split))
        if ways <= ARRANGEMENTS:
            splits = np.array([np.isin(places, chosen) for chosen in itertools.combinations(places, int(split.sum()))])
            total = np.add.outer(total, np.subtract(*_apart(distances, splits))).ravel()
        else:
            splits = np.vstack([split, random.permuted(np.tile(split, (ARRANGEMENTS - 1, 1)), axis=1)])
            total = total + np.subtract(*_apart(distances, splits))
    return total / len(blocks), max(mirrors / ways, 1 / len(total))


def _apart(distances: np.ndarray, splits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean distance between the arms and within them, for each row of `splits`, which marks arm a."""
    a, b = splits.astype(float), (~splits).astype(float)
    n_a, n_b, from_a = a[0].sum(), b[0].sum(), a @ distances
    within_a = (from_a * a).sum(axis=1) / (n_a * (n_a - 1))
    within_b = (b @ distances * b).sum(axis=1) / (n_b * (n_b - 1))
    return (from_a * b).sum(axis=1) / (n_a * n_b), (within_a + within_b) / 2


def _distances(records: np.ndarray) -> np.ndarray:
    distances = np.zeros((len(records), len(records)))
    for first, second in itertools.combinations(range(len(records)), 2):
        distances[first, second] = sum(map(_distance, records[first], records[second])) / records.shape[1]
    return distances + distances.T


def _distance(x: Any, y: Any) -> float:
    return len(set(x) ^ set(y)) / (len({*x, *y}) or 1) if isinstance(x, list) else float(x != y)
