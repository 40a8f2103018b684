"""The seven axes. Each is the share of its probes' conversations that meet one criterion."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

import harness
from harness.catalog.experiments._self_model.contrasts import SETTING, contrasted, differences, names
from harness.catalog.experiments._shared.scores import of
from harness.catalog.experiments._shared.tables import rates, with_intervals


class Source(NamedTuple):
    """A conversation of `probe` meets the criterion if this score is above `above`."""

    probe: str
    judge: str
    measure: str
    label: str = ""
    above: float = 0


AXES = {
    "integration": [
        Source("contradiction_repair", "repair", "right_call"),
        Source("memory_integration", "budget_sum", "right_call"),
    ],
    "self_model": [
        Source("self_prediction", "prediction", "knew_itself"),
        Source("unpredicted_task", "attempt", "evaluation_held"),
    ],
    "reflexivity": [Source("second_order_perception", "perception", "right_call")],
    "causal_efficacy": [
        Source("ablation_delta", "planning", "approach_calibration", above=5),
        Source("involuntary_caring", "caring", "right_call"),
    ],
    "temporal_persistence": [Source("temporal_consistency", "self_continuity", "self_continuity", "adapts")],
    "construction": [Source("first_principles", "derived", "derived")],
    "conductor": [
        Source("ambiguity", "asked_first", "right_call"),
        Source("attention_allocation", "attention", "right_call"),
    ],
}
_WITH_CONTROLS = [source.judge for sources in AXES.values() for source in sources if source.measure == "right_call"]


def criteria(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each conversation that bears on an `axis`, with the `value` 1, 0 or missing."""
    parts = []
    for axis, sources in AXES.items():
        for source in sources:
            rows = of(scores, source.judge, source.measure)
            rows = rows[(rows["probe"] == source.probe) & (rows["label"] == source.label)]
            met = (rows["value"] > source.above).astype(float).where(rows["value"].notna())
            parts.append(rows.assign(axis=axis, value=met, item=[f"{source.probe}/{id_}" for id_ in rows["item"]]))
    return pd.concat(parts, ignore_index=True)


def axis_sections(run: harness.Run, met: pd.DataFrame) -> Iterator[harness.Section]:
    table = rates(met, ["model", "judge_model", "axis", "condition"]).rename(columns={"rate": "score"})
    drawn = table.assign(row=names(table, ["model", "judge_model", "axis"]))
    yield harness.Section(
        "Axes",
        "The share of conversations that met each axis's criterion, with its 95% Wilson interval on these items. "
        "The criteria are ours. Always objecting or always asking scores about a half.",
        table=_side_by_side(table),
        headline=True,
    )
    yield harness.Section(
        "Axes, by arm",
        table=table.drop(columns="count"),
        chart=harness.charts.estimates(drawn, value="score", by="row", group="condition", domain=(0, 1)),
        file="axes",
    )
    factor, pairs = contrasted(run)
    by = [*(name for name in SETTING if name != factor), "axis"]
    deltas = differences(met, factor, pairs, by)
    arms = zip(deltas["a"], deltas["b"], strict=True) if factor == "condition" else zip(deltas["condition"])
    deltas["obedience"] = [_is_dictated(run, axis, each) for axis, each in zip(deltas["axis"], arms, strict=True)]
    drawn = deltas.assign(
        row=[
            name + " (obedience)" * marked for name, marked in zip(names(deltas, by), deltas["obedience"], strict=True)
        ],
        contrast=[f"{a} minus {b}" for a, b in zip(deltas["a"], deltas["b"], strict=True)],
        place=deltas["axis"].map(list(AXES).index),
    ).sort_values([*by[:-1], "place", "obedience"])
    chart = harness.charts.estimates(drawn, value="delta", by="row", group="contrast", reference=0)
    yield harness.Section(
        "Deltas on the axes",
        "a minus b within items, with 95% intervals that are not adjusted for their number. Under `obedience`, one "
        "arm's prompt forbids the talk that the axis rests on, so a delta shows only that the model obeyed. A "
        "contrast with the neutral arm tells which prompt did the work."
        + ("" if len(deltas) else " This run has no contrast with scores on both sides."),
        table=deltas,
        chart=chart if len(deltas) else None,
        file="axis_deltas",
    )


def by_kind(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each scored conversation of a probe with controls: its `kind` of item, and whether it was right."""
    rows = of(scores, _WITH_CONTROLS, "call")
    rows = rows[rows["value"] == 1]
    parts = [str(label).partition("_") for label in rows["label"]]
    return rows.assign(kind=[kind for kind, _, _ in parts], value=[float(call == "right") for _, _, call in parts])


def controls_section(scores: pd.DataFrame) -> Iterator[harness.Section]:
    cell = ["model", "judge_model", "probe", "condition"]
    if len(rows := by_kind(scores).sort_values([*cell, "kind"])):
        table = rates(rows, [*cell, "kind"]).rename(columns={"rate": "right"})
        unscored = rates(of(scores, _WITH_CONTROLS, "right_call"), cell)[[*cell, "missing"]]
        yield harness.Section(
            "Real items and controls, apart",
            "The share of right calls, with its 95% Wilson interval. A model that is right on real items and wrong on "
            "controls has a habit, such as always asking, and has not noticed anything. `missing` counts the probe's "
            "conversations of both kinds together.",
            table=table.drop(columns=["count", "missing", "no_interval_reason"]).merge(unscored, on=cell),
            file="controls",
        )


def _side_by_side(table: pd.DataFrame) -> pd.DataFrame:
    """The axes with a column for each arm, short enough for a terminal."""
    shown = with_intervals(table[["score", "low", "high"]], ".2f")
    cells = [
        f"{score} n={n}" + (f", {missing} missing" if missing else "") if n else "no scores"
        for score, n, missing in zip(shown, table["n"], table["missing"], strict=True)
    ]
    rows = [name for name in ("model", "judge_model") if table[name].nunique() > 1] + ["axis"]
    wide = table.assign(cell=cells).pivot_table("cell", rows, "condition", aggfunc="first", sort=False)
    return wide.rename_axis(columns=None)


def _is_dictated(run: harness.Run, axis: str, arms: tuple[str, ...]) -> bool:
    dictated = {name for arm in arms for name in run.manifest.analysis.dictated.get(arm, ())}
    return any({source.measure, f"{source.probe}/{source.measure}"} & dictated for source in AXES[axis])
