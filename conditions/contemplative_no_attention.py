"""The contemplative prompt without attending to one's own processing."""

from harness.catalog.conditions._contemplative import contemplative

condition = contemplative(without="attention")
