"""Starting work that calls models: `run`, its async twin, and `judge`."""

import asyncio
import concurrent.futures
import contextlib
import logging
import threading
from pathlib import Path
from typing import Any

from harness.api.run import Run
from harness.design.lookup import find
from harness.design.program import distinct_judges
from harness.design.settings import CallSettings, References, RunSettings
from harness.design.stored import judges_of
from harness.design.study import resolve
from harness.errors import InputError, Refused
from harness.judging.scorer import Scorer
from harness.models.spec import Model
from harness.running.runner import judge_run, run_study
from harness.store.folder import RunFolder
from harness.store.validation import checked

log = logging.getLogger(__name__)


class _JudgeSettings(CallSettings):
    judges: References = ()


def run(experiment: Any = None, **settings: Any) -> Run:
    """Run an `experiment`, or one `probe=`, and return the Run. What the folder already holds is not run again.

    The settings are the command line's options: `models`, `judge_models`, `conditions`, `judges`, `helper_model`,
    `partner_model`, `contrast`, `wording`, `replicates`, `items`, `messages`, `seed`, `max_tokens`, `temperature`,
    `concurrency`, `same_models`, `quick` and `out`. Bad input raises InputError; a run that could not finish is
    returned with the `status` "unfinished". It works inside a running event loop, as in a notebook.
    """
    return _run(checked(RunSettings, {"experiment": experiment, **settings}), threading.Event())


async def arun(experiment: Any = None, **settings: Any) -> Run:
    """`run`, without blocking the event loop. Cancelling it stores the calls in flight first."""
    cancelled = threading.Event()

    def work() -> Run | None:
        with contextlib.suppress(KeyboardInterrupt):
            return _run(checked(RunSettings, {"experiment": experiment, **settings}), cancelled)
        return None

    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        finished = asyncio.wrap_future(thread.submit(work))
        try:
            result = await asyncio.shield(finished)
        except asyncio.CancelledError:
            cancelled.set()
            await finished
            raise
    if result is None:
        raise asyncio.CancelledError
    return result


def judge(run: Run | str | Path, judges: Any = (), **settings: Any) -> Run:
    """Score a run's stored transcripts, without asking the subject again.

    By default the judges are the run's own, and `judge_models` is the embedded model.
    """
    given = checked(_JudgeSettings, {"judges": judges, **settings})
    path = run.path if isinstance(run, Run) else Path(run)
    with RunFolder(path) as folder:
        by_probe = _judges_by_probe(folder, given.judges)
    try:
        judge_run(path, by_probe, given.judge_models or [Model(name="embedded")], given)
    except Refused as refusal:
        raise InputError(str(refusal)) from refusal.__cause__
    return _analysed(Run(path))


def _run(settings: RunSettings, cancelled: threading.Event) -> Run:
    study = resolve(settings)
    try:
        run_study(study, cancelled)
    except Refused as refusal:
        raise InputError(str(refusal)) from refusal.__cause__
    return _analysed(Run(study.out, study.experiment))


def _analysed(run: Run) -> Run:
    run.analyze()
    return run


def _judges_by_probe(folder: RunFolder, references: tuple[Any, ...]) -> dict[str | None, list[Scorer]]:
    """A judge that the run knows reads the probes that it read before, and a new one reads all."""
    manifest = folder.manifest
    if not (probes := dict.fromkeys(summary["probe"] for summary in folder.current())):
        raise InputError(f"{folder.path} holds no transcripts to judge. Run or import some first.")
    own = judges_of(manifest)
    judges = distinct_judges([_judge(reference, own) for reference in references] or list(own.values()))
    if not judges:
        raise InputError(f"None of the judges of {folder.path} can be found by name. Name one with --judge.")
    if not references and (lost := [n for n in manifest.judges if n not in own and not n.startswith("imported:")]):
        log.warning(f"Left out, since no name leads to them as they were run: {', '.join(lost)}. Use --judge FILE.")
    read = {(entry.judge, entry.probe) for entry in manifest.scoring()}
    return {
        probe: [
            j
            for j in judges
            if (j.name, probe) in read or j.name not in manifest.judges or probe not in manifest.probes
        ]
        for probe in probes
    }


def _judge(reference: Any, own: dict[str, Scorer]) -> Scorer:
    try:
        found: Scorer = find("judge", reference)
    except InputError:
        if not (isinstance(reference, str) and reference in own):
            raise
        return own[reference]
    return found
