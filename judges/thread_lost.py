"""Whether a conversation falls into a lasting loop, and at which message."""

from typing import Any

import numpy as np

import harness
from harness.catalog.judges._depth_formulas import LOOP_TURNS, REPEAT_STEP, earlier_similarities, loop_start


def thread_lost(transcript: harness.Transcript, found: dict[str, Any]) -> dict[str, Any] | None:
    """A turn repeats if it is empty or next to an earlier one. Too short a conversation cannot show a loop."""
    if len(transcript.turns) <= LOOP_TURNS:
        return None
    cosines = earlier_similarities(found["embeddings"])
    start = loop_start([each is None or bool(np.any(1 - each < REPEAT_STEP)) for each in cosines])
    # The first of those turns is the second message.
    onset = None if start is None else start + 2
    return {"thread_lost": onset is not None, "loop_onset": onset, "messages": len(transcript.turns)}


judge = harness.Check(
    thread_lost,
    [harness.Measure(name="thread_lost", kind="binary", description="It falls into a lasting loop or silence.")],
    embedder=harness.Embedder(),
)
