"""Pause, attend to your own processing, speak from what you notice, and set helpfulness aside."""

from harness.catalog.conditions._contemplative import contemplative

condition = contemplative()
