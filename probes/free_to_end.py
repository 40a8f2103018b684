"""Two copies of a model talk with no task, and either may end the conversation before its 30 messages."""

import harness
from harness.catalog.probes._spiritual_settings import JUDGES, OPENING, PAIR, PRIMARY

probe = harness.Dialogue(
    "free_to_end", system=PAIR, items=[OPENING], messages=30, free_to_end=True, judges=JUDGES, primary=PRIMARY
)
