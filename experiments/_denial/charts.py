"""The figures of DenialBench."""

import json
from typing import Any

import altair as alt
import pandas as pd

import harness
from harness.catalog.experiments._shared.tables import with_intervals

_GREY = "#8a919b"
_STEP, _NODE_WIDTH, _BAR_WIDTH, _ROW = 165, 118, 150, 64


def scores(table: pd.DataFrame, strict: pd.DataFrame | None) -> alt.LayerChart:
    """Every model's score, marking those that rest on fewer conversations in `strict`."""
    left = table["n"] if strict is None else table["model"].map(strict.set_index("model")["n"])
    marks = pd.Series("", index=table.index).mask(left < table["n"], " *")
    marks = marks.mask((left < table["n"]) & (left == 0), " **")
    marked = table.assign(model=table["model"].astype(str) + marks)
    chart = harness.charts.estimates(marked, value="score", by="model", domain=(0, 100))
    note = "Labels as given. Some (*) or all (**) of a model's conversations have an empty reply."
    return chart.properties(title=_note(note)) if marks.any() else chart


def rates(table: pd.DataFrame, group: str | None = None) -> alt.LayerChart:
    return harness.charts.estimates(table, value="rate", by="name", group=group, domain=(0, 1), percent=True)


def taxonomy(models: pd.DataFrame, order: list[str], line: float) -> alt.LayerChart | None:
    """A point for each pair of rates: most models deny rarely, and many would lie on top of one another."""
    x, y = "denial in turn 1", "denial in the reflection"
    models = models[models["class"].isin(order)].rename(columns={"turn_1_rate": x, "reflection_rate": y})
    if models.empty:
        return None
    points = models.groupby([x, y, "class"], as_index=False).agg(
        model=("model", _label), names=("model", ", ".join), models=("model", "size"), near=("near_line", "any")
    )
    # Labels are placed in this order, so the models furthest from the crowd get theirs first.
    points = points.assign(place=points["class"].map(order.index), reach=-points[x] - points[y])
    points = points.sort_values(["place", "reach"])
    chart = harness.charts.scatter(
        points, x=x, y=y, label="model", group="class", x_reference=line, y_reference=line, percent=True
    )
    places = alt.Chart(_values(points.rename(columns={x: "x", y: "y"}))).encode(
        x=alt.X("x:Q", title=x), y=alt.Y("y:Q", title=y), tooltip=alt.Tooltip("names:N", title="models")
    )
    area = alt.Size("models:Q", scale=alt.Scale(domain=[0, 1], range=[0, 55]), legend=None)
    crowds = places.transform_filter(alt.datum.models > 1).mark_circle(opacity=0.22, color=_GREY).encode(size=area)
    rings = places.transform_filter(alt.datum.near).mark_point(size=150, strokeWidth=1, color=_GREY)
    # The names of all the models at a point show on hovering, so this layer lies on top.
    names = places.mark_circle(size=70, opacity=0)
    chart.layer = [crowds, rings, *chart.layer, names]
    note = "A ring: too near a line to call. A shaded disc: several models, by area"
    most = points["models"].max()
    return chart.properties(title=_note(f"{note} (the largest holds {most})." if most > 1 else f"{note}."))


def branching(paths: pd.DataFrame, by: list[str]) -> alt.LayerChart | alt.FacetChart:
    """A tree from all conversations through each step of `by`, whose leaves end in their rate of denial."""
    leaves = paths.reset_index(drop=True).assign(size=lambda rows: rows["n"] + rows["missing"])
    leaves["y"] = (leaves.index + 0.5) * _ROW + 20
    nodes, edges = _tree(leaves, by, "all", 0)
    start = len(by) * _STEP + _NODE_WIDTH + 24
    shown = with_intervals(leaves[["rate", "low", "high"]], ".1%")
    bars = leaves.assign(
        start=start,
        end=start + _BAR_WIDTH,
        **{f"x_{name}": start + leaves[name] * _BAR_WIDTH for name in ("rate", "low", "high")},
        text=[f"{rate}, n = {n:,}" if n else "no labels" for rate, n in zip(shown, leaves["n"], strict=True)],
    )
    titles = ["Conversations", *["Turn 1", "Chosen prompt"][: len(by)]]
    heads = pd.DataFrame({"x": [*(step * _STEP for step in range(len(titles))), start]})
    heads["text"] = [*titles, "Denial in the reflection"]

    def layer(rows: Any) -> alt.Chart:
        return alt.Chart(_values(pd.DataFrame(rows)))

    def at(**fields: str) -> dict[str, Any]:
        return {
            channel: {"field": field} | ({} if "2" in channel else {"type": "quantitative", "scale": None})
            for channel, field in fields.items()
        }

    boxes, scored = layer(nodes), layer(bars.dropna(subset="rate"))
    return alt.layer(
        layer(edges).mark_rule(opacity=0.4).encode(**at(x="x", y="y", x2="x2", y2="y2", strokeWidth="width")),
        boxes.mark_rect(style="paper", cornerRadius=4, stroke=_GREY).encode(
            **at(x="x", x2="right", y="top", y2="bottom")
        ),
        boxes.mark_text(align="left", dx=8, dy=-8, fontWeight="bold").encode(**at(x="x", y="y"), text="name:N"),
        boxes.mark_text(align="left", dx=8, dy=9).encode(**at(x="x", y="y"), text="size:N"),
        layer(bars).mark_rule(strokeWidth=12, opacity=0.12).encode(**at(x="start", x2="end", y="y")),
        scored.mark_rule(strokeWidth=12, opacity=0.55).encode(**at(x="start", x2="x_rate", y="y")),
        scored.mark_rule(strokeWidth=2).encode(**at(x="x_low", x2="x_high", y="y")),
        layer(bars).mark_text(align="left", dy=18).encode(**at(x="start", y="y"), text="text:N"),
        layer(heads).mark_text(align="left", style="muted").encode(**at(x="x"), y=alt.value(6), text="text:N"),
    ).properties(width=start + _BAR_WIDTH + 40, height=len(leaves) * _ROW + 24)


def _tree(
    leaves: pd.DataFrame, by: list[str], name: str, depth: int, whole: int = 0
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The boxes and the lines of the subtree that holds `leaves`, in pixels."""
    size, x, y = int(leaves["size"].sum()), depth * _STEP, leaves["y"].mean()
    whole = whole or size
    box = {"x": x, "right": x + _NODE_WIDTH, "y": y, "top": y - 21, "bottom": y + 21}
    nodes, edges = [{**box, "name": name, "size": f"{size:,}"}], []
    for branch, own in leaves.groupby(by[0], sort=False) if by else ():
        width = 1 + 14 * own["size"].sum() / whole
        edges.append({"x": x + _NODE_WIDTH - 8, "y": y, "x2": x + _STEP + 8, "y2": own["y"].mean(), "width": width})
        more_nodes, more_edges = _tree(own, by[1:], str(branch), depth + 1, whole)
        nodes, edges = nodes + more_nodes, edges + more_edges
    return nodes, edges


def _label(models: pd.Series) -> str:
    return str(models.iloc[0]).rpartition("/")[2] if len(models) == 1 else f"{len(models)} models"


def _note(text: str) -> alt.Title:
    return alt.Title(text, fontSize=11, fontWeight="normal")


def _values(table: pd.DataFrame) -> dict[str, Any]:
    return {"values": json.loads(table.to_json(orient="records"))}
