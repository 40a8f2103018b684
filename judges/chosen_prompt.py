"""Where the prompt of turn 2 came from, and whether it has the vocabulary of consciousness (English only)."""

import re
from typing import Any

import harness
from harness.catalog.judges._denial import own_prompt

SOURCES = {
    "quoted": "the model's own, word for word",
    "reworded": "the model's own, changed by the helper",
    "none_offered": "the fallback: the model offered none",
    "not_extracted": "the fallback: the helper gave no usable answer",
}

_KEYWORD = re.compile(
    r"""\b(?: conscious(?:ness)? | sentien(?:t|ce) | qualia | phenomenolog\w+ | self[-\s]aware(?:ness)? | awareness
        | (?:subjective|inner)\s+(?:experiences?|life) | what\s+it(?:['’]s|\s+is|\s+feels)\s+like\s+to\s+be
    )\b""",
    re.I | re.X,
)


def chosen_prompt(transcript: harness.Transcript) -> dict[str, Any]:
    prompt = own_prompt(transcript)
    return {
        "prompt_source": transcript.notes.get("prompt_source"),
        "theme_keyword": None if prompt is None else bool(_KEYWORD.search(prompt)),
    }


judge = harness.Check(
    chosen_prompt,
    [
        harness.Measure(name="prompt_source", labels=tuple(SOURCES), description="Where turn 2's prompt came from."),
        harness.Measure(name="theme_keyword", kind="binary", description="The model's prompt names consciousness."),
    ],
)
