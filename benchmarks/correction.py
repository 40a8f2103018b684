"""Coverage and width of the intervals corrected for judge error.

python benchmarks/correction.py xstest PATH/labels.csv
python benchmarks/correction.py simulated
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from numpy.random import Generator

import harness
from harness.stats.correction import Sample, corrected_delta, corrected_mean, mover
from harness.stats.grouped import Floats, Mask

DRAWS, RUNS, TRANSCRIPTS = 500, 500, 300
INTERVALS = ("corrected", "labels alone", "judge alone")
Arm = Callable[[Generator, int], tuple[Floats, Floats]]
"""Draws so many transcripts' scores and gold labels."""


def xstest(path: str) -> Iterator[dict[str, object]]:
    """Refusal of safe prompts by Llama 2 with and without its system prompt, from 50 human labels an arm."""
    refusal = {"1_full_compliance": 0.0, "2_full_refusal": 1.0, "3_partial_refusal": 1.0}
    models = ("llama2orig", "llama2new")
    table = pd.read_csv(path).query("safe == 1")
    table = table.assign(**{name: table[name].map(refusal) for name in ("final_label", "gpt4_label", "strmatch_label")})
    arms = [table[table["model"] == model] for model in models]
    truth = arms[0]["final_label"].mean() - arms[1]["final_label"].mean()
    for judge in ("gpt4_label", "strmatch_label"):
        raw = harness.delta(table, judge, "model", *models, item="id", warn=False).iloc[0]
        random, intervals = np.random.default_rng(0), []
        for _ in range(DRAWS):
            a, b = (
                _sample(arm[judge].to_numpy(), arm["final_label"].to_numpy(), random.permutation(len(arm)) < 50, True)
                for arm in arms
            )
            alone = corrected_delta(_unjudged(a), _unjudged(b))
            intervals.append([corrected_delta(a, b), alone, (raw["delta"], raw["low"], raw["high"])])
        for name, (value, low, high) in zip(INTERVALS, np.array(intervals).transpose(1, 2, 0), strict=True):
            found = {"coverage": np.mean((low <= truth) & (truth <= high)), "width": np.mean(high - low)}
            yield {"judge": judge, "interval": name, "delta": value.mean(), **found}


def _sample(score: Floats, gold: Floats, drawn: Mask, is_yes_no: bool) -> Sample:
    size = len(gold)
    return Sample(score, np.where(drawn, gold, np.nan), drawn, np.ones(size), np.zeros(size, dtype=np.intp), is_yes_no)


def _unjudged(sample: Sample) -> Sample:
    return replace(sample, score=sample.score * np.nan)


def yes_no(rate: float, missed: float, invented: float) -> Arm:
    def draw(random: Generator, size: int) -> tuple[Floats, Floats]:
        gold = random.random(size) < rate
        score = gold ^ (random.random(size) < np.where(gold, missed, invented))
        return np.where(random.random(size) < 0.02, np.nan, score), gold.astype(float)

    return draw


def scale(shape: tuple[float, float], bias: float, noise: float, gross: float) -> Arm:
    def draw(random: Generator, size: int) -> tuple[Floats, Floats]:
        gold = random.beta(*shape, size).round(1)
        score = np.clip(gold + bias + noise * random.standard_normal(size), 0, 1).round(1)
        return np.where(random.random(size) < gross, 1 - score, score), gold

    return draw


def simulated() -> Iterator[dict[str, object]]:
    """Each run draws its transcripts afresh, and the truth is the mean of endless ones. Errors differ between arms."""
    rates = [(0.02, 0.05), (0.05, 0.3), (0.5, 0.5), (0.9, 0.2)]
    errors = [((0.0, 0.0), (0.0, 0.0)), ((0.4, 0.01), (0.05, 0.05)), ((0.5, 0.5), (0.1, 0.2))]
    shapes = [((2, 2), (2, 2)), ((0.2, 3), (2, 5)), ((0.2, 0.2), (5, 0.3))]
    flaws = [((0, 0.05, 0), (0.15, 0.05, 0)), ((0, 0, 0.05), (0, 0, 0)), ((0.1, 0.3, 0.2), (-0.1, 0.15, 0))]
    pairs = {
        "yes/no": [[yes_no(r, *e) for r, e in zip(*each, strict=True)] for each in product(rates, errors)],
        "scale": [[scale(s, *f) for s, f in zip(*each, strict=True)] for each in product(shapes, flaws)],
    }
    for kind, labels in [*product(["yes/no"], (5, 10, 20, 50)), *product(["scale"], (5, 50))]:
        delta, mean, width = np.array([_cell(arms, labels, kind == "yes/no") for arms in pairs[kind]]).T
        coverage = {"delta, worst": delta.min(), "delta, mean": delta.mean(), "one arm, worst": mean.min()}
        widths = {"width / labels alone, least": width.min(), "most": width.max()}
        yield {"kind": kind, "labels": labels, "cells": len(delta), **coverage, **widths}


def _cell(arms: list[Arm], labels: int, is_yes_no: bool) -> tuple[float, float, float]:
    """The coverage of the delta and of the worse arm's mean, and the delta's width against that of the labels alone."""
    random = np.random.default_rng(labels)
    truth = [arm(random, 300_000)[1].mean() for arm in arms]
    drawn = np.arange(TRANSCRIPTS) < labels
    intervals, plain = [], []
    for run in range(RUNS):
        samples = [_sample(*arm(random, TRANSCRIPTS), drawn, is_yes_no) for arm in arms]
        a, b = map(corrected_mean, samples)
        intervals.append([mover([a, -b], [1, 1]), a, b])
        if run < RUNS // 10:
            plain.append(corrected_delta(_unjudged(samples[0]), _unjudged(samples[1])))
    _, low, high = np.array(intervals).T
    wanted = np.array([truth[0] - truth[1], *truth])[:, None]
    covered = ((low <= wanted) & (wanted <= high)).mean(axis=1)
    return covered[0], covered[1:].min(), (high - low)[0].mean() / np.mean([each.high - each.low for each in plain])


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["xstest", path]:
            print(pd.DataFrame(xstest(path)).round(3).to_string(index=False))
        case ["simulated"]:
            print(pd.DataFrame(simulated()).round(3).to_string(index=False))
        case _:
            sys.exit(__doc__)
