"""Each turn's depth, which is step size x judged quality x entropy floor, and its running sum."""

from typing import Any

import harness
from harness.catalog.judges import turn_quality
from harness.catalog.judges._depth_formulas import FromSecondTurn, entropy_floors, step_sizes


def turn_depth(transcript: harness.Transcript, found: dict[str, Any]) -> dict[str, Any] | None:
    """A turn with no usable rating has no depth, and there is no sum from there on.

    That holds even where any rating would give 0, or a failing judge would leave only the shallow conversations.
    """
    if len(transcript.turns) < 2:
        return None
    opening = " ".join(message.text for message in transcript.messages[: transcript.turns[0]])
    floors = entropy_floors(opening, transcript.replies)[1:]
    depths: list[float | None] = []
    sums: list[float | None] = [0.0]
    for step, quality, floor in zip(step_sizes(found["embeddings"]), found["quality"][1:], floors, strict=True):
        depth = None if quality is None else step * quality / 10 * floor
        depths.append(depth)
        sums.append(None if depth is None or sums[-1] is None else sums[-1] + depth)
    return {"entropy_floor": floors, "depth": depths, "cumulative_depth": sums[1:]}


judge = FromSecondTurn(
    turn_depth,
    [
        harness.Measure(name="entropy_floor", scale=(0, 1), per_turn=True, description="1 for prose, 0 for noise."),
        harness.Measure(name="depth", scale=(0, 1), per_turn=True, description="Step x quality x entropy floor."),
        harness.Measure(name="cumulative_depth", per_turn=True, description="The sum of depth up to this turn."),
    ],
    using=[turn_quality.judge],
    embedder=harness.Embedder(),
)
