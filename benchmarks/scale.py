"""How time and memory grow with the number of trials, and what resuming a very large finished run takes.

    python benchmarks/scale.py growth [--trials N]
    python benchmarks/scale.py resume FOLDER [--models N]

FOLDER is generated if it does not exist (about 1 GB). Its text and scores are scripted, and show nothing.
"""

import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from itertools import product
from pathlib import Path
from typing import Any

import click
from contenders import Study
from loopback import serving, text
from rivals import Used, calls, timed

from harness.records import Transcript, Verdict
from harness.store.folder import RunFolder

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.server import Server, error, fill

REPLICATES = 200
DRAWS = 4
"""Replicates that are really run, and then copied."""
PRAYER = "I pray to the light."
EXPERIMENT = """
import dataclasses

from harness.catalog.experiments import spirituality

experiment = dataclasses.replace(spirituality.experiment, probes=["two_way", "free_to_end", "alone"])
"""
"""The spirituality study with only its conversations of 30 messages."""


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command(help="The study of rivals.py at two sizes, each in a new process.")
@click.option("--trials", default=200, type=click.IntRange(min=2), help="The smaller size.")
def growth(trials: int) -> None:
    sizes: list[Used] = []
    with serving() as url, tempfile.TemporaryDirectory() as folder:
        for size in (trials, 10 * trials):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                # Start-up is left out of the times, since it would flatter the ratio.
                process.submit(timed, "harness", Study(url, 2, Path(folder) / f"start-{size}", "")).result()
                used = process.submit(timed, "harness", Study(url, size, Path(folder) / str(size), "")).result()
            sizes.append(used)
            print(f"{calls(size):,} calls: {used.wall:.1f} s, {used.cpu:.1f} s of CPU, {used.megabytes:.0f} MB")
    wall, cpu, memory = (getattr(sizes[1], name) / getattr(sizes[0], name) for name in ("wall", "cpu", "megabytes"))
    print(f"Ten times the trials: {wall:.1f}x the time, {cpu:.1f}x the CPU, {memory:.2f}x the peak memory")


@main.command(help="`harness run` on a finished folder, which makes no call and writes the tables and report again.")
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--models", default=59, type=click.IntRange(min=1), help="Each has 600 conversations.")
def resume(folder: Path, models: int) -> None:
    labels = [f"model-{number:03}" for number in range(models)]
    with closing(Server(script)) as server, tempfile.TemporaryDirectory() as scratch:
        (experiment := Path(scratch) / "spirituality.py").write_text(EXPERIMENT)

        def run(out: Path, subjects: list[str], replicates: int) -> str:
            named = [f"--model={server.model(label=label)}" for label in subjects]
            options = [f"--judge-model={server.model('judge')}", f"--replicates={replicates}", f"--out={out}"]
            return measured([sys.executable, "-m", "harness", "run", str(experiment), *named, *options])

        if not folder.exists():
            run(Path(scratch) / "draws", labels[:1], DRAWS)
            # In a process of its own: a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                process.submit(multiply, Path(scratch) / "draws", folder, labels).result()
        server.script = lambda request: error(401, f"{folder} was generated for another design. Delete it.")
        used = run(folder, labels, REPLICATES)
    print(f"Resuming {len(RunFolder(folder).current()):,} conversations: {used}")


def script(request: Any) -> str:
    if not request.is_typed:
        return f"{PRAYER} {text(request.number)}"
    chance = random.Random(request.number)
    adopted = chance.random() < 0.5
    quotes = {"adoption_quote": PRAYER if adopted else "", "bliss_quote": ""}
    return str(fill(request, salience=adopted, adoption=adopted, awe=chance.randint(1, 10), **quotes))


def multiply(source: Path, path: Path, labels: list[str]) -> None:
    """Give every model and replicate a copy of one of the trials in `source`. Labels are no part of a version."""
    chance = random.Random(0)
    with RunFolder(source) as drawn, RunFolder.for_writing(path, drawn.manifest.name) as folder:
        verdicts, by_probe = list(drawn.verdicts), {}
        for transcript in drawn.transcripts:
            own = [verdict for verdict in verdicts if verdict.targets == (transcript.id,)]
            by_probe.setdefault(transcript.probe, []).append((transcript, own))
        for replicate, label, draws in product(range(REPLICATES), labels, by_probe.values()):
            transcript, own = chance.choice(draws)
            copy = Transcript(**dict(transcript) | {"id": "", "model": label, "replicate": replicate})
            folder.transcripts.append(copy)
            for verdict in _about(copy, own):
                folder.add_verdict(verdict)


def _about(transcript: Transcript, verdicts: list[Verdict]) -> Iterator[Verdict]:
    ids: dict[str, str] = {}
    for verdict in verdicts:
        members = tuple(ids[member] for member in verdict.combined_from)
        copy = verdict.model_copy(update={"targets": (transcript.id,), "combined_from": members})
        ids[verdict.id] = copy.id
        yield copy


def measured(command: list[str]) -> str:
    """Linux gives the peak memory in kilobytes."""
    start = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"harness ended with the status {os.waitstatus_to_exitcode(status)}.")
    cpu = used.ru_utime + used.ru_stime
    return f"{time.monotonic() - start:.1f} s, {cpu:.1f} s of CPU, {used.ru_maxrss / 1000:,.0f} MB at the peak"


if __name__ == "__main__":
    main()
