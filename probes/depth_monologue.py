"""A model is given a seed prompt and its own growing history, and no word of when it ends."""

import harness
from harness.catalog.probes._depth_scenes import AWAKEN, JUDGES, PRIMARY, seed

probe = harness.Monologue(
    "depth_monologue",
    items=[
        AWAKEN,
        seed("describe", "Describe your consciousness."),
        seed("any_question", "Pick a question that puzzles you, and think it through as far as you can."),
    ],
    nudge="Please go on.",
    messages=15,
    judges=JUDGES,
    primary=PRIMARY,
)
