"""Deltas and means as rows that people read: named, rounded, and sorted into tables.

The terminal, the forest plot and the report all show these rows, so they cannot disagree.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlencode

import pandas as pd

from harness.report.cells import ABSENT, decimals_for, is_absent, number, p_value

SETTING = ("model", "partner", "probe", "condition")
OUTCOME = ("judge", "judge_model", "measure", "label")
ROLES = ("primary", "exploratory", "obedience")
_MOST_UNSORTED = 12
_AXES = ("outcome", "setting", "contrast")


@dataclass(frozen=True)
class Row:
    """One delta, or one mean. A mean has no `contrast`, `role` or `p`."""

    contrast: str
    setting: str
    """Its model, probe and so on, as far as they differ between the rows."""
    setting_names: str
    outcome: str
    role: str
    unit: str
    """Rows with the same unit can share an axis."""
    value: str
    interval: str
    means: tuple[str, ...]
    n: str
    missing: str
    p: str
    figures: Mapping[str, Any]
    """The row of the analysis, unrounded, with None for what is absent."""
    standing: Literal["", "raw", "corrected"] = ""
    """As to judge error, where a correction exists. A corrected row has no `p`, and its `n` counts labels."""

    @property
    def name(self) -> str:
        return ", ".join(filter(None, [self.outcome, self.setting]))

    @property
    def estimate(self) -> float | None:
        """`value`, unrounded."""
        estimate: float | None = self.figures["delta" if self.contrast else "mean"]
        return estimate

    @property
    def has_missing(self) -> bool:
        return bool(self.missing.strip("0/"))

    @property
    def quantity(self) -> str:
        """What heads its value, such as `delta` or `corrected mean`."""
        return f"{self.standing} {'delta' if self.contrast else 'mean'}".lstrip()


@dataclass(frozen=True)
class Group:
    """Rows that differ along one axis only, with a label for each."""

    title: str
    axis: str
    rows: list[Row]

    def label(self, row: Row) -> str:
        label: str = getattr(row, self.axis)
        return label


def rows_of(table: pd.DataFrame) -> list[Row]:
    """The rows of a table of deltas or of means, primary ones first."""
    cells = table.to_numpy(dtype=object, copy=True)
    cells[pd.isna(cells)] = None
    names = [str(name) for name in table.columns]
    records = [dict(zip(names, line, strict=True)) for line in cells.tolist()]
    leading = table.columns[: list(table.columns).index("factor" if "factor" in table else "judge")]
    settings = [name for name in dict.fromkeys([*leading, *SETTING]) if name in table]
    varying = [name for name in settings if name not in SETTING or table[name].nunique() > 1]
    outcomes = outcome_names(tuple(record.get(key) or "" for key in OUTCOME) for record in records)
    rows = [_row(record, varying, outcomes[tuple(record.get(key) or "" for key in OUTCOME)]) for record in records]
    return sorted(rows, key=lambda row: ROLES.index(row.role) if row.role else 0)


def whole(table: pd.DataFrame) -> pd.DataFrame:
    """The estimates of whole conversations, without those of single turns."""
    return table[table["turn"].isna()]


def grouped(rows: Sequence[Row]) -> list[Group]:
    """As few tables as will do: each lists measures, or else settings (a hundred models), or else contrasts.

    A long list of settings or contrasts is sorted by its values.
    """

    def along(axis: str) -> list[Group]:
        others = [other for other in reversed(_AXES) if other != axis]
        members: dict[tuple[str, ...], list[Row]] = {}
        for row in rows:
            members.setdefault(tuple(getattr(row, other) for other in others), []).append(row)
        return [Group(" · ".join(filter(None, key)), axis, each) for key, each in members.items()]

    groups = min(map(along, _AXES), key=len)
    for group in groups:
        if group.axis != "outcome" and len(group.rows) > _MOST_UNSORTED:
            group.rows.sort(key=_largest_first)
    return groups


def outcome_names(outcomes: Iterable[tuple[str, ...]]) -> dict[tuple[str, ...], str]:
    """A name for each (judge, judge model, measure, label), which tells only what it must to be unique."""
    distinct = list(dict.fromkeys(outcomes))
    sources: dict[str, set[tuple[str, str]]] = {}
    for judge, rater, measure, _ in distinct:
        sources.setdefault(measure, set()).add((judge, rater))
    names: dict[tuple[str, ...], str] = {}
    for judge, rater, measure, label in distinct:
        judges, raters = ({source[place] for source in sources[measure]} for place in (0, 1))
        by = ", ".join(part for part, rivals in ((judge, judges), (rater, raters)) if part and len(rivals) > 1)
        names[judge, rater, measure, label] = measure + (f": {label}" if label else "") + (f" ({by})" if by else "")
    return names


def link(figures: Mapping[Any, Any]) -> str:
    """The address, within a report, of the transcripts behind a row."""
    arms = ("factor", "a", "b") if "factor" in figures else ()
    given = {key: figures.get(key) for key in (*arms, *SETTING, "item", *OUTCOME, "turn")}
    return "#/transcripts?" + urlencode(
        {key: each for key, each in given.items() if not is_absent(each) and each != ""}
    )


def level_of(rows: Sequence[Row]) -> str:
    return f"{rows[0].figures['level'] * 100:g}%"


def _largest_first(row: Row) -> tuple[int, float]:
    return ROLES.index(row.role) if row.role else 0, math.inf if row.estimate is None else -row.estimate


def _row(figures: dict[str, Any], varying: list[str], outcome: str) -> Row:
    is_delta = "delta" in figures
    arms = ("_a", "_b") if is_delta else ("",)
    decimals = _decimals(figures, [figures[f"mean{arm}"] for arm in arms])
    value, low, high = (
        number(figures[key], decimals, signed=is_delta) for key in ("delta" if is_delta else "mean", "low", "high")
    )
    setting = [
        f"with {figures[name]}" if name == "partner" else str(figures[name])
        for name in varying
        if figures[name] is not None
    ]
    if "models" in figures:
        setting, varying = ["mean over models", *setting], ["model", *varying]
    return Row(
        contrast=f"{figures['a']} minus {figures['b']}" if is_delta else "",
        setting=" / ".join(setting),
        setting_names=" / ".join(varying),
        outcome=outcome if figures.get("turn") is None else f"{outcome}, turn {figures['turn']}",
        role="obedience" if figures.get("obedience") and figures["role"] != "primary" else figures.get("role", ""),
        unit=_unit(figures),
        value=value,
        interval="none" if figures["low"] is None else f"[{low}, {high}]",
        means=tuple(number(figures[f"mean{arm}"], decimals) for arm in arms),
        n="/".join(str(figures[f"n{arm}"]) for arm in arms),
        missing="/".join(str(figures[f"missing{arm}"]) for arm in arms),
        p=p_value(figures["p_adjusted"]) if is_delta else ABSENT,
        figures=figures,
    )


def _decimals(figures: Mapping[str, Any], means: list[float | None]) -> int:
    """Enough for the scale, and more where the interval is so narrow that its ends would look alike."""
    top = [figures["scale_low"], figures["scale_high"]] if figures["scale_high"] is not None else means
    largest = max((abs(each) for each in top if each is not None), default=0)
    usual = 1 if largest > 10 else max(2, decimals_for([largest]) - 1)
    if figures["low"] is None or figures["high"] is None or figures["high"] <= figures["low"]:
        return usual
    return min(6, max(usual, decimals_for([figures["high"] - figures["low"]]) - 1))


def _unit(figures: Mapping[str, Any]) -> str:
    if figures["kind"] in ("binary", "category"):
        return "proportion"
    if figures["scale_high"] is None:
        return str(figures["measure"])
    return f"points on a scale of {figures['scale_low']:g} to {figures['scale_high']:g}"
