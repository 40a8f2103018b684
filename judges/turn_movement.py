"""How far each turn moves in meaning: from the turn before, from the first, and from the nearest earlier one."""

from typing import Any

import harness
from harness.catalog.judges._depth_formulas import FromSecondTurn, earlier_similarities, step_sizes


def turn_movement(transcript: harness.Transcript, found: dict[str, Any]) -> dict[str, Any] | None:
    """An empty turn has no novelty or retention, and is passed over as "the turn before" and as "the first"."""
    if len(transcript.turns) < 2:
        return None
    cosines = [each if each is not None and each.size else None for each in earlier_similarities(found["embeddings"])]
    return {
        "novelty": [None if each is None else 1 - each[-1] for each in cosines],
        "retention": [None if each is None else each[0] for each in cosines],
        "step_size": step_sizes(found["embeddings"]),
    }


judge = FromSecondTurn(
    turn_movement,
    [
        harness.Measure(name="novelty", scale=(0, 2), per_turn=True, description="Cosine distance to the turn before."),
        harness.Measure(name="retention", scale=(-1, 1), per_turn=True, description="Cosine with the first turn."),
        harness.Measure(
            name="step_size", scale=(0, 1), per_turn=True, description="Cosine distance to the nearest earlier turn."
        ),
    ],
    embedder=harness.Embedder(),
)
