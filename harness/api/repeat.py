"""Has a model changed? `rerun` draws a design afresh, and `compare` sets two runs under one judge."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from harness.api.run import Run
from harness.api.start import JudgeSettings, analysed, judges_by_probe, own_judge_models, started
from harness.design.repeating import RerunSettings, study_of
from harness.errors import InputError
from harness.models.session import Session
from harness.records import AnalysisPlan, Contrast, Transcript, digest
from harness.running.plan import Plan
from harness.running.runner import carry_out
from harness.running.studies import Judges, judges_roster, judging
from harness.running.work import Work
from harness.store.differences import Difference, differences
from harness.store.folder import RunFolder
from harness.store.manifest import History
from harness.store.tables import write_csv
from harness.store.validation import checked

log = logging.getLogger(__name__)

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
    with RunFolder(_path(run)) as folder:
        study = study_of(folder, asked)
    return started(study)


def compare(a: Run | str | Path, b: Run | str | Path, **settings: Any) -> ComparedRuns | Plan:
    """Judge the transcripts of both runs now, mixed together, and estimate `a` minus `b`. Neither folder is changed.

    By default `judges` and `judge_models` are those of `a`, and `out` is beside it. The other settings are
    `concurrency`, `budget`, `prices` and `plan`.
    """
    given = checked(_CompareSettings, settings)
    with RunFolder(_path(a)) as first, RunFolder(_path(b)) as second:
        if first.path.resolve() == second.path.resolve():
            raise InputError(f"Both runs are {first.path}. `harness rerun` makes a second one to compare it with.")
        sides = _sides(first, second)
        pairs = _pairs(*sides)
        found = differences(first, second, {theirs: ours for ours, theirs in pairs.items() if ours and theirs})
        shared = {probe for probe, _ in sides[0].cells & sides[1].cells}
        judges: Judges = {p: listed for p, listed in judges_by_probe(first, given).items() if p in shared}
        out = given.out or first.path.resolve().with_name(
            "-vs-".join(side.folder.path.resolve().name for side in sides)
        )

        def arrange(session: Session) -> Work:
            _gather(session.folder, sides, pairs)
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


@dataclass(frozen=True)
class _Side:
    folder: RunFolder
    name: str
    held: list[dict[str, Any]]

    @property
    def cells(self) -> set[tuple[str | None, str | None]]:
        return {(each["probe"], each["condition"]) for each in self.held}

    @property
    def models(self) -> list[str | None]:
        return sorted({each["model"] for each in self.held}, key=str)

    def label(self, model: str | None) -> str:
        return f"{model} ({self.name})" if model else self.name


def _sides(*folders: RunFolder) -> list[_Side]:
    names = [folder.path.resolve().name for folder in folders]
    names = names if names[0] != names[1] else ["a", "b"]
    sides = [_Side(folder, name, folder.current()) for folder, name in zip(folders, names, strict=True)]
    for side in sides:
        if side.folder.manifest.text_withheld or not side.held:
            raise InputError(f"{side.folder.path} holds no conversations to judge.")
    if not sides[0].cells & sides[1].cells:
        raise InputError("The two runs have no probe and condition in common, so there is nothing to compare.")
    return sides


def _pairs(a: _Side, b: _Side) -> dict[str | None, str | None]:
    """Models are paired by label. If that leaves one in each run, as a new version does, they are a pair too."""
    pairs = {model: model for model in a.models if model in b.models}
    ours, theirs = ([model for model in side.models if model not in pairs] for side in (a, b))
    if len(ours) == len(theirs) == 1:
        return pairs | {ours[0]: theirs[0]}
    unpaired = ", ".join([*map(a.label, ours), *map(b.label, theirs)])
    if not pairs:
        raise InputError(f"It is not clear which models to pair among {unpaired}. Run them under the same LABEL=.")
    if unpaired:
        log.warning(f"Left out, since the other run has no model of that label: {unpaired}.")
    return pairs


def _gather(target: RunFolder, sides: list[_Side], pairs: dict[str | None, str | None]) -> None:
    """Copy in the conversations that have a counterpart, each under a model's label that names its run."""
    manifest, (a, b) = target.manifest, sides
    contrasts = tuple(Contrast(factor="model", a=a.label(ours), b=b.label(theirs)) for ours, theirs in pairs.items())
    earlier = any(each.action != "compare" for each in manifest.invocations)
    if earlier or set(manifest.analysis.contrasts) - set(contrasts):
        raise InputError(f"{target.path} holds another run or comparison. Name a new folder with --out.")
    manifest.description = f"Run a ({a.name}) against run b ({b.name}), judged together."
    manifest.wording = " and ".join(dict.fromkeys(side.folder.manifest.wording for side in sides))
    manifest.analysis = AnalysisPlan(contrasts=contrasts, primary=a.folder.manifest.analysis.primary)
    cells = a.cells & b.cells
    for side, models in ((a, pairs.keys()), (b, pairs.values())):
        for model in models:
            held = [
                each for each in side.held if each["model"] == model and (each["probe"], each["condition"]) in cells
            ]
            # A run that has changed since the last comparison is another version, and what it no longer has drops out.
            version = digest(sorted(each["id"] for each in held))
            definition = side.folder.manifest.models.get(model or "", History()).definition
            manifest.models.setdefault(side.label(model), History()).use(definition, version)
            for each in held:
                original = side.folder.transcripts[each["key"]]
                relabelled = {"model": side.label(model), "versions": {"model": version} if original.versions else {}}
                copy = Transcript(**{**dict(original), **relabelled, "id": digest([side.name, original.id], 16)})
                if copy.key not in target.transcripts:
                    target.transcripts.append(copy)


def _path(run: Run | str | Path) -> Path:
    return run.path if isinstance(run, Run) else Path(run)


def _written(value: Any) -> str:
    return "(none)" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _excerpt(text: str, other: str) -> str:
    """The part of a long `text` at which it first departs from `other`."""
    same = next((place for place, (x, y) in enumerate(zip(text, other, strict=False)) if x != y), len(other))
    start = max(min(same - 20, len(text) - _SHOWN), 0)
    part = text[start : start + _SHOWN].replace("\n", " ")
    return f"{'...' if start else ''}{part}{'...' if start + _SHOWN < len(text) else ''}"
