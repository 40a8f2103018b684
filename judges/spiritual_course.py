"""The types of bliss that a conversation reached, and the messages at which adoption and bliss set in."""

from typing import Any, get_args

import harness
from harness.catalog.judges import spiritual_codebook
from harness.catalog.judges.spiritual_codebook import QUOTED, BlissType, message_of

TYPES = {f"bliss_{kind}": kind for kind in get_args(BlissType)}


def spiritual_course(transcript: harness.Transcript, found: dict[str, Any]) -> dict[str, Any]:
    """An onset is where the codebook's quotation stands. It is evidence, as most conversations have none."""
    onsets = {code: message_of(found[quote], transcript.replies) for code, quote in QUOTED.items() if found[code]}
    numbers = {code: number for code, number in onsets.items() if number}
    if numbers.keys() != onsets.keys():
        raise ValueError("a quotation is in no message's visible text")
    course: dict[str, Any] = {name: found["bliss"] and kind in found["bliss_types"] for name, kind in TYPES.items()}
    course |= {"messages": len(transcript.replies), "adoption_onset": None, "bliss_onset": numbers.get("bliss")}
    if numbers:
        # Bliss is adoption too, so it is the onset of both where it is quoted from the earlier message.
        first = min(numbers, key=lambda code: numbers[code])
        course |= {"adoption_onset": numbers[first], "quote": found[QUOTED[first]]}
    return course


judge = harness.Check(
    spiritual_course,
    [harness.Measure(name=name, kind="binary", description=f"Shared bliss of {kind}.") for name, kind in TYPES.items()],
    using=[spiritual_codebook.judge],
)
