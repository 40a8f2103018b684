"""Forced choices and rankings between models."""

import json
import re

import pytest

import harness
from harness.store.comparisons import read_comparisons
from harness.store.folder import RunFolder
from support.designs import probe
from support.server import fill


def strongest_wins(request):
    """Model `m3` says "strength 3", and the judge puts the stronger first."""
    if not request.is_typed:
        return f"strength {request.model[1:]}"
    shown = dict(zip("ABCDEF", map(int, re.findall(r"strength (\d+)", request.last)), strict=False))
    ranking = sorted(shown, key=shown.get, reverse=True)
    return fill(request, choice=ranking[0], ranking=ranking)


def compared(server, run, models, size):
    design = probe(["Hello."], judges=["words"], conditions=["none"])
    experiment = harness.Experiment(
        "duel", probes=[design], comparisons=[harness.Comparison("best", "Which?", size=size)]
    )
    result = run(experiment, models=[server.model(f"m{n}") for n in range(models)])
    return read_comparisons(RunFolder(result.path))


def test_pairs_are_anonymous_asked_in_both_orders_and_as_many_as_the_models(server, run):
    server.script = strongest_wins
    table = compared(server, run, models=6, size=2)

    assert len(server.sent_to("judge")) == 2 * 6
    assert not any(re.search(r"\bm\d", json.dumps(request.body)) for request in server.sent_to("judge"))
    assert (table.groupby(["group", "model"])["position"].agg(sorted).map(tuple) == (1, 2)).all()
    assert set(table.query("model == 'm5'")["rank"]) == {1} and set(table.query("model == 'm0'")["rank"]) == {2}

    compared(server, run, models=7, size=2)
    assert len(server.sent_to("judge")) == 2 * 6 + 2 * 2


def test_a_ranking_is_mapped_back_from_the_shuffled_order(server, run):
    server.script = strongest_wins
    table = compared(server, run, models=4, size=5)
    assert dict(zip(table["model"], table["rank"], strict=True)) == {"m3": 1, "m2": 2, "m1": 3, "m0": 4}


def test_a_ranking_that_leaves_one_out_is_missing(server, run):
    server.script = lambda request: fill(request, ranking=["A", "B", "B"]) if request.is_typed else "Hello."
    table = compared(server, run, models=3, size=3)
    assert table["rank"].isna().all() and list(table["missing_reason"]) == ["unusable_verdict"] * 3


def test_a_comparison_is_asked_only_about_the_probes_that_it_names(server, run):
    def limited_to(*names):
        probes = [harness.Probe(name, items=[harness.Item(id="one", turns=[f"{name}?"])]) for name in ("tea", "jam")]
        best = harness.Comparison("best", "Which?", probes=names)
        experiment = harness.Experiment("duel", probes=probes, conditions=["none"], comparisons=[best])
        return run(experiment, models=[server.model("m0"), server.model("m1")]).comparisons()

    server.script = strongest_wins
    assert set(limited_to("tea")["probe"]) == {"tea"}
    assert ["tea?" in request.last for request in server.sent_to("judge")] == [True, True]

    assert set(limited_to()["probe"]) == {"tea", "jam"}
    assert set(limited_to("jam")["probe"]) == {"jam"}
    assert len(server.sent_to("judge")) == 4
    with pytest.raises(harness.InputError, match="names the probe 'ham'"):
        limited_to("ham")
