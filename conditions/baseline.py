"""The koan battery's baseline: no system message at all."""

import harness

condition = harness.Condition("baseline")
