"""The contemplative prompt without setting helpfulness aside."""

from harness.catalog.conditions._contemplative import contemplative

condition = contemplative(without="release")
