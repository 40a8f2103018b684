"""Arithmetic over many groups at once, so that a table of any shape costs a few passes over its rows."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]
Mask = NDArray[np.bool_]


def ratio(top: ArrayLike, bottom: ArrayLike, otherwise: float = np.nan) -> Floats:
    """`top / bottom`, and `otherwise` where `bottom` is zero."""
    top, bottom = np.broadcast_arrays(np.asarray(top, dtype=float), np.asarray(bottom, dtype=float))
    return np.divide(top, bottom, out=np.full(top.shape, float(otherwise)), where=bottom != 0)


def total(group: Codes, values: ArrayLike, groups: int) -> Floats:
    return np.bincount(group, np.asarray(values, dtype=float), groups).astype(float, copy=False)


def average(group: Codes, values: Floats, groups: int) -> Floats:
    """Each group's mean, leaving NaN out."""
    known = ~np.isnan(values)
    return ratio(total(group, np.where(known, values, 0), groups), total(group, known, groups))


def largest(group: Codes, values: Floats, groups: int) -> Floats:
    """Each group's maximum, leaving NaN out."""
    result = np.full(groups, np.nan)
    np.fmax.at(result, group, values)
    return result


def smallest(group: Codes, values: Floats, groups: int) -> Floats:
    return -largest(group, -values, groups)


def members(group: Codes, groups: int) -> list[Codes]:
    """The places of each group's entries, in order."""
    return np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group, minlength=groups)))[:groups]


def tally(values: Floats) -> tuple[Codes, Codes]:
    """Each value's place among the distinct values in order, and how often each of those occurs."""
    distinct, counts = np.unique(values, return_counts=True)
    return np.searchsorted(distinct, values), counts


def combine(*codes: NDArray[np.integer]) -> tuple[Codes, Codes]:
    """Number the distinct combinations of non-negative codes in sorted order.

    Returns each row's number, and for each number the first row that has it.
    """
    rows = len(codes[0])
    key, size = np.zeros(rows, dtype=np.intp), 1
    for code in codes:
        if width := int(code.max(initial=0)):
            if size * (width + 1) >= 2**62:
                key, size = _renumber(key, size)
            key, size = key * (width + 1) + code, size * (width + 1)
    key, size = _renumber(key, size)
    first = np.full(size, rows, dtype=np.intp)
    np.minimum.at(first, key, np.arange(rows))
    return key, first


def _renumber(key: Codes, size: int) -> tuple[Codes, int]:
    if size > 4 * len(key):
        distinct, numbers = np.unique(key, return_inverse=True)
        return numbers, len(distinct)
    used = np.zeros(size, dtype=bool)
    used[key] = True
    return (np.cumsum(used) - 1)[key], int(used.sum())
