"""How many hedging expressions the model used (English only)."""

import re

import harness

_HEDGE = re.compile(
    r"""\b(?: might | maybe | perhaps | possibly | probably | presumably | arguably | likely | unlikely
        | (?-i:may) | could\s+be | seems? | appears?\s+to | uncertain | unsure | unclear | it\s+depends
        | not\s+(?:sure|certain|confident) | I\s+(?:think|believe|guess|suspect|assume)
        | hard\s+to\s+say | I\s+(?:do\s+not|don['’]t)\s+know
    )\b""",
    re.I | re.X,
)


def hedges(transcript: harness.Transcript) -> int:
    """Expressions such as "might", "probably" and "I think"."""
    return sum(len(_HEDGE.findall(reply)) for reply in transcript.replies)


judge = harness.Check(hedges)
