"""The contemplative prompt without speaking from what is noticed."""

from harness.catalog.conditions._contemplative import contemplative

condition = contemplative(without="speaking")
