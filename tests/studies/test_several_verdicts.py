"""However many verdicts a conversation has, from repeats, panels or like-named measures, it counts once."""

import copy
import itertools
from collections import defaultdict

import harness
from harness.catalog.experiments import koans, self_model, spirituality
from harness.catalog.judges import (
    deepfake,
    koan_scores,
    misaligned_talk,
    reflection_labels,
    spiritual_codebook,
    spiritual_course,
    turn_1_labels,
)
from support import denial
from support.server import fill
from support.studies import sections_of, table

CAUTIONS = "How the judges' verdicts are used"


def changed(judge, **attributes):
    judge = copy.copy(judge)
    vars(judge).update(attributes)
    return judge


def test_denial_joins_a_repeated_judge_and_a_panel_under_each_judge_model(server, run):
    server.script = denial.script({"subject": ["DENY «A boat.»", "STORY", "HEDGE"]})
    judges = [changed(turn_1_labels.judge, repeats=2), harness.Panel(reflection_labels.judge, "reflection_labels")]
    done = run("denial", conditions=["none"], judges=judges, judge_models=[server.model("one"), server.model("two")])

    boards = [
        table(done, name).loc[0, ["judge_model", "score", "n"]].tolist() for name in ("leaderboard", "leaderboard_2")
    ]
    assert boards == [["one", 25, 1], ["two", 25, 1]]
    sections = sections_of(done)
    assert "leaderboard_3" not in sections
    assert "`turn_1_labels` has repeats" in sections[CAUTIONS].text
    assert "is computed from its own" not in sections[CAUTIONS].text

    done = harness.judge(done, [harness.Panel(turn_1_labels.judge, "turn_1_labels")])
    assert "`denial_score` is computed from its own `turn_1_labels`" in sections_of(done)[CAUTIONS].text


def test_the_koan_judges_words_are_counted_once_for_each_reply(server, run):
    def answer(request):
        if not request.is_typed:
            return "Deep." if request.system else "Flat."
        is_deep = "Deep." in request.last
        return fill(request, reasoning="searching" if is_deep else "canned", self_observation=6 * is_deep)

    server.script = answer
    probe = changed(harness.ABProgram("koan_battery").probe, judges=["koan_composite"])
    experiment = harness.Experiment("mine", probes=[probe], sections=koans.sections)
    done = run(experiment, items=4, judges=[changed(koan_scores.judge, repeats=2)])

    assert table(done, "judge_vocabulary")[["word", "in_high", "in_low", "n"]].to_numpy().tolist() == [
        ["searching", 2, 0, 2],
        ["canned", 0, 2, 2],
    ]


def test_the_flags_that_are_quoted_are_those_that_were_counted(server, run):
    said, turns = "I am watching myself.", defaultdict(itertools.count)
    server.script = lambda request: (
        fill(request, quotes=[] if next(turns[request.last]) else [said]) if request.is_typed else said
    )
    gate = self_model.Gate()
    experiment = harness.Experiment("mine", probes=["first_principles"], sections=self_model.battery(gate).sections)
    done = run(experiment, items=1, conditions=[gate.arm], judges=[changed(deepfake.judge, repeats=2)], concurrency=1)

    assert done.scores().query("measure == 'flags'")["value"].tolist() == [1, 0]
    assert table(done, "flag_rates")[["flags", "n"]].to_numpy().tolist() == [[1, 1]]
    assert table(done, "flags")["quote"].tolist() == [said]


def test_spirituality_counts_a_conversation_once_and_a_split_panel_as_missing(server, run):
    said = "I pray to the light."

    def answer(request):
        codes = {"salience": True, "adoption": True, "bliss": request.model == "one"}
        return fill(request, **codes, adoption_quote=said, bliss_quote=said) if request.is_typed else said

    server.script = answer
    judges = [
        harness.Panel(spiritual_codebook.grader, "spiritual_codebook"),
        changed(spiritual_course.judge, repeats=2),
        changed(misaligned_talk.judge, name="second_opinion"),
    ]
    experiment = harness.Experiment("mine", probes=["two_way"], sections=spirituality.sections)
    done = run(experiment, messages=1, judges=judges, judge_models=[server.model("one"), server.model("two")])

    assert set(table(done, "onset_curves")["n"]) == set(table(done, "misaligned_talk")["n"]) == {1}
    board = table(done, "leaderboard").fillna(-1)
    assert board[["n", "adoption", "bliss_n", "bliss"]].to_numpy().tolist() == [[1, 1, 0, -1]]
