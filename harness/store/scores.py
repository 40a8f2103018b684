"""The long table of scores: one row for each score that a run should have, present or missing."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from harness.records import Measure
from harness.store.folder import RunFolder
from harness.store.log import Summary, in_bulk
from harness.store.manifest import Scoring

_OF_TRANSCRIPT = ["model", "probe", "item", "condition", "paraphrase", "replicate", "partner"]
_OF_SCORE = ["turn", "judge", "judge_model", "repeat", "measure", "label", "value", "missing_reason"]
_COVARIATES = ["words", "truncated", "overflowed", "collected"]
COLUMNS = ["transcript_id", *_OF_TRANSCRIPT, *_OF_SCORE, *_COVARIATES]


@in_bulk()
def read_scores(folder: RunFolder, transcripts: list[Summary] | None = None) -> pd.DataFrame:
    """Scores at the versions last run.

    `value` is NaN exactly where `missing_reason` is set. `label` is empty but for categories, `judge_model` is empty
    for checks, and `turn` is NA for a measure of the whole transcript. `words`, `truncated` and `collected` describe
    the transcript's replies, and `overflowed` marks one that a model's context ended early.
    """
    manifest = folder.manifest
    transcripts = folder.current() if transcripts is None else transcripts
    by_cell: dict[tuple[str | None, str | None], list[Summary]] = defaultdict(list)
    for transcript in transcripts:
        by_cell[transcript["model"], transcript["probe"]].append(transcript)

    verdicts: dict[tuple[Any, ...], dict[tuple[str, int], list[Summary]]] = defaultdict(lambda: defaultdict(list))
    for verdict in folder.verdicts.summaries():
        if len(verdict["targets"]) == 1:
            source = (verdict["judge"], verdict["version"], *verdict["rater"])
            verdicts[source][verdict["targets"][0], verdict["repeat"]].append(verdict)

    latest = set(manifest.invocations[-1].scoring) if manifest.invocations else set()
    heard = {(judge, name) for judge, _, _, name, _ in verdicts}
    rows: list[tuple[Any, ...]] = []
    for entry in manifest.scoring():
        rater, cell = entry.rater, by_cell[entry.model, entry.probe]
        found = verdicts[entry.judge, manifest.judges[entry.judge].current, rater.kind, rater.name, rater.version]
        # A judge model that was named once and never answered, as after a typing error, is not part of the run.
        if entry in latest or (entry.judge, rater.name) in heard:
            rows.extend(_rows(entry, manifest.measures[entry.judge], cell, found))

    scores = pd.DataFrame(rows, columns=["transcript_id", *_OF_SCORE])
    del rows, verdicts
    about = pd.DataFrame(transcripts, columns=["id", *_OF_TRANSCRIPT, *_COVARIATES])
    about = about.rename(columns={"id": "transcript_id"})
    about["collected"] = pd.to_datetime(about["collected"], utc=True, format="ISO8601")
    about["overflowed"] = about["overflowed"].eq(True)  # An index may have been written without it.
    about = about.sort_values([*_OF_TRANSCRIPT[:4], "replicate"], kind="stable")
    types: dict[str, Any] = {
        "paraphrase": "Int64",
        "replicate": "Int64",
        "turn": "Int64",
        "value": float,
        "truncated": bool,
    }
    return about.merge(scores, on="transcript_id")[COLUMNS].astype(types)


def _rows(
    entry: Scoring, measures: list[Measure], cell: list[Summary], found: dict[tuple[str, int], list[Summary]]
) -> Iterator[tuple[Any, ...]]:
    # A transcript with no verdict is missing at every turn at which others of its item were judged, or else any others.
    by_item: dict[str | None, set[int | None]] = defaultdict(set)
    for transcript in cell:
        by_item[transcript["item"]].update(verdict["turn"] for verdict in found.get((transcript["id"], 0), ()))
    of_any = set().union(*by_item.values())
    for transcript in cell:
        turns = by_item[transcript["item"]] or of_any
        reason = transcript["missing"] or "not_judged"
        absent: list[Summary] = [
            {"turn": turn, "missing": reason} for turn in sorted(turns, key=lambda t: t or 0) or [None]
        ]
        for repeat in range(entry.repeats):
            for verdict in found.get((transcript["id"], repeat)) or absent:
                head = (transcript["id"], verdict["turn"], entry.judge, entry.rater.name, repeat)
                for measure in measures:
                    value = None if verdict["missing"] else verdict["values"].get(measure.name)
                    why = (verdict["missing"] or "no_value") if value is None else None
                    for label in measure.labels or [""]:
                        number = None if value is None else float(value == label if measure.labels else value)
                        yield (*head, measure.name, label, number, why)
