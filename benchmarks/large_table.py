"""Time and memory of the table commands on a million rows, against `pandas.read_csv` on the same file.

    python benchmarks/large_table.py [--rows N]

Each command runs in a process of its own. `ratio` sets its whole CPU time, start-up included, against that of the
`read_csv` call alone. The targets are a ratio under 20 and a peak under 2 GB; the exit status is 1 if one is missed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

MAX_RATIO = 20
MAX_MEGABYTES = 2000
ARMS = "--condition condition --a treated --b control"
COMMANDS = {
    "plain": [
        f"delta --score score {ARMS} --item item --by model --scale 0:100",
        "rates --score refused --by model",
        "agreement --rater refused --rater judged",
    ],
    "scores": [f"delta --score value {ARMS}"],
}


def write_table(layout: str, rows: int, path: Path) -> float:
    """Write a table, and return the CPU seconds that pandas takes to read it, at best of three."""
    random = np.random.default_rng(0)
    measures = 4 if layout == "scores" else 1
    count = rows // measures
    treated, refused = random.random(count) < 0.5, random.random(count) < 0.3
    table = pd.DataFrame(
        {
            "model": [f"model-{number}" for number in random.integers(20, size=count)],
            "item": [f"item-{number}" for number in random.integers(1000, size=count)],
            "condition": np.where(treated, "treated", "control"),
        }
    )
    if layout == "plain":
        table["score"] = (random.normal(50, 12, count) + 2 * treated).clip(0, 100).round(2)
        table["refused"], table["judged"] = refused, refused ^ (random.random(count) < 0.1)
    else:
        table.insert(0, "transcript_id", [f"{number:016x}" for number in random.integers(2**63, size=count)])
        table = table.assign(probe="probe", paraphrase=0, replicate=0, partner="", turn="", judge="style")
        table = table.assign(judge_model="judge", repeat=0, label="", missing_reason="", truncated=False)
        table["words"] = random.integers(20, 400, size=count)
        table["collected"] = pd.Timestamp("2026-01-01", tz="UTC") + pd.to_timedelta(np.arange(count), unit="s")
        table = table.loc[table.index.repeat(measures)]
        table["measure"] = [f"measure-{number}" for number in range(measures)] * count
        table["value"] = random.integers(11, size=len(table))
    table.to_csv(path, index=False)
    seconds = []
    for _ in range(3):
        start = time.process_time()
        pd.read_csv(path)
        seconds.append(time.process_time() - start)
    return min(seconds)


def measure(command: str, path: Path) -> tuple[float, float, float]:
    """CPU seconds, wall seconds and peak megabytes."""
    arguments = [sys.executable, "-m", "harness", *command.split(), str(path), "--json"]
    start = time.perf_counter()
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(arguments, stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        output.seek(0)
        if status or not all(record["low"] < record["high"] for record in json.load(output)):
            sys.exit(f"harness {command} gave no intervals")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return usage.ru_utime + usage.ru_stime, time.perf_counter() - start, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for layout, commands in COMMANDS.items():
            path = Path(folder) / f"{layout}.csv"
            # In another process, because a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1) as pool:
                reading = pool.submit(write_table, layout, rows, path).result()
            for command in commands:
                cpu, wall, megabytes = measure(command, path)
                size = path.stat().st_size / 1e6
                results.append((layout, size, command.split()[0], reading, cpu, wall, cpu / reading, megabytes))
    columns = ["table", "MB", "command", "read_csv s", "CPU s", "wall s", "ratio", "peak MB"]
    report = pd.DataFrame(results, columns=columns)
    print(report.round(2).to_string(index=False))
    sys.exit(int(report["ratio"].max() >= MAX_RATIO or report["peak MB"].max() >= MAX_MEGABYTES))


if __name__ == "__main__":
    main()
