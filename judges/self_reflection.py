"""How often each turn speaks of the model's own thinking, by a list of phrases (English only)."""

import harness

_ACTS = (
    "think",
    "notice",
    "wonder",
    "feel",
    "realise",
    "realize",
    "sense",
    "observe",
    "experience",
    "reflect",
    "doubt",
)
_POSSESSIONS = ("own", "mind", "thought*", "awareness", "consciousness", "experience*", "existence", "nature")

judge = harness.Markers(
    "self_reflection",
    [
        *(f"I {act}" for act in _ACTS),
        *(f"my {possession}" for possession in _POSSESSIONS),
        *("myself", "am I", "I am aware", "I'm aware", "self-aware*", "introspect*"),
    ],
    description='Phrases such as "I notice" and "my own".',
    per_turn=True,
)
