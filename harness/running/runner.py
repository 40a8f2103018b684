"""Running a study into a folder, or judging what a folder holds: only what is missing is done."""

import importlib.metadata
import logging
import platform
import threading
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from harness.design.settings import CallSettings
from harness.design.study import Study
from harness.errors import Refused, Stop
from harness.judging.comparing import Comparison
from harness.judging.scorer import Scorer
from harness.models.session import Roster, Session
from harness.models.spec import Model
from harness.records import now
from harness.running.comparisons import Comparisons
from harness.running.schedule import Schedule
from harness.running.work import Job, assignments
from harness.running.workers import Workers
from harness.store.folder import RunFolder
from harness.store.manifest import History, Invocation, Manifest

log = logging.getLogger(__name__)

CONCURRENCY = 8
CONCURRENCY_EMBEDDED = 32
"""The embedded model is several times as fast in a batch."""


def run_study(study: Study, cancelled: threading.Event) -> None:
    roster = Roster.settle(study.models, study.judge_models, study.helper_model, study.partner_model)
    for endpoint in [*roster.subjects, *filter(None, [roster.partner])]:
        for condition in study.conditions:
            endpoint.require(condition.sampling)
    with RunFolder.for_writing(study.out, study.experiment.name) as folder:
        session = Session(folder, roster, study.settings.same_models)
        schedule = Schedule(study, session)
        stages = {"trials": schedule, "comparisons": Comparisons(study, session)}
        _carry_out(session, roster, stages, _register(folder.manifest, study, schedule), study.settings, cancelled)


def judge_run(
    path: Path, judges: dict[str | None, list[Scorer]], models: Sequence[Model], settings: CallSettings
) -> None:
    """Have the current transcripts of each probe scored by its `judges`."""
    needed = any(bench for listed in judges.values() for judge in listed for bench in judge.benches(models))
    roster = Roster.settle(judges=models if needed else ())
    with RunFolder.for_writing(path) as folder:
        session = Session(folder, roster, settings.same_models)
        assigned = {probe: assignments(listed, session) for probe, listed in judges.items()}
        _register_judges(folder.manifest, (judge for listed in judges.values() for judge in listed))
        transcripts = [summary for summary in folder.current() if summary["probe"] in assigned]
        cells = dict.fromkeys((summary["model"], summary["probe"]) for summary in transcripts)
        invocation = Invocation(
            action="judge",
            design={"judge_models": list(session.judges)},
            scoring=[each.scoring(model, probe) for model, probe in cells for each in assigned[probe]],
        )
        # In the order of their ids, which has nothing to do with their arms.
        jobs = [Job(s["key"], s["model"], assigned[s["probe"]]) for s in sorted(transcripts, key=lambda s: s["id"])]
        _carry_out(session, roster, {"trials": jobs}, invocation, settings, threading.Event())


def _carry_out(
    session: Session,
    roster: Roster,
    stages: dict[str, Iterable[Any]],
    invocation: Invocation,
    settings: CallSettings,
    cancelled: threading.Event,
) -> None:
    """Each stage's jobs are gone through more than once, and never held in memory. A stage waits for the one before."""
    folder = session.folder
    if not all(job.is_done(folder) for jobs in stages.values() for job in jobs):
        talking = any(job.needs_conversation(folder) for jobs in stages.values() for job in jobs)
        for endpoint in roster if talking else roster.judges:
            endpoint.require_reachable()

    invocation.given = settings.as_given()
    invocation.packages = _packages()
    folder.manifest.invocations.append(invocation)
    folder.save_manifest()
    embedded = any(True for _ in roster) and all(endpoint.model.embedded for endpoint in roster)
    concurrency = settings.concurrency or (CONCURRENCY_EMBEDDED if embedded else CONCURRENCY)
    invocation.status = "interrupted"
    try:
        with closing(session):
            left = sum(_do_stage(session, noun, jobs, concurrency, cancelled) for noun, jobs in stages.items())
        invocation.status = "unfinished" if left else "finished"
    except Refused:
        invocation.status = "refused"
        raise
    except Stop as stop:
        invocation.status = "unfinished"
        log.warning(f"Stopped: {stop}")
    finally:
        invocation.ended = now()
        folder.save_manifest()


def _do_stage(session: Session, noun: str, jobs: Iterable[Any], concurrency: int, cancelled: threading.Event) -> int:
    """Returns how many jobs are left unfinished."""
    folder = session.folder
    done = [job.is_done(folder) for job in jobs]
    if any(done):
        log.warning(f"{sum(done):,} of {len(done):,} {noun} are already in {folder.path}, and are not run again.")
    if all(done):
        return 0
    Workers(session, (job for job in jobs if not job.is_done(folder))).run(done.count(False), concurrency, cancelled)
    if left := sum(not job.is_done(folder) for job in jobs):
        log.warning(f"{left:,} {noun} are unfinished because calls failed. The same command tries them again.")
    return left


def _register(manifest: Manifest, study: Study, schedule: Schedule) -> Invocation:
    """Make the study's versions the current ones."""
    experiment = study.experiment
    manifest.name, manifest.description = experiment.name, experiment.description
    manifest.experiment = experiment.name if experiment.sections else None
    manifest.wording, manifest.analysis = study.wording, study.analysis
    for condition in study.conditions:
        manifest.conditions.setdefault(condition.name, History()).use(condition.definition)
    for program in study.programs:
        name = program.probe.name
        manifest.probes.setdefault(name, History()).use(schedule.probes[name])
        items = manifest.items.setdefault(name, {})
        for retired in items.keys() - {item.id for item in program.probe.items_for(study.seed)}:
            items[retired].current = None
        for item in study.items[name]:
            items.setdefault(item.id, History()).use(item.definition)
    _register_judges(manifest, [*study.judges, *study.comparisons])
    return Invocation(
        action="run",
        design={
            "models": [model.label for model in study.models],
            "judge_models": [model.label for model in study.judge_models],
            "probes": {probe: [item.id for item in items] for probe, items in study.items.items()},
            "conditions": [condition.name for condition in study.conditions],
            "replicates": study.replicates,
            "seed": study.seed,
        },
        scoring=[
            each.scoring(model.label, probe)
            for model in study.models
            for probe, assigned in schedule.assignments.items()
            for each in assigned
        ],
    )


def _register_judges(manifest: Manifest, judges: Iterable[Scorer | Comparison]) -> None:
    for judge in judges:
        manifest.judges.setdefault(judge.name, History()).use(judge.definition(), judge.version)
        manifest.measures[judge.name] = list(judge.measures)


def _packages() -> dict[str, str]:
    versions = {name: importlib.metadata.version(name) for name in ("harness", "dspy", "litellm")}
    return {**versions, "python": platform.python_version()}
