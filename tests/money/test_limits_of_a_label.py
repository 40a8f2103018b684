"""Mistakes and stalls that would otherwise spend a budget or hold up a run."""

import pytest

import harness
from harness.store.folder import RunFolder
from support.designs import probe
from support.server import Answer, error, plain


def test_a_subjects_price_holds_when_its_label_is_the_judge_too(server, run):
    server.script = lambda request: Answer(plain(request), usage=(20, 100))
    written = server.model("gpt-4o-mini")
    priced = harness.Model(**{**dict(harness.Model.model_validate(written)), "price": "100,100", "max_tokens": 100})
    result = run(probe=probe(["Hi."], judges=["words"]), models=priced, judge_models=written, replicates=5, budget=0.05)
    assert result.status == "unfinished" and 0 < len(server.requests) * 120 * 100 / 1e6 <= 0.05

    judged = run(probe=probe(["Hi."]), models=priced, judge_models=written, out="judged")
    assert sum(tally.cost for tally in RunFolder(judged.path).tallies()) == pytest.approx(4 * 120 * 100 / 1e6)


def test_a_key_with_a_line_break_is_refused_before_anything_is_reserved(server, run, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-from-windows\r")
    with pytest.raises(harness.InputError, match="OPENAI_API_KEY holds a line break") as refusal:
        run(probe=probe())
    assert "sk-from" not in str(refusal.value) and server.requests == []


def test_a_request_that_is_rejected_three_times_is_an_outcome(server, run):
    server.script = lambda r: error(400, "Invalid prompt.") if r.last == "Second turn." and r.system else plain(r)
    statuses = [run(probe=probe(judges=["words"])).status for _ in range(4)]
    assert statuses == ["unfinished", "unfinished", "finished", "finished"]
    assert sum(r.last == "Second turn." and bool(r.system) for r in server.requests) == 3
