"""The forest plot, as a Vega-Lite specification. It is plain data, so that the viewer starts without Altair."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from harness.analysis.notes import cautions_in
from harness.report.remarks import standing
from harness.report.rows import ROLES, Group, Row, grouped, level_of, link
from harness.report.theme import MUTED, Spec

_MARKERS = {
    "primary": ("circle", True, "primary"),
    "exploratory": ("circle", False, "exploratory"),
    "obedience": ("diamond", False, "check of obedience"),
    "": ("circle", True, ""),
}
_CHARACTER_WIDTH = 6.4
_LONGEST_LABEL = 300
_BOLD_WIDTH, _TITLE_LINE = 7.2, 16


@dataclass(frozen=True)
class _Layout:
    """Sizes in pixels. On a phone, each row's words stand above its interval instead of beside it."""

    narrow: bool
    left: float
    width: int
    row: int
    columns: Sequence[tuple[str, str, float]] = ()
    """The heading, field and right edge of each column of figures."""

    @property
    def right(self) -> float:
        return self.width if self.narrow else self.columns[-1][2]

    def y(self, place: int) -> float:
        return self.row * (place + (0.75 if self.narrow else 0.5))


def forest(rows: Sequence[Row], *, narrow: bool = False) -> Spec:
    """A point and its interval for each row, with its figures beside it. Only rows of one unit share an axis."""
    groups = grouped(rows)
    longest = max(len(group.label(row)) for group in groups for row in group.rows)
    left = min(_LONGEST_LABEL, max(90, longest * _CHARACTER_WIDTH)) + 16
    layout = _Layout(True, 0, 330, 38) if narrow else _Layout(False, -left, 300, 24 if len(rows) <= 40 else 19)
    layout = replace(layout, columns=_columns(rows, layout.width))
    panels = []
    for group in groups:
        panels.append(_heading(group, layout))
        for unit in dict.fromkeys(row.unit for row in group.rows):
            domain = _domain([row for row in rows if row.unit == unit])
            panels.append(_panel(group, [row for row in group.rows if row.unit == unit], domain, layout))
    return {
        "$schema": "https://vega.github.io/schema/vega-lite/v6.json",
        "description": f"Estimates with {level_of(rows)} intervals",
        "vconcat": [*panels, _key(rows, layout)],
        "spacing": 13,
        "padding": 4 if narrow else 10,
    }


def _domain(rows: Sequence[Row]) -> list[float]:
    """Symmetric about zero for deltas, so that every panel's zero lines up; the whole scale for means."""
    keys = ("low", "delta", "high") if rows[0].contrast else ("low", "mean", "high", "scale_low", "scale_high")
    ends = [0, *(row.figures[key] for row in rows for key in keys if row.figures[key] is not None)]
    reach = max(map(abs, ends)) or 1
    return [-reach, reach] if rows[0].contrast else [min(ends), max(ends) or 1]


def _columns(rows: Sequence[Row], start: int) -> list[tuple[str, str, float]]:
    estimate = f"{rows[0].quantity.capitalize()} [{level_of(rows)} interval]"
    headings = {"estimate": estimate, "means": "Means", "n": "n", "p": "Adj. p", "missing": "Missing"}
    unused = [] if rows[0].contrast else ["means", "p"]
    if not any(row.has_missing for row in rows):
        unused.append("missing")
    if rows[0].standing == "corrected":
        headings["n"] = "Labels"
        unused.append("p")
    cells = [_cells(row) for row in rows]
    columns, edge = [], start + 10.0
    for field in (field for field in headings if field not in unused):
        edge += 18 + 5.9 * max(len(headings[field]), *(len(each[field]) for each in cells))
        columns.append((headings[field], field, edge))
    return columns


def _cells(row: Row) -> dict[str, str]:
    estimate = f"{row.value} {'(no interval)' if row.figures['low'] is None else row.interval}"
    if row.standing == "corrected" and row.figures["low"] is None:
        estimate = "no correction"
    cells = {"estimate": estimate, "means": " vs ".join(row.means), "n": row.n, "p": row.p, "missing": row.missing}
    return {field: cell.replace("-", "−") for field, cell in cells.items()}


def _text(field: str, x: float, **mark: Any) -> Spec:
    encoding = {"text": {"field": field}, "y": {"field": "y", "type": "quantitative", "scale": None}}
    return {"mark": {"type": "text", "x": x, "align": "left", "baseline": "middle", **mark}, "encoding": encoding}


def _heading(group: Group, layout: _Layout) -> Spec:
    columns = [] if layout.narrow else layout.columns
    room = layout.width if layout.narrow else layout.width - layout.left + 30
    # What tells one panel from the next comes last in a title, so it is wrapped and never cut.
    lines = textwrap.wrap(group.title, int(room / _BOLD_WIDTH), break_on_hyphens=False) or [""]
    above = _TITLE_LINE * (len(lines) - 1)
    words = {"y": 9 + above, "title": "\n".join(lines), **{field: heading for heading, field, _ in columns}}
    line = {"x": {"value": layout.left}, "x2": {"value": layout.right}, "y": {"value": 21 + above}}
    title = {"fontWeight": "bold", "fontSize": 13, "lineBreak": "\n", "lineHeight": _TITLE_LINE, "dy": -above}
    layers = [
        _text("title", layout.left, **title),
        *(_text(field, edge, align="right", style=["text", MUTED]) for _, field, edge in columns),
        {"mark": {"type": "rule", "style": MUTED}, "encoding": line},
    ]
    return {"data": {"values": [words]}, "layer": layers, "width": layout.width, "height": 20 + above}


def _datum(group: Group, row: Row, y: float) -> dict[str, Any]:
    figures = row.figures
    return {
        "y": y,
        "label": group.label(row) + " †" * bool(cautions_in(figures["note"])),
        "value": row.estimate,
        "low": figures["low"],
        "high": figures["high"],
        "role": row.role,
        **_cells(row),
        "link": link(figures),
    }


def _panel(group: Group, rows: list[Row], domain: list[float], layout: _Layout) -> Spec:
    data = [_datum(group, row, layout.y(place)) for place, row in enumerate(rows)]
    is_delta = bool(rows[0].contrast)
    axis = {"title": f"{'Difference' if is_delta else 'Mean'} ({rows[0].unit})", "tickCount": 5, "grid": False}
    axis |= {"titleFontSize": 11, "labelFontSize": 11, "labelFlush": layout.narrow}
    x = {"type": "quantitative", "scale": {"domain": domain, "nice": 6}, "axis": axis}
    y = {"field": "y", "type": "quantitative", "scale": None}
    columns = layout.columns
    if layout.narrow:
        words = [
            _text("label", 0, dy=-16, limit=layout.width - 150),
            _text("estimate", layout.width, dy=-16, align="right", fontSize=11),
        ]
    else:
        words = [_text("label", layout.left, limit=_LONGEST_LABEL)]
        words += [_text(field, edge, align="right") for _, field, edge in columns]
    zero = {"mark": {"type": "rule", "style": MUTED, "strokeDash": [3, 3]}, "encoding": {"x": {"datum": 0}}}
    interval = {"y": y, "x": {"field": "low", **x}, "x2": {"field": "high"}}
    # An unseen band over each row takes its clicks and shows its tooltip.
    band = {"type": "rect", "opacity": 0, "cursor": "pointer", "height": layout.row, "yOffset": -9 * layout.narrow}
    across = {"x": {"value": layout.left}, "x2": {"value": layout.right}}
    tooltip = [{"field": "label", "title": "Row"}, *({"field": field, "title": name} for name, field, _ in columns)]
    layers = [
        *([{"data": {"values": [{}]}, **zero}] if is_delta else []),
        {"mark": {"type": "rule", "strokeWidth": 1.8}, "encoding": interval},
        *(
            {"transform": [{"filter": {"field": "role", "equal": role}}], **marker}
            for role in dict.fromkeys(row.role for row in rows)
            for marker in _marker(role, {"y": y, "x": {"field": "value", **x}})
        ),
        *words,
        {"mark": band, "encoding": {**across, "y": y, "tooltip": tooltip}},
    ]
    return {"data": {"values": data}, "layer": layers, "width": layout.width, "height": layout.row * len(rows) + 2}


def _marker(role: str, encoding: Spec) -> list[Spec]:
    """A hollow marker has one of the paper's colour under it, which hides the interval's line."""
    shape, filled, _ = _MARKERS[role]
    point = {"type": "point", "shape": shape, "size": 90 if shape == "diamond" else 70, "opacity": 1}
    under = [] if filled else [{**point, "filled": True, "style": "paper"}]
    return [{"mark": mark, "encoding": encoding} for mark in [*under, {**point, "filled": filled, "strokeWidth": 1.8}]]


def _key(rows: Sequence[Row], layout: _Layout) -> Spec:
    """What the markers and the lines mean, so that the figure can stand alone."""

    def words(text: str, x: float, y: float) -> Spec:
        mark = {"type": "text", "style": ["text", MUTED], "align": "left", "baseline": "middle", "fontSize": 11}
        return {"mark": mark, "encoding": {"text": {"value": text}, "x": {"value": x}, "y": {"value": y}}}

    layers, x = [], layout.left + 6
    roles = [role for role in ROLES if any(row.role == role for row in rows)]
    for role in roles:
        name = _MARKERS[role][2]
        layers += [*_marker(role, {"x": {"value": x}, "y": {"value": 14}}), words(name, x + 11, 14)]
        x += len(name) * 5.2 + 34
    lines = f"Lines: {level_of(rows)} intervals, {rows[0].figures['claim']}."
    if cautions := dict.fromkeys(word for row in rows for word in cautions_in(row.figures["note"])):
        lines += f" † {' or '.join(cautions).capitalize()}."
    below = layout.narrow and bool(roles)
    layers.append(words(lines, x if roles and not below else layout.left, 34 if below else 14))
    if said := standing(rows):
        layers.append(words(said, layout.left, 52 if below else 32))
    return {"data": {"values": [{}]}, "layer": layers, "width": layout.width, "height": 20}
