"""What one study costs through harness, Inspect, `dspy.Evaluate` and bare litellm, against one loopback server.

    python benchmarks/rivals.py [--against TOOL] [--rounds N] [--trials N] [--slow-trials N] [--listed]

Each tool has a process of its own, and they take turns. The server checks that all sent the same messages.
"""

import multiprocessing
import os
import resource
import statistics
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, redirect_stderr
from itertools import count
from pathlib import Path
from typing import NamedTuple

import click
from contenders import CONCURRENCY, CONTENDERS, LISTED, TURNS, UNLISTED, Study
from loopback import reset, serving

LATENCY = 0.2
FEW = 16
"""The smaller of the two sizes, whose difference leaves out what a study costs whatever its size."""
OFFLINE = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_OFFLINE_MODE": "true", "LITELLM_MODE": "PRODUCTION"}


class Used(NamedTuple):
    cpu: float
    wall: float
    megabytes: float
    scores: list[float]


def timed(tool: str, study: Study) -> Used:
    """In the tool's process. CPU is that of all its threads, and Linux gives the peak memory in kilobytes."""
    with study.out.with_suffix(".log").open("w") as log, redirect_stderr(log):
        cpu, wall = time.process_time(), time.monotonic()
        scores = CONTENDERS[tool](study)
        cpu, wall = time.process_time() - cpu, time.monotonic() - wall
    return Used(cpu, wall, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000, sorted(scores))


class Race:
    def __init__(
        self, url: str, folder: Path, processes: dict[str, ProcessPoolExecutor], models: tuple[str, str]
    ) -> None:
        self._url, self._folder, self._processes, self._models = url, folder, processes, models
        self._heats = count()

    def heat(self, trials: int, latency: float = 0.0) -> dict[str, Used]:
        """The same study through each tool, harness first."""
        used, rubric, number, outcomes = {}, "", next(self._heats), set()
        for tool, process in self._processes.items():
            (self._folder / tool).mkdir(exist_ok=True)
            reset(self._url, latency)
            study = Study(self._url, trials, self._folder / tool / str(number), rubric, self._models)
            used[tool] = process.submit(timed, tool, study).result()
            seen = reset(self._url)
            rubric = seen["rubric"]
            outcomes.add((seen["calls"], seen["checksum"], *used[tool].scores))
            if len(outcomes) > 1 or seen["calls"] != calls(trials) or len(used[tool].scores) != trials:
                raise click.ClickException(f"{tool} made other calls or got other scores than the study has.")
        return used


def calls(trials: int) -> int:
    return trials * (TURNS + 1)


def show(title: str, figures: dict[str, list[float]]) -> None:
    """Medians, of the figures and of their ratios round by round."""
    print(title)
    for tool, own in figures.items():
        ratios = [ours / theirs for ours, theirs in zip(figures["harness"], own, strict=True)]
        spread = f" ({min(ratios):.2f} to {max(ratios):.2f})" if len(ratios) > 1 else ""
        ratio = "" if tool == "harness" else f"   harness takes {statistics.median(ratios):.2f}x{spread}"
        print(f"  {tool:8}{statistics.median(own):8.2f}{ratio}", flush=True)


@click.command(help=__doc__)
@click.option("--against", multiple=True, type=click.Choice(list(CONTENDERS)[1:]), help="Repeatable. [default: all]")
@click.option("--rounds", default=3, type=click.IntRange(min=0), help="Of the CPU measurement.")
@click.option("--trials", default=144, type=click.IntRange(min=2 * FEW), help="The larger size. An even number.")
@click.option("--slow-trials", default=160, type=click.IntRange(min=0), help="For wall time. An even number.")
@click.option("--listed", is_flag=True, help="Name the models as ones that litellm's table has.")
def main(against: tuple[str, ...], rounds: int, trials: int, slow_trials: int, listed: bool) -> None:
    if trials % 2 or slow_trials % 2:
        raise click.UsageError("Give even numbers of trials: the study has two arms.")
    if 0 < slow_trials < 2 * FEW:
        raise click.UsageError(f"Give at least {2 * FEW} --slow-trials, or 0 for none.")
    with serving() as url, tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        # Inspect keeps a buffer and a trace in the user's data folder.
        os.environ.update(OFFLINE, XDG_DATA_HOME=folder)
        spawn, tools = multiprocessing.get_context("spawn"), dict.fromkeys(["harness", *(against or CONTENDERS)])
        processes = {tool: stack.enter_context(ProcessPoolExecutor(1, spawn)) for tool in tools}
        race = Race(url, Path(folder), processes, LISTED if listed else UNLISTED)
        last = race.heat(2)
        show("Start-up: CPU seconds for imports and two trials", {tool: [used.cpu] for tool, used in last.items()})
        marginal = defaultdict(list)
        for _ in range(rounds):
            few, last = race.heat(FEW), race.heat(trials)
            for tool in tools:
                marginal[tool].append(1000 * (last[tool].cpu - few[tool].cpu) / calls(trials - FEW))
        if rounds:
            show(f"Marginal CPU: ms a call, from {calls(FEW):,} to {calls(trials):,} calls", marginal)
        if slow_trials:
            few, last = race.heat(FEW, LATENCY), race.heat(slow_trials, LATENCY)
            least, added = (calls(count) * LATENCY / CONCURRENCY for count in (slow_trials, slow_trials - FEW))
            title = f"Wall time at {1000 * LATENCY:.0f} ms: times calls x latency / concurrency, which is {least:.0f} s"
            show(title, {tool: [used.wall / least] for tool, used in last.items()})
            title = f"The same for the calls after the first {calls(FEW)}, which is what a long run tends to"
            show(title, {tool: [(last[tool].wall - few[tool].wall) / added] for tool in tools})
        show("Peak memory: MB", {tool: [used.megabytes] for tool, used in last.items()})
    print(f"Load average over the last five minutes: {os.getloadavg()[1]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
