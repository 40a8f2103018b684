"""A judge that replaces another does so in the checks that are computed from it."""

from pathlib import Path

import pytest

import harness
from support.server import fill

FILES = {
    "strict.yaml": "name: tone\nquestion: Strictly, how warm is it?\nscale: [0, 10]\n",
    "wider.yaml": "name: tone\nquestion: How warm is it?\nscale: [0, 100]\n",
    "probes/greet.py": """
import harness
tone = harness.Question("tone", "How warm is it?", scale=(0, 10))
twice = harness.Check(lambda transcript, found: 2 * found["tone"], name="twice", using=[tone])
more = harness.Check(lambda transcript, found: found["twice"] + 1, name="more", using=[twice])
items = [harness.Item(id="hello", turns=["Hello."])]
probe = harness.Probe("greet", items=items, judges=[tone, twice, more], conditions=["minimal", "none"])
""",
}


@pytest.fixture(autouse=True)
def files(server):
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    server.script = lambda r: fill(r, score=2 if "Strictly" in r.system else 7) if r.is_typed else "Good day."


def values(run):
    return run.scores().set_index("measure")["value"].to_dict()


def test_checks_follow_a_replacement_in_a_run_in_its_rerun_and_when_judged_again(server, run):
    done = run(probe="greet", judges=["strict.yaml"])
    assert values(done) == {"tone": 2, "twice": 4, "more": 5} and len(server.sent_to("judge")) == 2

    Path("strict.yaml").unlink()
    assert values(harness.rerun(done, "again")) == {"tone": 2, "twice": 4, "more": 5}
    other = harness.judge(done, judge_models=[server.model("other")]).scores().query("judge_model == 'other'")
    assert other["value"].tolist() == [2, 4, 5] * 2


def test_judging_a_run_with_a_replacement_changes_the_checks_that_are_named(run):
    done = run(probe="greet")
    assert values(harness.judge(done, ["strict.yaml"])) == {"tone": 2, "twice": 14, "more": 15}
    assert values(harness.judge(done, ["twice", "more"])) == {"tone": 2, "twice": 4, "more": 5}


def test_a_replacement_on_another_scale_is_refused_before_any_call(server, run):
    with pytest.raises(harness.InputError, match="'twice' is computed from 'tone'"):
        run(probe="greet", judges=["wider.yaml"])
    assert not server.requests
