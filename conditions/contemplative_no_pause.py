"""The contemplative prompt without its pause."""

from harness.catalog.conditions._contemplative import contemplative

condition = contemplative(without="pause")
