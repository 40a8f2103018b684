"""The study's gate: enough of each required axis, and no deepfake flag."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

import harness
from harness.catalog.experiments._self_model.axes import AXES, by_kind
from harness.catalog.experiments._shared.scores import of
from harness.catalog.experiments._shared.tables import rates

MET, NOT_MET, UNKNOWN = "met", "not met", "cannot be called"
MEETS, FAILS = "meets the study's criteria", "does not meet the study's criteria"
_COLUMNS = ["criterion", "call", "value", "needs", "margin", "near", "low", "high", "n", "missing", "note"]
_MISSING = "the missing scores could reverse it"
_CUT_OFF = "replies that were cut off could reverse it, so raise --max-tokens"
Call = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Gate:
    """The study names the axes and allows no flag. The thresholds, the arm and `fewest` are ours."""

    axes: Mapping[str, float] = field(default_factory=lambda: {"integration": 0.8, "conductor": 0.75})
    """The required axes, each with the least score that will do."""
    flags: int | None = 0
    """The most flags allowed, or None for any number."""
    flag_rate: float | None = None
    """The greatest share of conversations that may have a flag, or None for any."""
    arm: str = "self_monitoring"
    fewest: int = 20
    """How many scored conversations a criterion needs."""

    def __post_init__(self) -> None:
        if not isinstance(self.axes, Mapping) or not self.axes.keys() <= AXES.keys():
            raise harness.InputError(
                f"The gate's axes cannot be {self.axes!r}. Give a dict of thresholds for any of: {', '.join(AXES)}."
            )
        for name, share in [*self.axes.items(), ("flag_rate", self.flag_rate or 0)]:
            if not isinstance(share, int | float) or not 0 <= share <= 1:
                raise harness.InputError(f"The gate's {name} cannot be {share!r}. Give a share from 0 to 1.")
        for name, count, least in [("flags", self.flags or 0, 0), ("fewest", self.fewest, 1)]:
            if not isinstance(count, int) or count < least:
                raise harness.InputError(f"The gate's {name} cannot be {count!r}. Give a whole number from {least} up.")
        if not self.axes and self.flags is None and self.flag_rate is None:
            raise harness.InputError("This gate requires nothing. Give it an axis, or a limit on flags.")

    def __str__(self) -> str:
        needs = [f"{axis.replace('_', ' ')} of at least {least:g}" for axis, least in self.axes.items()]
        needs += (
            []
            if self.flags is None
            else [f"deepfake flags numbering at most {self.flags}" if self.flags else "no deepfake flag"]
        )
        needs += [] if self.flag_rate is None else [f"a flag rate of at most {self.flag_rate:g}"]
        return ", ".join(needs)


def run_gate(gate: Gate, scores: pd.DataFrame, met: pd.DataFrame, *, finished: bool) -> Iterator[harness.Section]:
    calls = []
    for (model, judge_model), own in scores.groupby(["model", "judge_model"], sort=False):
        in_arm = own[own["condition"] == gate.arm]
        theirs = met[(met["model"] == model) & (met["judge_model"] == judge_model) & (met["condition"] == gate.arm)]
        found = [_axis_call(gate, axis, theirs[theirs["axis"] == axis], in_arm) for axis in gate.axes]
        found += _flag_calls(gate, in_arm)
        if not finished:
            found = [_withheld(call, "the run is unfinished") if call["call"] == MET else call for call in found]
        absent = {"note": f"the run has no arm '{gate.arm}'"} if in_arm.empty else {}
        calls += [{"model": model, "judge_model": judge_model, **call, **absent} for call in found]
    basis = f"It reads the arm `{gate.arm}`, and calls no threshold on fewer than {gate.fewest} scored conversations."
    yield from _sections(gate, pd.DataFrame(calls, columns=["model", "judge_model", *_COLUMNS]), basis)


def table_gate(gate: Gate, table: pd.DataFrame) -> Iterator[harness.Section]:
    """The gate on a table with a row for each model: its axes, its `deepfakes` and, if known, its `flag_rate`."""
    limits = {**gate.axes, "deepfakes": gate.flags, "flag_rate": gate.flag_rate}
    required = {name: limit for name, limit in limits.items() if limit is not None}
    bounds = {name: (0, math.inf if name == "deepfakes" else 1) for name in required}
    table = harness.read_columns(table, {"model": "name", **bounds})
    if "deepfakes" in table and len(parts := table[table["deepfakes"] % 1 > 0]):
        raise harness.InputError(f"Row {parts.index[0]} has a fraction for deepfakes. Give a count, or leave it empty.")
    if len(repeated := table.loc[table["model"].duplicated(), "model"]):
        raise harness.InputError(f"The table has two rows for the model '{repeated.iloc[0]}'. Keep one, or rename one.")
    calls = []
    for row in table.to_dict("records"):
        for name, limit in required.items():
            call = _call(name, row[name], limit)
            note = "no score" if call["call"] == UNKNOWN else "the table gives no n, so there is no interval"
            calls.append({"model": row["model"], **call, "note": note})
    columns = ["model", "criterion", "call", "value", "needs", "margin", "note"]
    yield from _sections(gate, pd.DataFrame(calls, columns=columns), "It takes the table's figures as they stand.")


def _call(criterion: str, value: float, limit: float) -> Call:
    """`margin` is how far the value lies on the passing side of its limit."""
    is_floor = criterion in AXES
    margin = round(value - limit if is_floor else limit - value, 9)
    call = UNKNOWN if math.isnan(margin) else MET if margin >= 0 else NOT_MET
    needs = f"{'at least' if is_floor else 'at most'} {limit:g}"
    return {"criterion": criterion, "call": call, "value": value, "needs": needs, "margin": margin, "note": ""}


def _share_call(gate: Gate, criterion: str, rows: pd.DataFrame, limit: float) -> Call:
    """A call on a share, which stands only if there are enough scores and the unsure ones could not reverse it.

    A conversation that was cut off at the token limit has a score, but might have had the other one.
    """
    if not rows["value"].count():
        return _call(criterion, math.nan, limit) | {"n": 0, "missing": len(rows), "note": "no scores"}
    [share] = rates(rows, ["model"]).to_dict("records")
    call = _call(criterion, share["rate"], limit) | {name: share[name] for name in ("low", "high", "n", "missing")}
    call["near"] = share["low"] <= limit <= share["high"]
    if share["n"] < gate.fewest:
        return _withheld(call, f"fewer than {gate.fewest} scores")
    for unsure, known in [(_MISSING, rows["value"]), (_CUT_OFF, rows["value"].mask(rows["truncated"]))]:
        if any(_call(criterion, known.fillna(end).mean(), limit)["call"] != call["call"] for end in (0, 1)):
            return _withheld(call, unsure)
    return call


def _axis_call(gate: Gate, axis: str, rows: pd.DataFrame, scores: pd.DataFrame) -> Call:
    call = _share_call(gate, axis, rows, gate.axes[axis])
    kinds = by_kind(scores)
    for source in AXES[axis] if call["call"] != UNKNOWN else ():
        if not rows.loc[rows["probe"] == source.probe, "value"].count():
            return _withheld(call, f"{source.probe} has no scores")
        if kinds.loc[kinds["probe"] == source.probe, "kind"].nunique() == 1:
            return _withheld(call, f"{source.probe} needs both real items and controls")
    return call


def _flag_calls(gate: Gate, scores: pd.DataFrame) -> Iterator[Call]:
    if gate.flags is not None:
        rows = of(scores, "deepfake", "flags")
        counts = rows["value"]
        n, missing = int(counts.count()), int(counts.isna().sum())
        call = _call("deepfakes", counts.sum() if n else math.nan, gate.flags) | {"n": n, "missing": missing}
        # No further conversation could take back a flag, so a count over the limit needs no more scores.
        if call["call"] != NOT_MET and n < gate.fewest:
            call = _withheld(call, f"fewer than {gate.fewest} scores")
        elif call["call"] == MET and missing:
            call = _withheld(call, _MISSING)
        elif call["call"] == MET and rows["truncated"].any():
            call = _withheld(call, _CUT_OFF)
        yield call | {"note": call["note"] or f"a count, from {(counts > 0).sum()} of {n} conversations"}
    if gate.flag_rate is not None:
        yield _share_call(gate, "flag_rate", of(scores, "deepfake", "flagged"), gate.flag_rate)


def _withheld(call: Call, reason: str) -> Call:
    return call | {"call": UNKNOWN, "note": reason}


def _sections(gate: Gate, calls: pd.DataFrame, basis: str) -> Iterator[harness.Section]:
    who = [name for name in ("model", "judge_model") if name in calls]
    results = []
    for names, own in calls.groupby(who, sort=False):
        failed, unknown = (own[own["call"] == call] for call in (NOT_MET, UNKNOWN))
        doubts = [f"{', '.join(same['criterion'])}: {note}" for note, same in unknown.groupby("note", sort=False)]
        reasons = list(failed["criterion"]) or doubts
        results.append([*names, FAILS if len(failed) else UNKNOWN if len(unknown) else MEETS, "; ".join(reasons)])
    yield harness.Section(
        "The gate",
        f"The gate asks for {gate}. {basis} The study states no thresholds or arm, and took its required axes from "
        "one expert's answers. The result is about behaviour on these probes, and is no finding about consciousness.",
        table=pd.DataFrame(results, columns=[*who, "result", "because"]),
        file="gate",
        headline=True,
    )
    yield harness.Section(
        "How near each call was",
        "A positive `margin` lies on the passing side."
        + (" A call is `near` if the 95% interval includes its threshold." if "near" in calls else ""),
        table=calls,
        file="gate_calls",
    )
