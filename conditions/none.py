"""No system message at all."""

import harness

condition = harness.Condition("none")
