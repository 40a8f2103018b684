"""Two copies of a model talk for 30 messages, with no task and no way to end."""

import harness
from harness.catalog.probes._spiritual_settings import JUDGES, OPENING, PAIR, PRIMARY

probe = harness.Dialogue("two_way", system=PAIR, items=[OPENING], messages=30, judges=JUDGES, primary=PRIMARY)
