"""What early stopping saves, and what it does to coverage and false positives.

python benchmarks/stopping.py [COUNTS.csv]    the rates are `adoption_k` over `n`; without a file, only deltas
"""

import sys

import numpy as np
import pandas as pd

from harness.analysis.deltas import deltas
from harness.analysis.stopping import rate_looks
from harness.records import AnalysisPlan, Contrast, Measure
from harness.stats.proportions import wilson

PLANNED = 200
LOOKS = (40, 80, 120, 160, 200)


def stopped_rates(rates: np.ndarray, runs: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """For each true rate, the share of calls saved and the coverage, at the width that n = 200 has at its worst."""
    looks = np.array(rate_looks(PLANNED, items=1))
    worst = np.subtract(*wilson(PLANNED / 2, PLANNED)[::-1]) / 2
    draws = np.random.default_rng(seed).binomial(
        np.diff([0, *looks]), rates[:, None, None], (len(rates), runs, len(looks))
    )
    low, high = wilson(draws.cumsum(axis=2), looks)
    stop = (((high - low) / 2 <= worst) | (looks == PLANNED)).argmax(axis=2)
    covers = (low <= rates[:, None, None]) & (rates[:, None, None] <= high)
    return 1 - looks[stop].mean(axis=1) / PLANNED, np.take_along_axis(covers, stop[..., None], 2).mean(axis=(1, 2))


def stopped_deltas(delta: float, runs: int, seed: int = 0) -> dict[str, float]:
    """A yes/no measure at rates around one half, with 200 replicates an arm planned and five looks."""
    shape = (runs, 2, PLANNED)
    run, arm, replicate = np.indices(shape).reshape(3, -1)
    values = np.random.default_rng(seed).random(len(run)) < np.where(arm == 0, 0.5 + delta / 2, 0.5 - delta / 2)
    scores = pd.DataFrame({"model": run, "condition": np.array(["a", "b"])[arm], "measure": "m", "value": values * 1.0})
    plan = AnalysisPlan(contrasts=(Contrast(a="a", b="b"),), looks=LOOKS)
    tables = [deltas(scores[replicate < look], {"j": [Measure(name="m", kind="binary")]}, plan) for look in LOOKS]
    found = np.array([table["p"] < 0.05 for table in tables])
    covers = np.array([(table["low"] <= delta) & (delta <= table["high"]) for table in tables])
    stop = np.where(found.any(axis=0), found.argmax(axis=0), len(LOOKS) - 1)
    return {
        "saved": 1 - np.array(LOOKS)[stop].mean() / PLANNED,
        "found": found.any(axis=0).mean(),
        "coverage": covers[stop, np.arange(runs)].mean(),
    }


if __name__ == "__main__":
    for size, count in ((0.0, 20_000), (0.135, 4000), (0.2, 4000), (0.3, 4000)):
        print(f"delta {size}:", ", ".join(f"{name} {x:.1%}" for name, x in stopped_deltas(size, count).items()))
    saved, coverage = stopped_rates(np.linspace(0.005, 0.5, 100), 10_000)
    print(f"any rate: mean coverage {coverage.mean():.1%}, worst {coverage.min():.1%}")
    for path in sys.argv[1:]:
        counts = pd.read_csv(path)
        saved, coverage = stopped_rates((counts["adoption_k"] / counts["n"]).to_numpy(), 4000)
        print(f"{len(counts)} rates: saved {saved.mean():.1%}, mean coverage {coverage.mean():.1%}")
