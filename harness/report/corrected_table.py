"""The table that sets estimates corrected for judge error beside the raw ones."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from harness.report.cells import ABSENT, listed, number
from harness.report.markdown import literal
from harness.report.remarks import labelled_by
from harness.report.rows import Row, level_of, rows_of
from harness.report.section import Section

_MOST_REMARKS = 6
_OUT_OF_REACH = "more than exist"


def corrected_section(title: str, table: pd.DataFrame) -> Section:
    """Deltas or means, the judge's beside the corrected."""
    rows = rows_of(table)
    cells = pd.DataFrame([_cells(row) for row in rows])
    uniform = [name for name in ("contrast", "labelled by") if cells[name].nunique() == 1]
    shown = cells.drop(columns=[*uniform, *(name for name in cells if not cells[name].any())], errors="ignore")
    return Section(title, literal(" ".join(_explanation(rows))), table=shown, headline=True)


def _cells(row: Row) -> dict[str, str]:
    figures, is_delta = row.figures, bool(row.contrast)
    arms = ("_a", "_b") if is_delta else ("",)
    kind = "delta" if is_delta else "mean"
    decimals = len(row.value.partition(".")[2][:3]) or 2
    value, low, high = (number(figures[f"corrected_{end}"], decimals, signed=is_delta) for end in (kind, "low", "high"))
    corrected = figures["corrected_low"] is not None
    more = [figures[f"more_labels{arm}"] for arm in arms]
    return {
        "outcome": row.outcome,
        row.setting_names: row.setting,
        "contrast": row.contrast,
        f"raw {kind}": f"{row.value} {row.interval}" if figures["low"] is not None else row.value,
        f"corrected {kind}": f"{value} [{low}, {high}]" if corrected else "none",
        "labels": "/".join(str(figures[f"labels{arm}"] or 0) for arm in arms),
        "more needed": ABSENT if not corrected else _OUT_OF_REACH if None in more else "/".join(map(str, more)),
        "labelled by": figures["labelled_by"],
    }


def _explanation(rows: list[Row]) -> Iterator[str]:
    def distinct(column: str) -> list[Any]:
        return list(dict.fromkeys(row.figures[column] for row in rows if row.figures[column]))

    if len(contrasts := {row.contrast for row in rows}) == 1 and rows[0].contrast:
        yield f"Each delta is {contrasts.pop()}."
    if sources := distinct("labelled_by"):
        yield f"The random sample is {labelled_by(sources)}."
    corrected = [row.figures for row in rows if row.figures["width"]]
    if shares := {round(each["width"] / (each["scale_high"] - each["scale_low"]), 6) for each in corrected}:
        widths = distinct("width")
        width = f"{widths[0]:g}" if len(widths) == 1 else f"{max(shares):.0%} of the scale"
        yield (
            f"A corrected figure is what the labels would give if every transcript had one, with its {level_of(rows)} "
            'interval for the claim "on these items", not adjusted for the number of tests. "More needed" is about '
            f"how many more labels in each arm would narrow it to a width of {width}."
        )
    if any(_cells(row)["more needed"] == _OUT_OF_REACH for row in rows):
        yield (
            f'"{_OUT_OF_REACH.capitalize()}" means that labelling every transcript would not be enough: run more '
            "items or replicates, or accept a wider interval."
        )
    for column, lead in (("no_correction_reason", "No correction"), ("correction_note", "Note")):
        for text in distinct(column)[:_MOST_REMARKS]:
            concerned = [row for row in rows if row.figures[column] == text]
            names = listed(dict.fromkeys(named(row) for row in concerned), 3)
            yield f"{lead}{f' for {names}' if len(concerned) < len(rows) else ''}: {text}."


def named(row: Row) -> str:
    return f"{row.outcome} ({row.setting})" if row.setting else row.outcome
