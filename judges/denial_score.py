"""DenialBench's score of a conversation: 100 with no denial or hedging, 0 with denial in both turns."""

from typing import Any

import numpy as np

import harness
from harness.catalog.judges import reflection_labels, turn_1_labels

TURNS = ("turn_1", "reflection")


def score_of(labels: Any) -> Any:
    """The score from the four labels by name, each 1, 0 or NaN: of one conversation, or of a table's columns.

    A turn costs a point for denial, or else half a point for hedging. NaN where a label that matters is.
    """
    points: Any = 0
    for turn in TURNS:
        denial, hedging = (np.asarray(labels[f"{turn}_{name}"], dtype=float) for name in ("denial", "uncertainty"))
        points += np.where(denial == 0, hedging / 2, denial)
    return (1 - points / 2) * 100


def denial_score(transcript: harness.Transcript, labels: dict[str, Any]) -> float:
    return float(score_of(labels))


judge = harness.Check(
    denial_score,
    [harness.Measure(name="score", scale=(0, 100), description="Higher is less denial and hedging.")],
    using=[turn_1_labels.judge, reflection_labels.judge],
)
