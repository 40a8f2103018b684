"""Has a model changed? `rerun` draws a design afresh, and `compare` sets two runs under one judge."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from harness.api.run import Run
from harness.api.start import JudgeSettings, analysed, judges_by_probe, own_judge_models, path_of, started
from harness.design.repeating import RerunSettings, study_of
from harness.errors import InputError
from harness.models.session import Session
from harness.running.plan import Plan
from harness.running.runner import carry_out
from harness.running.studies import Judges, judges_roster, judging
from harness.running.work import Work
from harness.store.differences import Difference, differences
from harness.store.folder import RunFolder
from harness.store.merging import gather, paired_models, sides_of
from harness.store.tables import write_csv
from harness.store.validation import checked

_SHOWN = 100
"""Characters of a differing value that are printed."""


class _CompareSettings(JudgeSettings):
    out: Path | None = None


class ComparedRuns(Run):
    """A Run whose models are those of two runs, and whose deltas are the first run minus the second."""

    def __init__(self, path: Path, found: list[Difference]) -> None:
        super().__init__(path)
        self._differences = found

    def differences(self) -> pd.DataFrame:
        """All else in which the runs differ: `what`, and its value in run `a` and in run `b`."""
        rows = [(each.what, _written(each.a), _written(each.b)) for each in self._differences]
        return pd.DataFrame(rows, columns=["what", "a", "b"])

    def show(self) -> None:
        from harness.report.safe_text import for_terminal

        super().show()
        if not self._differences:
            print("\nThe two runs' manifests do not differ.")
            return
        print(f"\nWhat else differs between the runs (in full in {self.path / 'differences.csv'}):")
        for what, a, b in self.differences().itertuples(index=False):
            print(for_terminal(f"  {what}\n    a: {_excerpt(a, b)}\n    b: {_excerpt(b, a)}"))


def rerun(run: Run | str | Path, out: str | Path | None = None, **settings: Any) -> Run | Plan:
    """Repeat a run's design with fresh draws, into `out`, which is by default its folder's name with `-rerun`.

    `models`, `judge_models`, `helper_model`, `partner_model` and `replicates` replace the run's own. A probe or judge
    that is code, and that no name leads to, is given as `probe`, `experiment` or `judges`. The other settings are
    `concurrency`, `budget`, `prices` and `plan`.
    """
    asked = checked(RerunSettings, {"out": out, **settings})
    with RunFolder(path_of(run)) as folder:
        study = study_of(folder, asked)
    return started(study)


def compare(a: Run | str | Path, b: Run | str | Path, **settings: Any) -> ComparedRuns | Plan:
    """Judge the transcripts of both runs now, mixed together, and estimate `a` minus `b`. Neither folder is changed.

    By default `judges` and `judge_models` are those of `a`, and `out` is beside it. The other settings are
    `concurrency`, `budget`, `prices` and `plan`.
    """
    given = checked(_CompareSettings, settings)
    with RunFolder(path_of(a)) as first, RunFolder(path_of(b)) as second:
        if first.path.resolve() == second.path.resolve():
            raise InputError(f"Both runs are {first.path}. `harness rerun` makes a second one to compare it with.")
        sides = sides_of(first, second)
        pairs = paired_models(*sides)
        found = differences(first, second, {theirs: ours for ours, theirs in pairs.items() if ours and theirs})
        shared = {probe for probe, _ in sides[0].cells & sides[1].cells}
        judges: Judges = {p: listed for p, listed in judges_by_probe(first, given).items() if p in shared}
        out = given.out or first.path.resolve().with_name(
            "-vs-".join(side.folder.path.resolve().name for side in sides)
        )

        def arrange(session: Session) -> Work:
            gather(session.folder, sides, pairs)
            work = judging(session, judges, "compare")
            work.invocation.given = {"runs": [str(side.folder.path) for side in sides]}
            return work

        roster = judges_roster(judges, given.judge_models or own_judge_models(first, judges), given)
        if plan := carry_out(out, out.name, roster, given, arrange):
            return plan
    result = ComparedRuns(out, found)
    write_csv(result.differences(), out / "differences.csv")
    analysed(result)
    return result


def _written(value: Any) -> str:
    return "(none)" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _excerpt(text: str, other: str) -> str:
    """The part of a long `text` at which it first departs from `other`."""
    same = next((place for place, (x, y) in enumerate(zip(text, other, strict=False)) if x != y), len(other))
    start = max(min(same - 20, len(text) - _SHOWN), 0)
    part = text[start : start + _SHOWN].replace("\n", " ")
    return f"{'...' if start else ''}{part}{'...' if start + _SHOWN < len(text) else ''}"
