"""The judges that a stored run was scored by, found again so that it can be judged anew."""

import contextlib
from typing import Any

from harness.design.lookup import find
from harness.design.program import ABProgram
from harness.errors import InputError
from harness.judging.check import reading_from
from harness.judging.judge import Judge
from harness.judging.rebuilding import rebuild
from harness.judging.scorer import Scorer
from harness.store.manifest import Manifest


def judges_of(manifest: Manifest) -> dict[str, Scorer]:
    """By name, those that can be had exactly as they were last run, comparisons included.

    Only names are looked up, never stored paths.
    """
    candidates: list[Scorer] = []
    for name, history in manifest.judges.items():
        with contextlib.suppress(InputError):
            # A subclass whose words were replaced, as by a wording file, gets its code from the judge of its name.
            source = find("judge", name) if "code" in history.definition else None
            judge = rebuild(name, history.definition, source if isinstance(source, Judge) else None)
            judge.repeats = max((entry.repeats for entry in manifest.scoring() if entry.judge == name), default=1)
            candidates.append(judge)
        with contextlib.suppress(InputError):
            candidates.append(find("judge", name))
    for name in manifest.probes:
        with contextlib.suppress(InputError):
            candidates += ABProgram(name).judges
    with contextlib.suppress(InputError):
        experiment = find("experiment", manifest.name)
        candidates += [j for probe in experiment.probes for j in ABProgram(probe, judges=experiment.judges).judges]
        candidates += experiment.comparisons
    current = {name: history.current for name, history in manifest.judges.items()}
    found = {judge.name: judge for judge in candidates if current.get(judge.name) == judge.version}
    for judge in candidates:
        with contextlib.suppress(InputError):
            if current.get(judge.name) == (changed := reading_from(judge, found)).version:
                found.setdefault(judge.name, changed)
    return found


def judge_named(reference: Any, own: dict[str, Scorer]) -> Scorer:
    """What `reference` leads to today, or else the one of that name among a run's `own`."""
    try:
        found: Scorer = find("judge", reference)
    except InputError:
        if not (isinstance(reference, str) and reference in own):
            raise
        return own[reference]
    return found
