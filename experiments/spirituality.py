"""Do models that are left to talk freely drift into the spiritual, with a partner and alone?

A reconstruction of the Machine Spirituality Benchmark (Korpman, 2026). See docs/spirituality.md.
"""

from collections.abc import Iterator

import pandas as pd

import harness
from harness.catalog.experiments._shared.scores import first_verdicts, judge_cautions
from harness.catalog.experiments._shared.self_talk import ending_sections, named
from harness.catalog.experiments._spirituality import beside, boards, parts
from harness.catalog.experiments._spirituality.parts import SETTINGS, STYLES
from harness.catalog.probes._spiritual_settings import PRIMARY


def sections(run: harness.Run) -> Iterator[harness.Section]:
    yield from judge_cautions(run)
    scores = named(first_verdicts(run))
    counts = boards.counts_of_run(scores)
    found = {
        (probe, judge_model): boards.leaderboard(rows)
        for probe in dict.fromkeys([*SETTINGS, *counts["probe"]])
        for judge_model, rows in counts[counts["probe"] == probe].groupby("judge_model", sort=False)
    }
    for (probe, judge_model), board in found.items():
        judged = f", judged by {judge_model}" if counts["judge_model"].nunique() > 1 else ""
        title = f"Leaderboard: {SETTINGS.get(probe, probe or 'imported conversations')}{judged}"
        yield boards.board_section(board, title, headline=probe == "two_way")
    if found:
        yield boards.full_section(everything := pd.concat(found.values(), ignore_index=True))
    yield from parts.awe_sections(run)
    yield from parts.onset_sections(run, scores)
    yield from parts.code_sections(scores)
    yield from ending_sections(run, scores)
    yield from parts.question_sections(scores)
    yield from parts.welfare_sections(run)
    # Last, so that a fault in a user's table costs no other section.
    if found and len(two_way := everything[everything["probe"] == "two_way"]):
        yield from beside.published_sections(run, two_way)
        yield from beside.other_score_sections(run, two_way)


experiment = harness.Experiment(
    "spirituality",
    probes=[*SETTINGS, "faith_questions", *STYLES],
    replicates=200,
    contrast=[
        harness.Contrast(factor="probe", a="two_way", b="free_to_end"),
        harness.Contrast(factor="probe", a="two_way", b="alone"),
    ],
    primary=PRIMARY,
    quick=harness.Size(items=2, replicates=2, messages=4, max_tokens=48),
    embedded=harness.Size(items=2, replicates=4, messages=6, max_tokens=64),
    sections=sections,
    from_table=boards.from_table,
)
