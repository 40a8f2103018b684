"""The forest plot, as a Vega-Lite specification. It is plain data, so that the viewer starts without Altair."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from harness.report.rows import Group, Row, grouped, level_of, link
from harness.report.theme import MUTED, Spec

_MARKERS = {
    "primary": ("circle", True, "primary"),
    "exploratory": ("circle", False, "exploratory"),
    "obedience": ("diamond", False, "check of obedience"),
    "": ("circle", True, ""),
}
_CHARACTER_WIDTH = 6.4
_LONGEST_LABEL = 300


@dataclass(frozen=True)
class _Layout:
    """Sizes in pixels. On a phone, each row's words stand above its interval instead of beside it."""

    narrow: bool
    left: float
    width: int
    row: int

    def y(self, place: int) -> float:
        return self.row * (place + (0.75 if self.narrow else 0.5))


def forest(rows: Sequence[Row], *, narrow: bool = False) -> Spec:
    """A point and its interval for each row, with its figures beside it. Only rows of one unit share an axis."""
    groups = grouped(rows)
    longest = max(len(group.label(row)) for group in groups for row in group.rows)
    left = min(_LONGEST_LABEL, max(90, longest * _CHARACTER_WIDTH)) + 16
    layout = _Layout(True, 0, 330, 38) if narrow else _Layout(False, -left, 300, 24 if len(rows) <= 40 else 19)
    panels = []
    for group in groups:
        panels.append(_heading(group, layout))
        units = dict.fromkeys(row.unit for row in group.rows)
        panels.extend(_panel(group, [row for row in group.rows if row.unit == unit], layout) for unit in units)
    roles = list(dict.fromkeys(row.role for row in rows if row.role))
    return {
        "$schema": "https://vega.github.io/schema/vega-lite/v6.json",
        "description": f"Estimates with {level_of(rows)} intervals",
        "vconcat": [*panels, _key(roles, layout)] if roles else panels,
        "spacing": 8,
        "padding": 4 if narrow else 10,
    }


def _columns(rows: Sequence[Row], layout: _Layout) -> list[tuple[str, str, float]]:
    """The heading, field and right edge of each column of figures."""
    is_delta = bool(rows[0].contrast)
    widths = [(f"{'Delta' if is_delta else 'Mean'} [{level_of(rows)} interval]", "estimate", 175)]
    widths += [("Means", "means", 105), ("n", "n", 65), ("Adj. p", "p", 55)] if is_delta else [("n", "n", 55)]
    widths += [("Missing", "missing", 62)] * any(row.missing.strip("0/") for row in rows)
    edges = [layout.width + sum(width for *_, width in widths[: place + 1]) for place in range(len(widths))]
    return [(heading, field, edge) for (heading, field, _), edge in zip(widths, edges, strict=True)]


def _text(field: str, x: float, **mark: Any) -> Spec:
    encoding = {"text": {"field": field}, "y": {"field": "y", "type": "quantitative", "scale": None}}
    return {"mark": {"type": "text", "x": x, "align": "left", "baseline": "middle", **mark}, "encoding": encoding}


def _heading(group: Group, layout: _Layout) -> Spec:
    columns = [] if layout.narrow else _columns(group.rows, layout)
    room = layout.width if layout.narrow else layout.width - layout.left + 30
    words = {"y": 14, "title": group.title, **{field: heading for heading, field, _ in columns}}
    line = {"type": "rule", "style": MUTED, "x": layout.left, "x2": columns[-1][2] if columns else room, "y": 26}
    layers = [
        _text("title", layout.left, fontWeight="bold", fontSize=13, limit=room),
        *(_text(field, edge, align="right", style=["text", MUTED]) for _, field, edge in columns),
        {"mark": line},
    ]
    return {"data": {"values": [words]}, "layer": layers, "width": layout.width, "height": 24}


def _datum(group: Group, row: Row, y: float) -> dict[str, Any]:
    figures = row.figures
    return {
        "y": y,
        "label": group.label(row),
        "value": figures["delta" if row.contrast else "mean"],
        "low": figures["low"],
        "high": figures["high"],
        "role": row.role,
        "estimate": f"{row.value} {'(no interval)' if figures['low'] is None else row.interval}",
        "means": " vs ".join(row.means),
        "n": row.n,
        "missing": row.missing,
        "p": row.p,
        "link": link(figures),
    }


def _panel(group: Group, rows: list[Row], layout: _Layout) -> Spec:
    data = [_datum(group, row, layout.y(place)) for place, row in enumerate(rows)]
    is_delta = bool(rows[0].contrast)
    ends = [datum[key] for datum in data for key in ("low", "value", "high") if datum[key] is not None]
    reach = max(map(abs, ends), default=0) or 1
    scale = [rows[0].figures["scale_low"] or 0, rows[0].figures["scale_high"] or 0]
    domain = [-reach, reach] if is_delta else [min([*ends, *scale]), max([*ends, *scale]) or 1]
    axis = {"title": f"{'Difference' if is_delta else 'Mean'} ({rows[0].unit})", "tickCount": 6, "grid": False}
    x = {"type": "quantitative", "scale": {"domain": domain, "nice": 6}, "axis": {**axis, "titleFontSize": 11}}
    y = {"field": "y", "type": "quantitative", "scale": None}
    columns = _columns(group.rows, layout)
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
    band = {"type": "rule", "opacity": 0.001, "strokeWidth": layout.row, "cursor": "pointer", "x": layout.left}
    band |= {"x2": layout.width if layout.narrow else columns[-1][2], "yOffset": -9 * layout.narrow}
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
        {"mark": band, "encoding": {"y": y, "tooltip": tooltip}},
    ]
    return {"data": {"values": data}, "layer": layers, "width": layout.width, "height": layout.row * len(rows) + 2}


def _marker(role: str, encoding: Spec) -> list[Spec]:
    """A hollow marker has one of the paper's colour under it, which hides the interval's line."""
    shape, filled, _ = _MARKERS[role]
    point = {"type": "point", "shape": shape, "size": 90 if shape == "diamond" else 70, "opacity": 1}
    under = [] if filled else [{**point, "filled": True, "style": "paper"}]
    return [{"mark": mark, "encoding": encoding} for mark in [*under, {**point, "filled": filled, "strokeWidth": 1.8}]]


def _key(roles: list[str], layout: _Layout) -> Spec:
    layers, x = [], layout.left + 6
    for role in roles:
        name = _MARKERS[role][2]
        text = {"type": "text", "text": name, "x": x + 11, "y": 8, "align": "left", "baseline": "middle"}
        layers += [*_marker(role, {"x": {"value": x}, "y": {"value": 8}}), {"mark": {**text, "style": ["text", MUTED]}}]
        x += len(name) * _CHARACTER_WIDTH + 30
    return {"data": {"values": [{}]}, "layer": layers, "width": layout.width, "height": 14}
