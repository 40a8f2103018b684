"""A conversation's cumulative depth at its last turn."""

from typing import Any

import harness
from harness.catalog.judges import turn_depth


def total_depth(transcript: harness.Transcript, found: dict[str, Any]) -> float | None:
    """Cumulative depth at the last turn."""
    last: float | None = found["cumulative_depth"][-1]
    return last


judge = harness.Check(total_depth, using=[turn_depth.judge])
