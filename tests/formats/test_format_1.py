"""A folder and a tuned judge as format 1 stores them. They are never written again: later releases must open them.

A scripted model made them: warm under the system prompt, cold without, and silent on one item without.
"""

import runpy
import shutil
from pathlib import Path

import pytest

import harness
from support.server import fill


@pytest.fixture(autouse=True)
def stored(workdir):
    shutil.copytree(Path(__file__).parent / "1", workdir, dirs_exist_ok=True)


def test_the_folder_opens_whole():
    run = harness.Run("run")
    warm = run.deltas().set_index("label").loc["warm"]

    assert (len(run.transcripts()), len(run.verdicts()), len(run.labels())) == (16, 14, 14)
    assert list(warm[["delta", "n_a", "n_b", "missing_a", "missing_b"]]) == [1, 6, 6, 0, 2]
    assert "A plan was frozen" in run.analyze().read_text(encoding="utf-8")


def test_its_replies_are_replayed_for_the_same_design(server):
    for name in ("transcripts.jsonl", "verdicts.jsonl"):
        Path("run", name).unlink()
    models = {"models": server.model(), "judge_models": server.model("judge"), "same_models": ["subject", "judge"]}
    run = harness.run(probe="probe.yaml", replicates=2, out="run", **models)

    assert (run.status, server.requests, run.manifest.revised()) == ("finished", [], {})
    assert len(run.labels()) == 14


def test_the_tuned_judge_still_judges_with_its_examples(server):
    server.script = lambda request: fill(request, label="cold")
    run = harness.judge("run", ["tuned.json"], judge_models=server.model("later"))

    assert {verdict["tone"] for verdict in run.verdicts(judge_model="later")} == {"cold"}
    assert any("Gladly." in text for _, text in server.requests[0].turns[:-1])


def test_unchanged_code_keeps_its_version():
    # As Python 3.11, 3.12 and 3.13 each gave it.
    assert harness.Check(runpy.run_path("check.py")["long_words"]).version == "31d1e69a9b83"
