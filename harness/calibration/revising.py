"""What an edit to a rubric changed: the verdicts that differ from those of the judge's version before."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from harness.calibration.cases import Case, Material, outputs_for
from harness.calibration.scoring import Metric
from harness.calibration.setups import Setup
from harness.calibration.verdicts import Ledger, value_of
from harness.records import Value

COLUMNS = ["setup", "transcript_id", "item", "turn", "measure", "before", "after", "gold", "change", "reasoning"]


def earlier_versions(ledger: Ledger, judge: str) -> list[str]:
    """The versions of a judge that the run has had, and then those of sweeps, latest last."""
    versions = []
    for folder in reversed(ledger.folders):
        if (history := folder.manifest.judges.get(judge)) and history.current:
            versions += [*history.versions, history.current]
        for invocation in folder.manifest.invocations:
            if invocation.action == "calibrate" and isinstance(swept := invocation.design.get("judges"), dict):
                versions += [str(swept[judge])] if judge in swept else []
    return versions


def version_before(ledger: Ledger, setup: Setup, cases: Sequence[Case]) -> str | None:
    """The last other version under which this set-up's judge models read any of `cases`."""
    others = [version for version in reversed(earlier_versions(ledger, setup.judge.name)) if version != setup.version]
    return next((v for v in others if any(ledger.holder(setup.verdict_id(case, version=v)) for case in cases)), None)


def flips(ledger: Ledger, revised: Sequence[tuple[Setup, str]], material: Material) -> pd.DataFrame:
    """For each set-up and its version before. Held-out cases are never listed."""
    rows = [row for setup, version in revised for row in _flips(ledger, setup, version, material)]
    return pd.DataFrame(rows, columns=COLUMNS, dtype=object).sort_values(["setup", "change"], ignore_index=True)


def _flips(ledger: Ledger, setup: Setup, version: str, material: Material) -> Iterator[list[Any]]:
    outputs, cases = outputs_for(setup.judge, material.measures), material.within("dev", "disagreement")
    metrics = [Metric.of(m, [case.gold.get(m.name) for case in cases]) for m in material.measures]
    for case in cases:
        old, new = ledger.get(setup.verdict_id(case, version=version)), ledger.get(setup.verdict_id(case))
        if old is None or new is None:
            continue
        for metric in metrics:
            name = metric.measure.name
            before, after = value_of(old, outputs[name]), value_of(new, outputs[name])
            if before != after:
                change = _change(metric, before, after, case.gold[name]) if name in case.gold else "unlabelled"
                said = [before, after, case.gold.get(name), change, new.evidence.get("reasoning", "")]
                yield [setup.name, case.id, case.item, case.turn, name, *said]


def _change(metric: Metric, before: Value, after: Value, gold: Value) -> str:
    was, now = (metric.agreement(value, gold) for value in (before, after))
    return "better" if now > was else "worse" if now < was else "neither"
